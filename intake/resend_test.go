package intake_test

import (
	"context"
	"errors"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/resources/deadletter"
)

// withLetters starts the rig with a sink, and returns the kind and a function that lists the sink.
func (r *rig) withLetters() (actors.Controls, func() []actors.DeadLetter) {
	file := deadletter.OpenFile(r.root, filepath.Join(r.t.TempDir(), "letters.jsonl"))
	r.kind.DeadLetters = file
	r.start()
	return actors.Kinds(r.root)[0], func() []actors.DeadLetter {
		letters, err := file.List(r.t.Context(), "", 10)
		require.NoError(r.t, err)
		return letters
	}
}

func TestARedriveDecodesTheSameRecordAndRemovesItsLetterOnlyOnceHandled(t *testing.T) {
	for _, value := range []string{"a1", "-1"} {
		bubble(t, func(t *testing.T, r *rig) {
			var stage atomic.Int32
			type sight struct {
				id, stream string
				offset, at int64
			}
			seen := make(chan sight, 10)
			r.decode = func(record *intake.Record) (string, error) {
				seen <- sight{record.ID(), record.Stream, record.Offset, record.Time.UnixNano()}
				if stage.Load() == 0 {
					return "", errors.New("unreadable")
				}
				return string(record.Value), nil
			}
			var id string
			r.handle = func(ctx context.Context, _ string) error {
				origin, _ := actors.OriginOf(ctx)
				if id = origin.ID; stage.Load() == 1 {
					return assert.AnError
				}
				return nil
			}
			kind, letters := r.withLetters()
			r.publish(value)
			pass(time.Second)
			letter, first := letters()[0], <-seen
			assert.Equal(t, "fake", letter.Intake)

			require.ErrorContains(t, kind.Redrive(t.Context(), letter.Ref), "unreadable")
			stage.Store(1)
			require.ErrorIs(t, kind.Redrive(t.Context(), letter.Ref), assert.AnError)
			assert.Equal(t, []actors.DeadLetter{letter}, letters())

			stage.Store(2)
			require.NoError(t, kind.Redrive(t.Context(), letter.Ref))
			assert.Equal(t, []sight{first, first, first}, []sight{<-seen, <-seen, <-seen})
			assert.Equal(t, letter.ID, id)
			assert.Empty(t, letters())
			require.ErrorIs(t, kind.Redrive(t.Context(), letter.Ref), actors.ErrNoLetter)
			assert.Equal(t, []string{value}, r.see(&r.handled))

			letter.Intake = "gone"
			require.ErrorContains(t, kind.Resend(t.Context(), letter), `intake "gone"`)
			r.stop()
		})
	}
}

func TestARedriveInHandIsNotRepeatedAndAStopWaitsForIt(t *testing.T) {
	bubble(t, func(t *testing.T, r *rig) {
		broken, wait := during(time.Minute, assert.AnError), slow("a1", time.Second)
		r.handle = func(ctx context.Context, value string) error { return errors.Join(wait(ctx, value), broken()) }
		kind, letters := r.withLetters()
		r.publish("a1")
		pass(time.Minute)
		ref, redriven := letters()[0].Ref, make(chan error, 1)
		go func() { redriven <- kind.Redrive(t.Context(), ref) }()
		pass(time.Millisecond)
		require.ErrorContains(t, kind.Redrive(t.Context(), ref), "already being redriven")
		r.stop()
		require.NoError(t, <-redriven)
		assert.Equal(t, []string{"a1"}, r.see(&r.handled))
		assert.Empty(t, letters())
	})
}
