package aggregate_test

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/resources/deadletter"
	"github.com/lull-go/lull/resources/eventstore/memstore"
	"github.com/lull-go/lull/supervisor"
)

func TestTheLetterOfACommandInAnInterfaceNamesItsTypeAndOutlastsARedrive(t *testing.T) {
	fakeclock.Test(t, keepsItsLetter[fmt.Stringer])
	fakeclock.Test(t, keepsItsLetter[any])
}

func keepsItsLetter[C any](t *testing.T) {
	root := supervisor.New(supervisor.Config{Logger: slog.New(slog.DiscardHandler)})
	file := deadletter.OpenFile(root, filepath.Join(t.TempDir(), "letters.jsonl"))
	var mended atomic.Bool
	handle := func() {
		if !mended.Load() {
			panic("a bug")
		}
	}
	aggregates := aggregate.New(root, "aggregate", memstore.New(root), aggregate.Behavior[int, C, time.Month]{
		Decide: func(aggregate.Meta, int, C) ([]time.Month, error) { handle(); return nil, nil },
		Evolve: func(n int, _ time.Month) int { return n },
		Events: []time.Month{0},
		Actors: actors.Config{DeadLetters: file},
	})
	plain := actors.New(root, "plain", func(string) actors.Func[C, int] {
		return func(context.Context, C) (int, error) { handle(); return 0, nil }
	}, actors.Config{DeadLetters: file})
	require.NoError(t, root.Start(t.Context()))
	defer func() { _, _ = root.Stop(t.Context()) }()
	command, _ := any(time.May).(C)
	require.NoError(t, aggregates.Tell(t.Context(), "a", command))
	require.NoError(t, plain.Tell(t.Context(), "a", command))
	time.Sleep(time.Minute)

	mended.Store(true)
	letters, err := file.List(t.Context(), "", 10)
	require.NoError(t, err)
	require.Len(t, letters, 2)
	kinds := map[string]actors.Controls{}
	for _, kind := range actors.Kinds(root) {
		kinds[kind.Name()] = kind
	}
	for _, letter := range letters {
		require.Contains(t, letter.Source+letter.Text, "time.Month")
		require.ErrorContains(t, kinds[letter.Kind].Redrive(t.Context(), letter.Ref), "it has a value in an interface")
	}
	left, err := file.List(t.Context(), "", 10)
	require.NoError(t, err)
	require.Equal(t, letters, left)
}
