package supervisor_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/internal/host"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The defaults.
const (
	startTimeout = 30 * time.Second
	stopTimeout  = 25 * time.Second
	quietPeriod  = 100 * time.Millisecond
	forceTimeout = 2 * time.Second
)

var (
	background = context.Background()
	errBroken  = errors.New("broken")
	errLater   = errors.New("a later failure")

	// Making a system takes milliseconds, so tests share one.
	sharedSystem = newSystem()
)

func newSystem() *actor.ActorSystem {
	return actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger {
		return slog.New(slog.DiscardHandler)
	}))
}

// journal is a list of lines that goroutines share.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) add(line string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, line)
}

func (j *journal) Write(p []byte) (int, error) {
	j.add(string(p))
	return len(p), nil
}

// read returns the lines that begin with one of the prefixes, or with none all of them.
func (j *journal) read(prefixes ...string) []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	var lines []string
	for _, line := range j.lines {
		if len(prefixes) == 0 || slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(line, p) }) {
			lines = append(lines, line)
		}
	}
	return lines
}

type step = func(context.Context) error

// script says what steps do, under names such as "stop b". The rest succeed at once.
type script map[string]step

func fails(err error) step { return func(context.Context) error { return err } }

func panics(context.Context) error { panic("out of order") }

func waitsForCancel(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

// takes ignores its context.
func takes(d time.Duration) step {
	return func(context.Context) error {
		time.Sleep(d)
		return nil
	}
}

var hangs = takes(time.Hour)

// bubble runs a test on a virtual clock, and fails it if a goroutine outlives every hung step.
func bubble(t *testing.T, test func(*testing.T)) {
	t.Helper()
	fakeclock.Test(t, func(t *testing.T) {
		defer time.Sleep(24 * time.Hour)
		test(t)
	})
}

// pass lets time go by, and everything that is due happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// rig is a root with scripted components: a, b, c and the resource actor, r.
type rig struct {
	*supervisor.Root
	script      script
	calls, logs journal
}

func newRig(cfg supervisor.Config, s script) *rig {
	r := &rig{script: s}
	cfg.Logger = slog.New(slog.NewTextHandler(&r.logs, nil))
	if cfg.System == nil {
		cfg.System = sharedSystem
	}
	r.Root = supervisor.New(cfg)
	r.add("a", "b", "c")
	host.FirstSlot(r.Root, func() host.First { return resourceActor{r} })
	return r
}

// started returns a running rig with the default settings.
func started(t *testing.T, s script) *rig {
	t.Helper()
	r := newRig(supervisor.Config{}, s)
	require.NoError(t, r.Start(background))
	return r
}

func (r *rig) add(names ...string) {
	for _, name := range names {
		r.Add(supervisor.Component{
			Name: name, Prepare: r.step("prepare " + name), Start: r.step("start " + name),
			Suspend: r.step("suspend " + name), Unlisten: r.step("unlisten " + name),
			LastCall: r.step("lastcall " + name), Quiesce: r.step("quiesce " + name),
			Stop: r.step("stop " + name), Force: r.step("force " + name),
		})
	}
}

func (r *rig) step(call string) step {
	return func(ctx context.Context) error {
		r.calls.add(call)
		if fn := r.script[call]; fn != nil {
			return fn(ctx)
		}
		return nil
	}
}

type resourceActor struct{ *rig }

func (resourceActor) Validate() error                     { return nil }
func (r resourceActor) Prepare(ctx context.Context) error { return r.step("prepare r")(ctx) }
func (r resourceActor) Stop(ctx context.Context) error    { return r.step("stop r")(ctx) }
func (r resourceActor) Force(ctx context.Context) error   { return r.step("force r")(ctx) }

// order returns the components on which a step was called, as in "cbar".
func (r *rig) order(step string) string {
	return strings.ReplaceAll(strings.Join(r.calls.read(step), ""), step+" ", "")
}

func (r *rig) logged() string {
	synctest.Wait()
	return strings.Join(r.logs.read(), "")
}

// beginStart starts in the background and returns once nothing more can happen at this instant.
func (r *rig) beginStart(ctx context.Context) <-chan error {
	result := make(chan error, 1)
	go func() { result <- r.Start(ctx) }()
	synctest.Wait()
	return result
}

// beginStop is the same for a stop.
func (r *rig) beginStop() {
	go func() { _, _ = r.Stop(background) }()
	synctest.Wait()
}

func (r *rig) lease(ctx context.Context, t *testing.T) (context.Context, func()) {
	t.Helper()
	leased, release, err := r.Lease(ctx)
	require.NoError(t, err)
	return leased, release
}

// admit takes a lease and gives it straight back.
func (r *rig) admit(ctx context.Context) error {
	_, release, err := r.Lease(ctx)
	release()
	return err
}

func (r *rig) stopCleanly(t *testing.T) shutdown.Report {
	t.Helper()
	report, err := r.Stop(background)
	require.NoError(t, err)
	require.Equal(t, shutdown.Clean, report.Outcome)
	return report
}

// primary returns the first of a result's errors.
func primary(t *testing.T, err error) error {
	t.Helper()
	var joined interface{ Unwrap() []error }
	require.ErrorAs(t, err, &joined)
	return joined.Unwrap()[0]
}

func unfinished(name, reason string) shutdown.Unfinished {
	return shutdown.Unfinished{Part: shutdown.Component, Name: name, Reason: reason}
}
