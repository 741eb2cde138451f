package intaketest

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/internal/fakebroker"
	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/supervisor"
)

// flawed is a sound source with one thing done wrong.
type flawed struct {
	*fakebroker.Queue
	intake.Reader
	flaw
}

type flaw struct {
	opened   func(*fakebroker.Queue)
	started  func(*fakebroker.Queue)
	fetched  func(*fakebroker.Queue, []intake.Record)
	settling func(*fakebroker.Queue, *intake.Batch)
	served   func()
	single   bool // it fetches one record, and the next when that has been settled
}

func (f *flawed) Open(context.Context) error {
	if f.opened != nil {
		f.opened(f.Queue)
	}
	return nil
}

func (f *flawed) Serve(ctx context.Context, feed *intake.Feed) error {
	if f.started != nil {
		f.started(f.Queue)
	}
	f.Reader = f.Queue.Reader()
	feed.Consume(ctx, "flawed", f)
	if f.served != nil {
		f.served()
	}
	return nil
}

func (f *flawed) Fetch(ctx context.Context, room intake.Room) ([]intake.Record, error) {
	if f.single {
		if left := f.Left(); len(left) > 0 && left[0] == 0 && room.Records < 1<<14 {
			<-ctx.Done()
			return nil, nil
		}
		room.Records = 1
	}
	records, err := f.Reader.Fetch(ctx, room)
	if f.fetched != nil {
		f.fetched(f.Queue, records)
	}
	return records, err
}

func (f *flawed) Settle(ctx context.Context, batch *intake.Batch) error {
	if f.settling != nil {
		f.settling(f.Queue, batch)
	}
	return f.Reader.Settle(ctx, batch)
}

func purge(q *fakebroker.Queue) { q.Remove(func(intake.Record) bool { return true }) }

func each(change func(*intake.Record)) flaw {
	return flaw{fetched: func(_ *fakebroker.Queue, records []intake.Record) {
		for i := range records {
			change(&records[i])
		}
	}}
}

func removeUpTo(q *fakebroker.Queue, offset int64) {
	q.Remove(func(r intake.Record) bool { return r.Offset <= offset })
}

func TestABrokenSourceFails(t *testing.T) {
	acknowledgesOnFetch := flaw{fetched: func(q *fakebroker.Queue, records []intake.Record) {
		for _, r := range records {
			removeUpTo(q, r.Offset)
		}
	}}
	commitsPastGaps := flaw{settling: func(q *fakebroker.Queue, b *intake.Batch) {
		for _, r := range b.Done {
			removeUpTo(q, r.Offset)
		}
	}}
	neverAcknowledges := flaw{settling: func(_ *fakebroker.Queue, b *intake.Batch) { b.Done = nil }}
	acknowledgesHandBacks := flaw{settling: func(_ *fakebroker.Queue, b *intake.Batch) { b.Done = append(b.Done, b.Back...) }}
	reverses := flaw{fetched: func(_ *fakebroker.Queue, records []intake.Record) { slices.Reverse(records) }}
	leaks := flaw{served: func() { go time.Sleep(time.Minute) }}

	for _, c := range []struct {
		name  string
		flaw  flaw
		check string
	}{
		{"subscribes at the start", flaw{started: purge}, "NothingIsMissedAfterPrepareOrHandledBeforeStart"},
		{"begins at the newest", flaw{opened: purge}, "ANewGroupBeginsAtTheOldestRecord"},
		{"reverses a fetch", reverses, "EachKeyKeepsItsOrderWhileKeysRunInParallel"},
		{"has one record out", flaw{single: true}, "EachKeyKeepsItsOrderWhileKeysRunInParallel"},
		{"makes up a key", each(func(r *intake.Record) { r.Key += "-" }), "RecordsWithNoKeyWaitForNoOther"},
		{"drops headers", each(func(r *intake.Record) { r.Headers = nil }), "HandlersSeeHeadersAndOrigin"},
		{"drops headers", each(func(r *intake.Record) { r.Headers = nil }), "AMalformedRecordIsDeadLetteredAtOnce"},
		{"drops keys", each(func(r *intake.Record) { r.Key = "" }), "AFailedRecordIsRetriedAheadOfItsKeyAlone"},
		{"stamps each delivery", each(func(r *intake.Record) { r.Time = time.Now() }), "ARecordIsAcknowledgedOnlyAfterItsHandlerEnds"},
		{"acknowledges on fetch", acknowledgesOnFetch, "ARecordIsAcknowledgedOnlyAfterItsHandlerEnds"},
		{"acknowledges on fetch", acknowledgesOnFetch, "ARecordStaysUntilItsDeadLetterIsStored"},
		{"commits past gaps", commitsPastGaps, "ARecordIsAcknowledgedOnlyAfterItsHandlerEnds"},
		{"commits past gaps", commitsPastGaps, "AnUnknownTypeParksItsKeyForANewerRelease"},
		{"acknowledges on fetch", acknowledgesOnFetch, "AForceUnderTrafficLosesNothing"},
		{"never acknowledges", neverAcknowledges, "AStopUnderTrafficLosesAndRepeatsNothing"},
		{"never acknowledges", neverAcknowledges, "ARejectionIsAcknowledgedAndNeverRetried"},
		{"never acknowledges", neverAcknowledges, "ARecordIsDeadLetteredWhenItsAttemptsRunOut"},
		{"acknowledges what is handed back", acknowledgesHandBacks, "ABacklogDoesNotTurnAStopIntoAForce"},
		{"acknowledges what is handed back", acknowledgesHandBacks, "AFatalFailureHandsBackWhatItInterrupts"},
		{"waits out its poll", flaw{served: func() { time.Sleep(20 * time.Second) }}, "AnIdleStopIsPrompt"},
		{"leaks", leaks, "AStopLeavesNoGoroutine"},
		{"leaks", leaks, "AForceLeavesNoGoroutine"},
	} {
		t.Run(c.name+"/"+c.check, func(t *testing.T) {
			h := harness(func(q *fakebroker.Queue) intake.Source { return &flawed{Queue: q, flaw: c.flaw} })
			require.NotEmpty(t, failuresOf(t, h, c.check))
		})
	}
}

func TestTheFlawedSourcePassesWithNoFlaw(t *testing.T) {
	h := harness(func(q *fakebroker.Queue) intake.Source { return &flawed{Queue: q} })
	for _, c := range h.checks() {
		require.Empty(t, failuresOf(t, h, c.name), c.name)
	}
}

func TestASourceThatIgnoresItsConfigFails(t *testing.T) {
	h := harness(func(q *fakebroker.Queue) intake.Source { return q })
	sound := h.NewTopic
	h.NewTopic = func(t testing.TB) Topic {
		topic := sound(t)
		return Topic{Publish: topic.Publish, Attach: func(root *supervisor.Root, route intake.Route, _ intake.Config) {
			topic.Attach(root, route, intake.Config{})
		}}
	}
	require.NotEmpty(t, failuresOf(t, h, "DemandIsBoundedInRecords"))
	require.NotEmpty(t, failuresOf(t, h, "DemandIsBoundedInBytes"))
}

// failuresOf runs one check, and returns its failures rather than fail the test.
func failuresOf(t *testing.T, h Harness, name string) []string {
	checks := h.checks()
	c := checks[slices.IndexFunc(checks, func(c check) bool { return c.name == name })]
	var v verdict
	fakeclock.Test(t, func(t *testing.T) {
		v.TB = t
		done := make(chan struct{})
		go func() {
			defer close(done)
			c.run(&v, h)
		}()
		<-done
		for _, clean := range slices.Backward(v.cleanUps) {
			clean()
		}
		time.Sleep(time.Hour) // for what a broken source has left behind
	})
	return v.failures
}

type verdict struct {
	testing.TB
	failures []string
	cleanUps []func()
}

func (v *verdict) Cleanup(f func()) { v.cleanUps = append(v.cleanUps, f) }
func (*verdict) FailNow()           { runtime.Goexit() }

func (v *verdict) Errorf(format string, args ...any) {
	v.failures = append(v.failures, fmt.Sprintf(format, args...))
}

func (v *verdict) Fatalf(format string, args ...any) {
	v.Errorf(format, args...)
	v.FailNow()
}
