package keybench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/bench/internal/tally"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

const (
	// closed is the time until a send was refused and the last handler had started.
	closed bench.Metric = "closed_ns"
	// returned is the time until Force returned, which includes the clean-up.
	returned bench.Metric = "returned_ns"

	closeWithin = 50 * time.Millisecond
	// forceCost is spun for each message once the keys are resident, so that a backlog forms.
	forceCost = 20 * time.Microsecond
)

// force stops a kind whose keys are all resident, while a sender keeps a backlog in its mailboxes.
func force(keys int) bench.Workload {
	cfg := actors.Config{MaxResident: 2 * keys}
	return bench.Workload{
		Name: "force-1m", About: fmt.Sprintf("a force with %d keys and a backlog", keys),
		Engines: []string{bench.Lull}, Runs: 3,
		Targets: []bench.Target{{Metric: closed, Bound: float64(closeWithin)}},
		Prepare: func(context.Context) (bench.Trial, error) {
			return bench.Trial{
				Run:      func(ctx context.Context, _ string) (bench.Sample, error) { return forceOnce(ctx, keys, cfg) },
				Settings: fmt.Sprintf("max-resident=%d, one sender, the handler spins %v", cfg.MaxResident, forceCost),
			}, nil
		},
	}
}

// latest is the last of the moments that it was told of.
type latest struct {
	mu sync.Mutex
	at time.Time
}

// note adds a moment, and returns the last.
func (l *latest) note(at time.Time) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	if at.After(l.at) {
		l.at = at
	}
	return l.at
}

func forceOnce(ctx context.Context, keys int, cfg actors.Config) (bench.Sample, error) {
	var open latest // when a mailbox was last seen to be open
	t := tally.New(keys)
	root := supervisor.New(supervisor.Config{Logger: slog.New(slog.DiscardHandler)}) // the loss is intended
	defer func() { _, _ = root.Force() }()
	kind := newKind(root, cfg, func(number int) {
		if t.Count(number); number >= keys {
			began := time.Now()
			for open.note(began); time.Since(began) < forceCost; { //nolint:revive // spinning is the work
			}
		}
	})
	err := root.Start(ctx)
	for n := 0; err == nil && n < keys; n++ {
		err = kind.Tell(ctx, tally.Key(n, keys), n)
	}
	if err != nil {
		return bench.Sample{}, err
	}
	if err := t.Await(ctx, keys); err != nil {
		return bench.Sample{}, err
	}

	var accepted atomic.Int64
	accepted.Store(int64(keys))
	refused := make(chan error, 1)
	go func() {
		err := keepFull(kind, keys, &accepted)
		open.note(time.Now())
		refused <- err
	}()
	time.Sleep(2 * closeWithin)

	var report shutdown.Report
	var began, ended time.Time
	_, err = bench.Measure(ctx, func() (int, error) {
		began = time.Now()
		report, _ = root.Force() // its error says that it was forced
		ended = time.Now()
		return 1, nil
	})
	if refusal := <-refused; !errors.Is(refusal, supervisor.ErrStopping) {
		err = cmp.Or(err, refusal)
	}
	time.Sleep(2 * closeWithin) // a handler that starts even now misses the target
	return bench.Sample{
		Figures: bench.Figures{closed: float64(open.note(began).Sub(began)), returned: float64(ended.Sub(began)), "discarded": float64(report.Lost)},
		Faults:  t.Faults(int(accepted.Load()) - report.Lost), // only a loss that the report leaves out
	}, err
}

// keepFull sends until it is refused for some other reason than room.
func keepFull(kind *numbered, keys int, accepted *atomic.Int64) error {
	for {
		n := int(accepted.Load())
		switch err := kind.TryTell(context.Background(), tally.Key(n, keys), n); {
		case err == nil:
			accepted.Add(1)
		case errors.Is(err, actors.ErrFull):
			time.Sleep(100 * time.Microsecond)
		default:
			return err
		}
	}
}
