package actors_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

func TestAParcelIsAcknowledgedOnceAndOnlyAfterItsHandler(t *testing.T) {
	bubble(t, func(r *rig) {
		results := []error{errBroken, nil, actors.Reject(errBroken)}
		k := r.run(actors.Config{KeyCapacity: 1, Capacity: 1}, func(ctx context.Context, _ int) (err error) {
			origin, ok := actors.OriginOf(ctx)
			assert.True(r, ok)
			assert.Equal(r, "id", origin.ID)
			time.Sleep(time.Second)
			err, results = results[0], results[1:]
			return err
		})
		retried, rejected := r.deliver(k, "a", &parcel{}), r.deliver(k, "a", &parcel{}) // neither bound applies
		synctest.Wait()
		assert.Equal(r, []string{"open"}, retried.steps.all())
		pass(time.Minute)
		r.stop()
		assert.Equal(r, []string{"open", "defer", "open", "ack"}, retried.steps.all())
		assert.Equal(r, []string{"open", "ack"}, rejected.steps.all())

		late := &parcel{}
		require.ErrorIs(r, k.Deliver(background, "a", late), supervisor.ErrStopping)
		assert.Empty(r, late.steps.all(), "a refused parcel is still the caller's")
	})
}

func TestWhatOpenReturnsDecidesAParcelsFate(t *testing.T) {
	cases := map[string]struct {
		err     error
		steps   []string
		letters int
		handled []int
	}{
		"withdrawn":    {actors.ErrWithdrawn, []string{"open", "back"}, 0, []int{1, 3}},
		"rejected":     {actors.Reject(errBroken), []string{"open", "ack"}, 0, []int{1, 3}},
		"malformed":    {policy.Malformed(errBroken), []string{"open", "ack"}, 1, []int{1, 3}},
		"unknown type": {policy.ErrUnknownType, []string{"open", "defer"}, 0, []int{1}},
	}
	for name, c := range cases {
		for style, run := range map[string]func(*rig, actors.Config, func(context.Context, int) error) *kind{"singly": (*rig).run, "in batches": runInBatches} {
			t.Run(name+" "+style, func(t *testing.T) {
				bubble(t, func(r *rig) {
					var seen journal[int]
					k := run(r, actors.Config{DeadLetters: &r.letters}, func(_ context.Context, n int) error { seen.add(n); return nil })
					r.deliver(k, "a", &parcel{n: 1})
					synctest.Wait()
					p := r.deliver(k, "a", &parcel{n: 2, err: c.err})
					r.deliver(k, "a", &parcel{n: 3})
					pass(5 * time.Second)
					assert.Equal(r, c.steps, p.steps.all())
					assert.Len(r, r.letters.all(), c.letters)
					assert.Equal(r, c.handled, seen.all())
				})
			})
		}
	}
}

func TestADeadLetterIsStoredBeforeTheAcknowledgement(t *testing.T) {
	bubble(t, func(r *rig) {
		verdicts := make(chan error)
		r.letters.before = func(context.Context) error { return <-verdicts }
		k := r.run(actors.Config{DeadLetters: &r.letters}, func(context.Context, int) error { return nil })
		p := r.deliver(k, "a", &parcel{err: policy.Malformed(errBroken)})
		verdicts <- errors.New("the disk is full")
		pass(time.Minute)
		assert.Equal(r, []string{"open", "defer", "open"}, p.steps.all())
		assert.Contains(r, r.log(), "the disk is full")
		verdicts <- nil
		synctest.Wait()
		assert.Equal(r, []string{"open", "defer", "open", "ack"}, p.steps.all())
		require.Len(r, r.letters.all(), 1)
		assert.Equal(r, p.Origin(), r.letters.all()[0].Origin)
	})
}

func TestAFailedActivationIsAnAttemptThatAParcelCanDecline(t *testing.T) {
	bubble(t, func(r *rig) {
		h := &hooks{activate: func(context.Context) error { return errBroken }}
		k := h.run(r, actors.Config{DeadLetters: &r.letters, Policy: policy.Policy{Attempts: 2}})
		withdrawn, kept := r.deliver(k, "a", &parcel{err: actors.ErrWithdrawn}), r.deliver(k, "a", &parcel{})
		pass(time.Minute)
		assert.Equal(r, []string{"open", "back"}, withdrawn.steps.all())
		assert.Equal(r, []string{"open", "defer", "open", "ack"}, kept.steps.all())
		assert.Len(r, r.letters.all(), 1)
	})
}
