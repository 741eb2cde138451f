//go:build integration

// Service is the program that the chaos tests run three of. It stores an event for every command
// that lull hands it, so only lull stands between a fault and a loss, a repeat or a swap.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/httpintake"
	"github.com/lull-go/lull/integration/chaos/check"
	"github.com/lull-go/lull/integration/chaos/setup"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

type service struct {
	setup.Config
	root    *supervisor.Root
	routes  *http.ServeMux
	journal *os.File
	tallies *aggregate.Kind[int64, check.Ref, check.Effect]
}

func main() {
	log.SetFlags(log.Lmicroseconds)
	s := &service{routes: http.NewServeMux()}
	if err := json.Unmarshal([]byte(os.Args[1]), &s.Config); err != nil {
		log.Fatal(err)
	}
	s.wire()
	go func() {
		<-s.root.Started()
		fmt.Println("ready")
	}()
	ctx, stop := shutdown.OnSignal(context.Background())
	report, err := s.root.Run(ctx)
	stop()
	if fmt.Println(report); err != nil {
		log.Fatal(err)
	}
}

// brisk returns a short setting, or else the zero that asks for lull's default.
func (s *service) brisk(short time.Duration) time.Duration {
	if s.Brisk {
		return short
	}
	return 0
}

func (s *service) backoff() policy.Backoff { return policy.Backoff{Max: s.brisk(time.Second / 2)} }

func (s *service) wire() {
	s.root = supervisor.New(supervisor.Config{
		StopTimeout: s.brisk(4 * time.Second), ListenerDelay: 2*time.Second - s.brisk(2*time.Second),
	})
	s.journal = appendTo(s.Journal)
	store := s.openStore()
	s.tallies = aggregate.New(s.root, setup.Kind, store, aggregate.Behavior[int64, check.Ref, check.Effect]{
		Decide: func(_ aggregate.Meta, tally int64, r check.Ref) ([]check.Effect, error) {
			return []check.Effect{{Ref: r, Before: tally}}, nil
		},
		Evolve:        func(tally int64, _ check.Effect) int64 { return tally + 1 },
		Events:        []check.Effect{{}},
		SnapshotEvery: 16,
		Actors:        actors.Config{Policy: policy.Policy{Backoff: s.backoff()}},
	})
	s.follow(store)
	s.consume(intake.To(s.tallies, func(r *intake.Record) (check.Ref, error) {
		command, err := intake.JSON[check.Command](r)
		if err != nil {
			return check.Ref{}, err
		}
		return command.Ref, s.receive(command)
	}))
	handle(s, "POST /commands", s.ask)
	handle(s, "GET /tallies/{key}", func(r *http.Request) (int64, error) {
		result, err := s.tallies.Read(r.Context(), r.PathValue("key"))
		return result.State, err
	})
	httpintake.New(s.root, &http.Server{Addr: s.Listen, Handler: s.routes})
}

// receive notes a command's arrival, and holds it up if it says so.
func (s *service) receive(c check.Command) error {
	defer time.Sleep(c.Delay)
	return json.NewEncoder(s.journal).Encode(setup.Delivery{Ref: c.Ref, Node: s.Node})
}

func (s *service) ask(r *http.Request) (answer check.Event, err error) {
	var command check.Command
	if err := json.NewDecoder(r.Body).Decode(&command); err != nil {
		return answer, err
	}
	if err := s.receive(command); err != nil {
		return answer, err
	}
	result, err := s.tallies.Ask(r.Context(), command.Key, command.Ref, aggregate.RequestID(command.String()))
	if err != nil {
		return answer, err
	}
	return check.Event{Effect: result.Events[0], Version: result.Version}, nil
}

func handle[T any](s *service, pattern string, answer func(*http.Request) (T, error)) {
	s.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		body, err := answer(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
	})
}

// appendTo opens a file that the processes share. A line is one write, so it outlives a kill.
func appendTo(path string) *os.File {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		log.Fatal(err)
	}
	return file
}
