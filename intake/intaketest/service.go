package intaketest

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

const attempts = 3

// release is how one life of the service behaves. The zero value handles everything at once.
type release struct {
	handle      func(context.Context, note) error
	decode      func(*intake.Record) (note, error)
	intake      intake.Config
	stopTimeout time.Duration
	sinkErr     error
	prepared    func() error // runs once the intake has prepared, before anything starts
}

// service has two kinds. The intake feeds the first, which sends every note on to another key.
type service struct {
	*trial
	release
	root  *supervisor.Root
	relay *actors.Kind[note, struct{}]
}

func (r *trial) start(rel release) *service {
	r.Helper()
	logger := slog.New(slog.NewTextHandler(logs{r}, nil))
	s := &service{trial: r, release: rel, root: supervisor.New(supervisor.Config{StopTimeout: rel.stopTimeout, Logger: logger})}
	r.Cleanup(func() { _, _ = s.root.Force() }) // for a check that fails half-way

	s.relay = actors.New(s.root, "relay", func(string) actors.Func[note, struct{}] {
		return func(_ context.Context, n note) (struct{}, error) {
			r.mark(relayed, n)
			return struct{}{}, nil
		}
	}, actors.Config{})
	notes := actors.New(s.root, "note", func(string) *service { return s }, actors.Config{
		DeadLetters: s,
		Policy:      policy.Policy{Attempts: attempts, Backoff: policy.Backoff{Min: 5 * time.Millisecond, Max: 50 * time.Millisecond}},
	})
	if rel.decode == nil {
		rel.decode = intake.JSON[note]
	}
	r.topic.Attach(s.root, intake.To(notes, rel.decode), rel.intake)
	if rel.prepared != nil {
		s.root.Add(supervisor.Component{Name: "latecomer", Prepare: func(context.Context) error { return rel.prepared() }})
	}
	require.NoError(r, s.root.Start(context.Background()), "start")
	return s
}

func (s *service) Receive(ctx context.Context, n note) (none struct{}, err error) {
	s.mark(began, n)
	if s.handle != nil {
		err = s.handle(ctx, n)
	}
	if err == nil {
		err = s.relay.Tell(ctx, strconv.Itoa(n.N%7), n)
	}
	if err == nil || errors.Is(err, actors.ErrRejected) {
		s.mark(ended, n)
	}
	return none, err
}

func (s *service) Put(_ context.Context, letter actors.DeadLetter) error {
	s.change(func() { s.letters = append(s.letters, letter) })
	return s.sinkErr
}

func (s *service) stop() {
	s.Helper()
	report, err := s.root.Stop(context.Background())
	require.NoError(s, err, "%v", report)
	require.Equal(s, shutdown.Clean, report.Outcome, "%v", report)
}

func (s *service) force() {
	s.Helper()
	_, err := s.root.Force()
	require.ErrorIs(s, err, shutdown.ErrForced)
}

// latch holds handlers until it is closed, or they are forced.
type latch chan struct{}

func (l latch) wait(ctx context.Context, _ note) error {
	select {
	case <-l:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// slowly returns a handler that takes a while.
func slowly(d time.Duration) func(context.Context, note) error {
	return func(context.Context, note) error {
		time.Sleep(d)
		return nil
	}
}

// logs keeps what the runtime logs, for a check that fails.
type logs struct{ *trial }

func (l logs) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.log.Write(line)
}
