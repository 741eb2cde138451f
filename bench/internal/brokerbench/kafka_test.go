package brokerbench

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/bench/internal/kafkatopic"
)

func TestEveryKafkaEngineReadsItsBacklogInOrder(t *testing.T) {
	backlogs := map[string]int{bench.Lull: 3000, kafkatopic.Loop: 3000, kafkatopic.Lanes: 2000}
	trial, err := kafkaRates(0, backlogs)(t.Context())
	require.NoError(t, err)
	for engine := range backlogs {
		sample, err := trial.Run(t.Context(), engine)
		require.NoError(t, err, engine)
		require.Zero(t, sample.Faults, engine)
	}
	require.NoError(t, trial.Close())
}
