package actors_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/supervisor/policy"
)

type batcher func(calls []actors.Call[int, int]) int

func (batcher) Receive(context.Context, int) (int, error) { panic("a batcher gets only batches") }

func (b batcher) ReceiveBatch(_ context.Context, calls []actors.Call[int, int]) int { return b(calls) }

// runInBatches is [rig.run] with an actor that takes batches, and ends each at its first failure.
func runInBatches(r *rig, cfg actors.Config, handle func(context.Context, int) error) *kind {
	k := actors.New(r.root, "test", func(string) batcher {
		return func(calls []actors.Call[int, int]) int {
			for i := range calls {
				call := &calls[i]
				if call.Reply, call.Err = call.Message, handle(call.Context, call.Message); call.Err != nil {
					return i + 1
				}
			}
			return len(calls)
		}
	}, cfg)
	r.start()
	return k
}

// backlog starts a batching kind whose key "a" is busy for a second, so that mail piles up. It
// notes the messages of every batch after that.
func backlog(r *rig, cfg actors.Config, receive batcher) (*kind, *journal[[]int]) {
	batches := new(journal[[]int])
	k := actors.New(r.root, "test", func(string) batcher {
		return func(calls []actors.Call[int, int]) int {
			if calls[0].Message < 0 {
				time.Sleep(time.Second)
				return 1
			}
			var batch []int
			for _, call := range calls {
				batch = append(batch, call.Message)
			}
			batches.add(batch)
			return receive(calls)
		}
	}, cfg)
	r.start()
	r.tell(k, "a", -1)
	synctest.Wait()
	return k, batches
}

func TestABatcherTakesWaitingMessagesAtOnceUpToTheCap(t *testing.T) {
	bubble(t, func(r *rig) {
		k, batches := backlog(r, actors.Config{}, func(calls []actors.Call[int, int]) int { return len(calls) })
		r.tell(k, "a", upTo(300)...)
		assert.Equal(r, [3]int{301, 0, 0}, counts(r.stop()))
		assert.Equal(r, [][]int{upTo(256), upTo(300)[256:]}, batches.all())
	})
}

func TestCallsThatABatcherLeavesAreOfferedAgain(t *testing.T) {
	bubble(t, func(r *rig) {
		k, batches := backlog(r, actors.Config{}, func([]actors.Call[int, int]) int { return 1 })
		r.tell(k, "a", 0)
		p := r.deliver(k, "a", &parcel{n: 1})
		require.NoError(r, asking(background, k, "a", 2)())
		assert.Equal(r, [][]int{{0, 1, 2}, {1, 2}, {2}}, batches.all())
		assert.Equal(r, []string{"open", "defer", "open", "ack"}, p.steps.all())
	})
}

func TestAFailureInABatchKeepsEarlierResultsAndAnswersEveryAsk(t *testing.T) {
	bubble(t, func(r *rig) {
		k, batches := backlog(r, actors.Config{}, func(calls []actors.Call[int, int]) int {
			if len(calls) == 5 {
				assert.Equal(r, []bool{true, false}, []bool{calls[1].Asked, calls[2].Asked})
				calls[1].Err, calls[2].Err = errBroken, errBroken
			}
			return len(calls)
		})
		r.tell(k, "a", 0)
		failed := begin(asking(background, k, "a", 1))
		r.tell(k, "a", 2, 3)
		answered := begin(asking(background, k, "a", 4))
		assert.Equal(r, [3]int{6, 0, 0}, counts(r.stop()))
		assert.ErrorIs(r, <-failed, errBroken)
		assert.NoError(r, <-answered)
		assert.Equal(r, [][]int{upTo(5), {2}, {3}}, batches.all())
	})
}

func TestABatchLeavesOutWithdrawnParcelsAndEndsBeforeAMalformedOne(t *testing.T) {
	bubble(t, func(r *rig) {
		k, batches := backlog(r, actors.Config{DeadLetters: &r.letters}, func(calls []actors.Call[int, int]) int { return len(calls) })
		for n, err := range []error{nil, actors.ErrWithdrawn, nil, policy.ErrMalformed, nil} {
			r.deliver(k, "a", &parcel{n: n, err: err})
		}
		assert.Equal(r, [3]int{5, 1, 0}, counts(r.stop()))
		assert.Equal(r, [][]int{{0, 2}, {4}}, batches.all())
		assert.Len(r, r.letters.all(), 1)
	})
}

func TestABatchThatPanicsBlamesOnlyTheMessageThatPanicsAlone(t *testing.T) {
	bubble(t, func(r *rig) {
		cfg := actors.Config{DeadLetters: &r.letters, Policy: policy.Policy{Attempts: 1}}
		k, _ := backlog(r, cfg, func(calls []actors.Call[int, int]) int {
			if slices.ContainsFunc(calls, func(c actors.Call[int, int]) bool { return c.Message == 2 }) {
				panic("boom")
			}
			return len(calls)
		})
		r.tell(k, "a", upTo(4)...)
		assert.Equal(r, [3]int{5, 0, 0}, counts(r.stop()))
		require.Len(r, r.letters.all(), 1)
		assert.Equal(r, "2", r.letters.all()[0].Text)
	})
}

func TestAnImpossibleBatchCountIsAnError(t *testing.T) {
	for _, handled := range []int{0, 2} {
		bubble(t, func(r *rig) {
			k, _ := backlog(r, actors.Config{}, func([]actors.Call[int, int]) int { return handled })
			assert.ErrorContains(r, asking(background, k, "a", 0)(), fmt.Sprintf("ReceiveBatch returned %d for 1 calls", handled))
		})
	}
}
