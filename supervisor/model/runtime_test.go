package model

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

// service is a model built from the real runtime. It shares with the simulator only the world
// outside: the arrivals, and how each call goes. It is given the settings as they were written, so
// the defaults are the runtime's own.
type service struct {
	Model
	faults []Fault
	began  time.Time
	root   *supervisor.Root
	kind   *actors.Kind[int, struct{}]

	mu        sync.Mutex
	messages  []*message
	fetched   int
	followUps int
	lives     map[string]int
	seen      Result
	decisions map[string][]policy.Decision
}

// runForReal runs a model's first policy in its first scenario, which must end in a stop.
func runForReal(t *testing.T, m Model, seed uint64) (Result, map[string][]policy.Decision) {
	t.Helper()
	s := &service{Model: m, faults: m.Scenarios[0].Faults, lives: map[string]int{}, decisions: map[string][]policy.Decision{}}
	p, err := m.resolve()
	require.NoError(t, err)
	load, err := p.arrivals(s.faults, seed)
	require.NoError(t, err)
	for {
		next := new(message)
		if require.NoError(t, load.next(next)); next.at >= p.length(m.Scenarios[0]) {
			break
		}
		s.messages = append(s.messages, next)
	}

	var result Result
	fakeclock.Test(t, func(t *testing.T) {
		s.began = time.Now()
		s.wire()
		ctx, sigterm := context.WithCancel(context.Background())
		defer sigterm()
		for _, f := range s.faults {
			if f.Type == Sigterm {
				defer time.AfterFunc(f.At, sigterm).Stop()
			}
		}
		report, err := s.root.Run(ctx)
		require.NotErrorIs(t, err, supervisor.ErrInvalid)
		synctest.Wait()
		s.note(func() {
			result = s.seen
			result.Lost += report.Lost + s.followUps
		})
		result.Outcome, result.LastCall, result.Phases, result.HandedBack = report.Outcome, report.LastCall, report.Phases, report.HandedBack
		result.StopAt, result.StopTime = s.now()-report.Duration, report.Duration
		time.Sleep(time.Hour) // for follow-ups that are still on their way
	})
	return result, s.decisions
}

func (s *service) now() time.Duration { return time.Since(s.began) }

func (s *service) note(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (s *service) wire() {
	s.root = supervisor.New(supervisor.Config{
		StopTimeout: s.Stop.Timeout, QuietPeriod: s.Stop.QuietPeriod, ListenerDelay: s.Stop.ListenerDelay,
		Logger: slog.New(slog.DiscardHandler), Observer: s.observe,
	})
	resources.Add(s.root, resources.Resource{Name: "writer", Flush: func(ctx context.Context) error { return sleep(ctx, flushTime(s.faults, s.now())) }})
	cfg := actors.Config{
		Concurrency: s.Kind.Concurrency, Capacity: s.Kind.Capacity, KeyCapacity: s.Kind.KeyCapacity,
		HandlerTimeout: s.Kind.HandlerTimeout, Policy: s.Policies[0].Policy,
	}
	if !s.Kind.NoSink {
		cfg.DeadLetters = s
	}
	s.kind = actors.New[int, struct{}](s.root, "kind", func(string) actors.Func[int, struct{}] { return s.receive }, cfg)
	for _, top := range s.Tree {
		s.addChildren(supervisor.NewGroup(s.root, top.Name, s.groupConfig(top)), top.Name+"/", top.Children)
	}
	if s.Load.Source == Broker {
		intake.New(s.root, s, intake.To(s.kind, intake.JSON[int]), intake.Config{MaxRecords: s.Load.MaxRecords})
		return
	}
	sending, end := context.WithCancel(context.Background())
	stop := func(context.Context) error { end(); return nil }
	sender := supervisor.Component{Name: "sender", Start: func(context.Context) error { go s.send(sending); return nil }, Quiesce: stop, Force: stop}
	if s.Load.Source == HTTP {
		sender.Unlisten = stop
	}
	s.root.Add(sender)
}

func (s *service) observe(e supervisor.Event) {
	if e.Type != supervisor.Decided {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	who := e.Component + "/" + e.Key
	if e.Component == "kind" {
		if who = "key " + e.Key; e.Decision.Fresh {
			s.seen.Restarts++
		}
	}
	s.decisions[who] = append(s.decisions[who], e.Decision)
}

func (s *service) receive(ctx context.Context, n int) (none struct{}, _ error) {
	var m *message
	var c call
	s.note(func() {
		m = s.messages[n]
		if c = attempt(s.faults, s.now(), m); c.faulted {
			s.seen.FailingCalls++
		}
	})
	if err := sleep(ctx, c.takes); err != nil {
		return none, err
	}
	if _, panics := errors.AsType[*policy.PanicError](c.err); panics {
		panic("a fault")
	}
	if c.err != nil {
		return none, c.err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seen.Handled++; m.followed {
		s.followUps++
		s.messages = append(s.messages, &message{key: m.key, at: never, service: m.service, luck: ^m.luck})
		next := len(s.messages) - 1
		time.AfterFunc(s.Load.FollowUp.After, func() {
			if s.kind.TryTell(context.Background(), m.key.String(), next) == nil {
				s.note(func() { s.followUps-- })
			}
		})
	}
	return none, nil
}

func (s *service) Put(_ context.Context, letter actors.DeadLetter) error {
	n, err := strconv.Atoi(string(letter.Payload))
	s.note(func() {
		if s.seen.DeadLettered++; s.messages[n].poison == nil {
			s.seen.HealthyDeadLettered++
		}
	})
	return err
}

// await returns the next message of the load when it has arrived.
func (s *service) await(ctx context.Context) (n int, key string, _ error) {
	m := message{at: never}
	s.note(func() {
		if n = s.fetched; n < len(s.messages) {
			m = *s.messages[n]
		}
	})
	if err := cmp.Or(sleep(ctx, m.at-s.now()), ctx.Err()); err != nil {
		return 0, "", err
	}
	s.note(func() { s.fetched++ })
	return n, m.key.String(), nil
}

func (s *service) send(ctx context.Context) {
	for {
		n, key, err := s.await(ctx)
		if err != nil {
			return
		}
		_ = s.kind.Tell(ctx, key, n) // a message that is refused stays the sender's
	}
}

func (*service) Traits() intake.Traits                       { return intake.Traits{Name: "broker", Durable: true} }
func (*service) Open(context.Context) error                  { return nil }
func (*service) Settle(context.Context, *intake.Batch) error { return nil }

func (s *service) Serve(ctx context.Context, feed *intake.Feed) error {
	feed.Consume(ctx, "partition", s)
	return nil
}

func (s *service) Fetch(ctx context.Context, _ intake.Room) ([]intake.Record, error) {
	n, key, err := s.await(ctx)
	if err != nil {
		return nil, err
	}
	return []intake.Record{{Key: key, Value: []byte(strconv.Itoa(n)), Offset: int64(n)}}, nil
}

func (s *service) groupConfig(group Child) supervisor.GroupConfig {
	return supervisor.GroupConfig{Strategy: group.Strategy, Policy: *cmp.Or(group.Policy, &s.Policies[0].Policy)}
}

func (s *service) addChildren(group *supervisor.Group, prefix string, children []Child) {
	for _, child := range children {
		if path := prefix + child.Name; len(child.Children) > 0 {
			s.addChildren(group.Group(child.Name, s.groupConfig(child)), path+"/", child.Children)
		} else {
			group.Add(supervisor.Worker{Name: child.Name, Run: func(ctx context.Context) error { return s.work(ctx, path) }})
		}
	}
}

func (s *service) work(ctx context.Context, path string) error {
	s.note(func() {
		if s.lives[path]++; s.lives[path] > 1 {
			s.seen.Restarts++
		}
	})
	for _, f := range s.faults {
		if f.Child == path && s.now() <= f.End() {
			// The extra instant lets the siblings that start with this worker do so first.
			return cmp.Or(sleep(ctx, max(f.At-s.now(), 1)), f.err())
		}
	}
	return sleep(ctx, never)
}
