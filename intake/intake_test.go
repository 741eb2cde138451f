package intake_test

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

func TestMistakesComeBackFromStart(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		intake.New(r.root, nil, intake.Route{}, intake.Config{MaxRecords: -1})
		err := r.root.Start(context.Background())
		for _, mistake := range []string{"the source is nil", "the route is empty", "MaxRecords is -1"} {
			require.ErrorContains(t, err, mistake)
		}
	})
}

func TestAnOutageIsRiddenOutWithOneWarning(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		var down atomic.Bool
		fault := func() error {
			if down.Load() {
				return errDown
			}
			return nil
		}
		r.fetchFault, r.settleFault = fault, func(*intake.Batch) error { return fault() }
		r.start()
		down.Store(true)
		r.publish("a0")
		r.publish("a1")
		pass(time.Minute)
		require.Equal(t, []string{"a0"}, r.see(&r.handled))
		down.Store(false)
		pass(3 * time.Second)
		r.publish("a2")
		require.Equal(t, []string{"a0", "a1", "a2"}, r.see(&r.handled))
		require.Empty(t, r.Left())
		require.Equal(t, 1, r.logged("level=WARN"))
		require.Equal(t, 1, r.logged("works again"))
	})
}

func TestASourceThatFailsOrPanicsIsServedAgain(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		down := during(time.Minute, errDown)
		r.serveFault = func() error {
			if err := down(); err != nil {
				panic(err)
			}
			return nil
		}
		r.start()
		r.publish("a0")
		pass(2 * time.Minute)
		require.Equal(t, []string{"a0"}, r.see(&r.handled))
		require.Equal(t, 1, r.logged("level=WARN"))
		require.Equal(t, 1, r.logged("works again"))
	})
}

func TestOnlyWhatSettleLeavesIsOfferedAgain(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		r.traits.Linger = time.Second
		r.settleFault = func(b *intake.Batch) error {
			if len(b.Done) == 1 {
				return nil
			}
			b.Done = b.Done[1:]
			return errDown
		}
		r.start()
		r.publish("a0", "a1", "a2")
		pass(time.Minute)
		require.Equal(t, []string{"a2"}, r.see(&r.done))
		require.Zero(t, r.intake.Parts()[0].Held)
	})
}

func TestAStopOutlastsAShortOutageToAcknowledge(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		down := during(2*time.Second, errDown)
		r.settleFault = func(*intake.Batch) error { return down() }
		r.start()
		r.publish("a0")
		require.Equal(t, shutdown.Clean, r.stop().Outcome)
		require.Empty(t, r.Left())
	})
}

func TestAStopThatCannotAcknowledgeIsNotClean(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		r.settleFault = func(*intake.Batch) error { return errDown }
		r.start()
		r.publish("a0")
		r.publish("a1")
		report, err := r.root.Stop(context.Background())
		require.ErrorIs(t, err, errDown)
		require.ErrorContains(t, err, "2 were not acknowledged")
		require.Equal(t, shutdown.Failed, report.Outcome)
	})
}

func TestAForceAcknowledgesWhatEndedAndHandsBackTheRest(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		r.traits.Linger, r.handle = time.Hour, slow("a1", time.Hour)
		r.start()
		r.publish("a0", "a1", "a2")
		report, err := r.root.Force()
		require.ErrorIs(t, err, shutdown.ErrForced)
		require.Equal(t, [][]string{{"a0"}, {"a1"}, {"a2"}}, [][]string{r.done, r.interrupted, r.back})
		require.Equal(t, [2]int{2, 0}, [2]int{report.HandedBack, report.Lost})
	})
}

func TestAStopHandsBackWhatWasFetchedBeyondTheDemand(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		r.cfg.MaxRecords, r.handle = 1, slow("a0", time.Second)
		r.start()
		r.publish("a0", "a1", "a2", "a3")
		report := r.stop()
		require.Equal(t, []string{"a1", "a2"}, r.back)
		require.Equal(t, [2]int{1, 2}, [2]int{report.Finished, report.HandedBack})
	})
}

func TestASourceThatIsNotDurableIsReadUntilAdmissionCloses(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		r.traits.Durable = false
		r.start()
		go func() { _, _ = r.root.Stop(context.Background()) }()
		for range 5 {
			pass(90 * time.Millisecond)
			r.publish("a0")
		}
		require.Equal(t, 5, r.stop().Finished)
	})
}

type refusing struct{}

var errRefused = errors.New("not today")

func (refusing) Deliver(context.Context, string, actors.Parcel[string]) error { return errRefused }

func TestATargetThatRefusesARecordEndsTheRuntime(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		r.publish("a0")
		intake.New(r.root, r.Queue, intake.To(refusing{}, r.decode), intake.Config{})
		_, err := r.root.Run(context.Background())
		require.ErrorIs(t, err, errRefused)
		require.Len(t, r.Left(), 1)
	})
}

// endless is a source that always has a full batch.
type endless struct {
	queue
	batch     []intake.Record
	remaining int
	unsettled int
	finished  chan struct{}
}

func (e *endless) Serve(ctx context.Context, feed *intake.Feed) error {
	feed.Consume(ctx, "endless", e)
	return nil
}

func (e *endless) Fetch(ctx context.Context, _ intake.Room) ([]intake.Record, error) {
	count := min(e.remaining, len(e.batch))
	if e.remaining -= count; count == 0 {
		<-ctx.Done()
	}
	return e.batch[:count], nil
}

func (e *endless) Settle(_ context.Context, batch *intake.Batch) error {
	if e.unsettled -= len(batch.Done); e.unsettled == 0 {
		close(e.finished)
	}
	return nil
}

func BenchmarkRecord(b *testing.B) {
	source := &endless{remaining: b.N, unsettled: b.N, finished: make(chan struct{})}
	for i := range 4000 {
		source.batch = append(source.batch, intake.Record{Key: strconv.Itoa(i % 1000)})
	}
	root := supervisor.New(supervisor.Config{QuietPeriod: supervisor.NoQuietPeriod})
	kind := actors.New(root, "empty", func(string) actors.Func[int, int] {
		return func(context.Context, int) (int, error) { return 0, nil }
	}, actors.Config{})
	intake.New(root, source, intake.To(kind, func(*intake.Record) (int, error) { return 0, nil }), intake.Config{})
	b.ReportAllocs()
	require.NoError(b, root.Start(context.Background()))
	<-source.finished
	_, err := root.Stop(context.Background())
	require.NoError(b, err)
}
