//go:build integration

// Package faults_test runs one real service process on a disk that fills or rots, with code that
// hangs, and under more load than it can take.
package faults_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/projection"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/httpintake"
	"github.com/lull-go/lull/intake/redisintake"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/deadletter"
	"github.com/lull-go/lull/resources/eventstore/sqlstore"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

// TestMain is also the service, which saves building one.
func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != "serve" {
		m.Run()
		return
	}
	var s setup
	err := json.Unmarshal([]byte(os.Args[2]), &s)
	if err == nil {
		err = s.serve()
	}
	if err != nil {
		fmt.Println("error:", err)
		os.Exit(1)
	}
}

const (
	databaseFile = "events.db"
	lettersFile  = "letters.jsonl"
	group        = "service"
	nobody       = 65534
)

// setup describes a service, which counts each key's commands. What is zero is lull's default.
type setup struct {
	Data, Redis, Stream string

	Unprivileged bool
	DiskFull     bool
	FlushHangs   bool
	// Cost is how long each command takes, so the capacity is Concurrency/Cost.
	Cost time.Duration

	Concurrency, MaxResident, MaxRecords int
	AskTimeout, StopTimeout              time.Duration
}

type command struct {
	N    int
	Hang bool   `json:",omitempty"`
	Pad  string `json:",omitempty"`
}

type counted struct{ N int }

// usage is what a process holds after a garbage collection.
type usage struct{ HeapKiB, Goroutines int }

func (s setup) serve() error {
	if s.Unprivileged && os.Getuid() == 0 { // root may write anywhere
		if err := syscall.Setuid(nobody); err != nil {
			return err
		}
	}
	if s.DiskFull {
		if err := limitFiles(0); err != nil {
			return err
		}
	}
	root := supervisor.New(supervisor.Config{StopTimeout: s.StopTimeout})
	api := s.wire(root)
	go func() {
		<-root.Started()
		fmt.Println("listening on", api.Addr())
	}()
	ctx, stop := shutdown.OnSignal(context.Background())
	defer stop()
	report, err := root.Run(ctx)
	fmt.Println(report)
	return err
}

func (s setup) wire(root *supervisor.Root) *httpintake.Intake {
	store := sqlstore.OpenSQLite(root, filepath.Join(s.Data, databaseFile))
	counters := aggregate.New(root, "counter", store, aggregate.Behavior[int, command, counted]{
		Decide: func(_ aggregate.Meta, _ int, c command) ([]counted, error) {
			if c.Hang {
				hang("a handler")
			}
			time.Sleep(s.Cost)
			return []counted{{c.N}}, nil
		},
		Evolve:        func(count int, _ counted) int { return count + 1 },
		Events:        []counted{{}},
		SnapshotEvery: perKey,
		Actors: actors.Config{
			Concurrency: s.Concurrency, MaxResident: s.MaxResident, AskTimeout: s.AskTimeout,
			DeadLetters: deadletter.OpenFile(root, filepath.Join(s.Data, lettersFile)),
			Policy:      policy.Policy{Backoff: policy.Backoff{Max: 200 * time.Millisecond}},
		},
	})
	total := projection.NewMemory(root, "total", store,
		projection.On(counters, func(_ context.Context, n *int, _ aggregate.Recorded[counted]) error { *n++; return nil }))
	if s.Redis != "" {
		redisintake.New(root, redisintake.Config{
			Addr: s.Redis, Streams: []string{s.Stream}, Group: group,
			Intake: intake.Config{MaxRecords: s.MaxRecords},
		}, intake.To(counters, intake.JSON[command]))
	}
	if s.FlushHangs {
		resources.Add(root, resources.Resource{Name: "stuck buffer", Flush: func(context.Context) error { hang("a flush"); return nil }})
	}

	routes := http.NewServeMux()
	routes.Handle("POST /keys/{key}/{n}", endpoint(func(r *http.Request, n int) (int, error) {
		result, err := counters.Ask(r.Context(), r.PathValue("key"), command{N: n}, aggregate.RequestID(r.PathValue("n")))
		return result.State, err
	}))
	routes.Handle("GET /keys/{key}", endpoint(func(r *http.Request, _ int) (int, error) {
		result, err := counters.Read(r.Context(), r.PathValue("key"))
		return result.State, err
	}))
	routes.Handle("GET /total", endpoint(func(r *http.Request, _ int) (n int, err error) {
		err = total.Read(r.Context(), func(sum int) { n = sum })
		return n, err
	}))
	routes.Handle("POST /disk/{n}", endpoint(func(_ *http.Request, n int) (int, error) { return n, limitFiles(n) }))
	routes.Handle("GET /usage", endpoint(func(*http.Request, int) (usage, error) {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC() // a pool lets go in two steps
		runtime.ReadMemStats(&m)
		return usage{int(m.HeapAlloc >> 10), runtime.NumGoroutine()}, nil
	}))
	return httpintake.New(root, &http.Server{Addr: "127.0.0.1:0", Handler: routes})
}

// endpoint answers with JSON, or with 503 and the error's text. It passes on the path's number.
func endpoint[T any](answer func(r *http.Request, n int) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		n, _ := strconv.Atoi(r.PathValue("n"))
		if result, err := answer(r, n); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		} else {
			_ = json.NewEncoder(w).Encode(result)
		}
	}
}

func hang(what string) {
	fmt.Println(what, "hangs")
	select {}
}

// limitFiles fails every write past that many bytes of any file. It stands in for a full disk, and
// needs no privileges.
func limitFiles(bytes int) error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit); err != nil {
		return err
	}
	limit.Cur = min(uint64(bytes), limit.Max)
	return syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)
}
