package storebench

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/memstore"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var small = load{keys: 2, callers: 4, commands: 3 * snapshotEvery, duration: time.Minute}

func TestEveryWorkloadRunsWithoutFaultsOrIsSkippedForItsServer(t *testing.T) {
	for _, db := range databases {
		if db.variable != "" {
			t.Setenv(db.variable, "")
		}
	}
	var ran []string
	for _, w := range workloads(small, 2000, backlogs{lull: 301, peer: 41}) {
		trial, err := w.Prepare(t.Context())
		if err != nil {
			require.ErrorIs(t, err, bench.ErrSkipped)
			continue
		}
		for _, engine := range w.Engines {
			sample, err := trial.Run(t.Context(), engine)
			require.NoError(t, err, w.Name, engine)
			require.Zero(t, sample.Faults, w.Name, engine)
			require.Contains(t, sample.Figures, bench.OpsPerSec, w.Name, engine)
			for _, target := range w.Targets {
				require.Positive(t, sample.Figures[target.Metric], w.Name, engine)
			}
		}
		if trial.Close != nil {
			require.NoError(t, trial.Close())
		}
		ran = append(ran, w.Name)
	}
	require.Equal(t, []string{"store-memory", "store-hot", "store-sqlite", "latency-memory", "latency-sqlite", "store-load", "store-rebuild", "http-sqlite", "kafka-sqlite"}, ran)
}

// forgetful confirms every write and keeps none.
type forgetful struct{ driverTable }

func (forgetful) insert(context.Context, string, eventstore.Record) error { return nil }

func TestALostWriteIsCounted(t *testing.T) {
	sample, err := small.run(t.Context(), &directService{table: forgetful{driverTable{new(memstore.Database)}}})
	require.NoError(t, err)
	require.Equal(t, bench.Faults{Lost: int64(small.keys + small.commands), Misordered: int64(small.keys)}, sample.Faults)
}
