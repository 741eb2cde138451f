package bench_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/internal/traffic"
)

func TestAChainIsTimedToTheEndOfItsLastHop(t *testing.T) {
	row := virtually(t, bench.Load{Keys: 3, Senders: 1, Messages: 20, Hops: 4, Cost: traffic.Fixed(time.Millisecond)}, inline(faithful)).Rows[0]
	require.Zero(t, row.Faults())
	require.InEpsilon(t, 200, row.Median(bench.OpsPerSec), 0.001)
	require.InEpsilon(t, 5*time.Millisecond, row.Median(bench.P50), 0.01)
}

func TestAMessageDroppedOnTheWayLosesTheRestOfItsChain(t *testing.T) {
	var sends atomic.Int64
	dropping := inline(func(_ int, _ string, m bench.Message, handle func(bench.Message)) {
		if sends.Add(1) != 5*10+3 { // the third key of the eleventh chain
			handle(m)
		}
	})
	require.Equal(t, bench.Faults{Lost: 3}, virtually(t, bench.Load{Keys: 3, Senders: 1, Messages: 20, Hops: 4}, dropping).Rows[0].Faults())
}

func TestTheFailingShareWaitsOutOneBackoffEach(t *testing.T) {
	row := virtually(t, bench.Load{Keys: 1, Senders: 1, Messages: 2000, Failing: 0.1, Backoff: time.Second}, inline(faithful)).Rows[0]
	require.Zero(t, row.Faults())
	require.InDelta(t, 11.1, row.Median(bench.OpsPerSec), 0.5, "ten messages to a back-off, which jitter shortens")
	require.InDelta(t, time.Second, row.Median(bench.Slowest), float64(50*time.Millisecond))
}

func TestAnEngineThatDoesNotRetryInPlaceIsCaught(t *testing.T) {
	// retrying returns an engine that retries a failed message once the next has passed, or never.
	retrying := func(later bool) bench.Engine {
		return bench.Engine{OpenFlow: func(_ bench.Setup, flow bench.Flow) (bench.Dispatcher, error) {
			var failed []bench.Message
			return sendFunc(func(_ string, m bench.Message) error {
				if _, err := flow.Try(m); err != nil {
					failed = append(failed, m)
				} else if later && len(failed) > 0 {
					_, _ = flow.Try(failed[0])
					failed = failed[1:]
				}
				return nil
			}), nil
		}}
	}
	load := bench.Load{Keys: 1, Senders: 1, Messages: 100, Failing: 0.1}
	require.Positive(t, virtually(t, load, retrying(true)).Rows[0].Faults().Misordered)
	require.Positive(t, virtually(t, load, retrying(false)).Rows[0].Faults().Lost)
}
