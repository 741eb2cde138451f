package resources_test

import (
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

	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errBroken = errors.New("broken")

const (
	stopTimeout  = 25 * time.Second
	forceTimeout = 2 * time.Second
)

// rig is a root and a journal of what its resources were asked to do.
type rig struct {
	*supervisor.Root
	t    *testing.T
	over chan struct{} // closed as the test ends, to free whatever hangs

	mu      sync.Mutex
	journal []string
}

// bubble runs a test on a virtual clock, and fails it if a goroutine is left.
func bubble(t *testing.T, cfg supervisor.Config, test func(*testing.T, *rig)) {
	t.Helper()
	fakeclock.Test(t, func(t *testing.T) {
		if cfg.Logger == nil {
			cfg.Logger = slog.New(slog.DiscardHandler)
		}
		r := &rig{Root: supervisor.New(cfg), t: t, over: make(chan struct{})}
		defer func() {
			close(r.over)
			_, _ = r.Force()
			time.Sleep(time.Minute)
		}()
		test(t, r)
	})
}

func (r *rig) note(entry string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.journal = append(r.journal, entry)
}

func (r *rig) notes() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.journal)
}

type step = func(context.Context) error

// noted returns a step that goes in the journal and then does what then does.
func (r *rig) noted(entry string, then step) step {
	return func(ctx context.Context) error {
		r.note(entry)
		if then == nil {
			return nil
		}
		return then(ctx)
	}
}

// add registers a resource whose every step goes in the journal.
func (r *rig) add(res resources.Resource) {
	res.Open = r.noted("open "+res.Name, res.Open)
	res.Flush = r.noted("flush "+res.Name, res.Flush)
	res.Close = r.noted("close "+res.Name, res.Close)
	abort := res.Abort
	res.Abort = func(ctx context.Context) {
		if r.note("abort " + res.Name); abort != nil {
			abort(ctx)
		}
	}
	resources.Add(r.Root, res)
}

func (r *rig) start() {
	r.t.Helper()
	require.NoError(r.t, r.Start(context.Background()))
}

func (r *rig) stop() (shutdown.Report, error) { return r.Stop(context.Background()) }

// hang is a step that ignores its context.
func (r *rig) hang(context.Context) error {
	<-r.over
	return nil
}

func fail(context.Context) error { return errBroken }

// takes returns a step that takes a while, unless its context ends.
func takes(d time.Duration) step {
	return func(ctx context.Context) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// named returns the resources that a report names.
func named(report shutdown.Report) (names []string) {
	for _, u := range report.Unfinished {
		if u.Part == shutdown.Resource && !slices.Contains(names, u.Name) {
			names = append(names, u.Name)
		}
	}
	return names
}

// async starts a call, and returns once it has ended or is blocked.
func async(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	synctest.Wait()
	return result
}
