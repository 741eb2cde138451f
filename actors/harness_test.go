package actors_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	background = context.Background()
	errBroken  = errors.New("broken")
)

// kind is what most tests use: numbered messages, with numbers for replies.
type kind = actors.Kind[int, int]

// rig is a runtime under test, with all that it logs and publishes.
type rig struct {
	*testing.T
	root    *supervisor.Root
	logs    journal[[]byte]
	events  journal[supervisor.Event]
	letters sink
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t}
	r.root = supervisor.New(supervisor.Config{Logger: slog.New(slog.NewTextHandler(r, nil)), Observer: r.events.add})
	return r
}

// bubble runs a test on a virtual clock. It fails if a goroutine outlives the runtime.
func bubble(t *testing.T, test func(*rig)) {
	t.Helper()
	fakeclock.Test(t, func(t *testing.T) {
		r := newRig(t)
		defer func() {
			_, _ = r.root.Force()
			time.Sleep(time.Hour) // for handlers that sleep through the force
		}()
		test(r)
	})
}

func (r *rig) Write(line []byte) (int, error) {
	r.logs.add(slices.Clone(line))
	return len(line), nil
}

func (r *rig) log() string { return string(bytes.Join(r.logs.all(), nil)) }

// published returns the events of one type so far.
func (r *rig) published(of supervisor.EventType) []supervisor.Event {
	synctest.Wait()
	return slices.DeleteFunc(r.events.all(), func(e supervisor.Event) bool { return e.Type != of })
}

// add registers a kind whose keys share a handler. The reply is the message.
func (r *rig) add(name string, cfg actors.Config, handle func(context.Context, int) error) *kind {
	return actors.New(r.root, name, func(string) actors.Func[int, int] {
		return func(ctx context.Context, n int) (int, error) { return n, handle(ctx, n) }
	}, cfg)
}

// run starts the runtime with such a kind.
func (r *rig) run(cfg actors.Config, handle func(context.Context, int) error) *kind {
	k := r.add("test", cfg, handle)
	r.start()
	return k
}

func (r *rig) start() {
	r.Helper()
	require.NoError(r, r.root.Start(background))
}

// stop stops the runtime, which must go cleanly.
func (r *rig) stop() shutdown.Report {
	r.Helper()
	report, err := r.root.Stop(background)
	require.NoError(r, err, "%v", report)
	return report
}

func (r *rig) tell(k *kind, key string, messages ...int) {
	r.Helper()
	for _, n := range messages {
		require.NoError(r, k.Tell(background, key, n))
	}
}

// pass lets time pass, and everything that is due by then happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// begin runs a call on a goroutine of its own until it returns or blocks.
func begin(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	synctest.Wait()
	return result
}

func asking(ctx context.Context, k *kind, key string, n int) func() error {
	return func() error {
		_, err := k.Ask(ctx, key, n)
		return err
	}
}

// await blocks a handler until it is released or cancelled.
func await(ctx context.Context, release <-chan struct{}) error {
	select {
	case <-release:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

// counts returns how many messages a report has as finished, handed back and lost.
func counts(r shutdown.Report) [3]int { return [3]int{r.Finished, r.HandedBack, r.Lost} }

func unfinishedKeys(r shutdown.Report) (names []string) {
	for _, u := range r.Unfinished {
		if u.Part == shutdown.Key {
			names = append(names, u.Name)
		}
	}
	return names
}

// journal is a list that goroutines share.
type journal[T any] struct {
	mu      sync.Mutex
	entries []T
}

func (j *journal[T]) add(entry T) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, entry)
}

func (j *journal[T]) all() []T {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.entries)
}

// sink keeps the dead letters that before, if set, lets through.
type sink struct {
	journal[actors.DeadLetter]
	before func(context.Context) error
}

func (s *sink) Put(ctx context.Context, letter actors.DeadLetter) error {
	if s.before != nil {
		if err := s.before(ctx); err != nil {
			return err
		}
	}
	s.add(letter)
	return nil
}

// parcel is a record that notes what is done to it.
type parcel struct {
	n        int
	err      error // from Open
	volatile bool
	steps    journal[string]
}

func (p *parcel) Open() (int, error) {
	p.steps.add("open")
	return p.n, p.err
}

func (p *parcel) Close(fate actors.Fate) {
	p.steps.add(map[actors.Fate]string{actors.Deferred: "defer", actors.Acknowledged: "ack", actors.HandedBack: "back"}[fate])
}

func (p *parcel) Origin() actors.Origin {
	return actors.Origin{ID: "id", Source: "test", Payload: []byte("payload")}
}

func (p *parcel) Durable() bool { return !p.volatile }

func (r *rig) deliver(k *kind, key string, p *parcel) *parcel {
	r.Helper()
	require.NoError(r, k.Deliver(background, key, p))
	return p
}

// hooks makes actors with both hooks. A nil function succeeds.
type hooks struct {
	activate, passivate func(context.Context) error
	receive             func(context.Context, int) error
	steps               journal[string] // "+key" for an activation, "-key" for a passivation
}

func (h *hooks) run(r *rig, cfg actors.Config) *kind {
	k := actors.New(r.root, "test", func(string) *hooked { return &hooked{hooks: h} }, cfg)
	r.start()
	return k
}

// hooked replies with the number of messages that it has been given.
type hooked struct {
	*hooks
	received int
}

func (a *hooked) Activate(ctx context.Context) error  { return a.step(ctx, "+", a.activate) }
func (a *hooked) Passivate(ctx context.Context) error { return a.step(ctx, "-", a.passivate) }

func (a *hooked) step(ctx context.Context, sign string, hook func(context.Context) error) error {
	a.steps.add(sign + actors.Key(ctx))
	if hook == nil {
		return nil
	}
	return hook(ctx)
}

func (a *hooked) Receive(ctx context.Context, n int) (int, error) {
	if a.received++; a.receive == nil {
		return a.received, nil
	}
	return a.received, a.receive(ctx, n)
}
