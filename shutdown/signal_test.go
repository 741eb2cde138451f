//go:build unix

package shutdown_test

import (
	"context"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// serve runs a root under OnSignal. It returns a function that waits for the outcome.
func serve(t *testing.T, stopStep func(context.Context) error) func() (shutdown.Outcome, error) {
	t.Helper()
	ctx, stop := shutdown.OnSignal(context.Background())
	t.Cleanup(stop)
	root := supervisor.New(supervisor.Config{QuietPeriod: supervisor.NoQuietPeriod, StopTimeout: time.Minute})
	root.Add(supervisor.Component{Name: "worker", Stop: stopStep})
	require.NoError(t, root.Start(ctx))

	var report shutdown.Report
	ended := make(chan error, 1)
	go func() {
		var err error
		report, err = root.Run(ctx)
		ended <- err
	}()
	return func() (shutdown.Outcome, error) {
		err := <-ended
		return report.Outcome, err
	}
}

func raise(t *testing.T, signal syscall.Signal) {
	t.Helper()
	require.NoError(t, syscall.Kill(os.Getpid(), signal))
}

func TestTheFirstSignalStopsGracefully(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			wait := serve(t, nil)
			raise(t, signal)
			outcome, err := wait()
			require.NoError(t, err)
			require.Equal(t, shutdown.Clean, outcome)
		})
	}
}

func TestTheSecondSignalForces(t *testing.T) {
	stopping := make(chan struct{})
	wait := serve(t, func(ctx context.Context) error {
		close(stopping)
		<-ctx.Done()
		return ctx.Err()
	})
	raise(t, syscall.SIGTERM)
	<-stopping
	raise(t, syscall.SIGINT)
	outcome, err := wait()
	require.ErrorIs(t, err, shutdown.ErrForced)
	require.Equal(t, shutdown.Forced, outcome)
}

func TestGivingTheSignalsBackCancelsAndDoesNotForce(t *testing.T) {
	ctx, stop := shutdown.OnSignal(context.Background())
	stop()
	stop()
	require.ErrorIs(t, ctx.Err(), context.Canceled)
	select {
	case <-shutdown.SecondSignal(ctx):
		t.Fatal("forced with no signal")
	default:
	}
	require.Nil(t, shutdown.SecondSignal(context.Background()))
}
