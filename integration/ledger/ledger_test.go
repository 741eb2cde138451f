//go:build integration

// Package ledger_test runs the ledger example as a real process.
package ledger_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/examples/ledger/loadtest"
	"github.com/lull-go/lull/integration/internal/process"
)

func TestMain(m *testing.M) {
	// The ledgers inherit this. It names no endpoint, since they must take that from the queue's URL.
	for name, value := range map[string]string{
		"AWS_REGION": "us-east-1", "AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	process.Main(m)
}

const (
	anyPort = "127.0.0.1:0"
	// plenty is more commands than a ledger can answer before a signal has taken effect.
	plenty = 200_000
)

func run(t *testing.T, args ...string) *process.Process {
	t.Helper()
	return process.Start(t, process.Build(t, "examples/ledger"), args...)
}

// ledger is a process that is ready.
type ledger struct {
	*process.Process
	t         *testing.T
	addr, url string
}

func serve(t *testing.T, data string, flags ...string) ledger {
	t.Helper()
	p := run(t, append([]string{"serve", "--listen", anyPort, "--data", data}, flags...)...)
	addr := p.Await(`listening on http://(\S+)\n`)
	return ledger{p, t, addr, "http://" + addr}
}

// sendAndSignal drives a load until the ledger has gone, which it is told to after so many answers.
func (l ledger) sendAndSignal(load *loadtest.Load, after int, signal os.Signal) {
	l.t.Helper()
	require.NoError(l.t, load.Send(l.t.Context(), l.url, func(answered int) {
		if answered == after {
			l.Signal(signal)
		}
	}))
	require.GreaterOrEqual(l.t, load.Tally().Answered(), after)
	require.Positive(l.t, load.Tally().Unanswered, "the signal came in mid-traffic")
}

// exercise sends a small load from end to end, and settles it.
func (l ledger) exercise() {
	l.t.Helper()
	load := loadtest.New(200, 10)
	require.NoError(l.t, load.Send(l.t.Context(), l.url, func(int) {}))
	require.Equal(l.t, 200, load.Tally().Answered())
	l.settle(load)
}

// settle repeats the commands that got no answer, checks every account and stops the ledger.
func (l ledger) settle(load *loadtest.Load) {
	l.t.Helper()
	require.NoError(l.t, load.Repeat(l.t.Context(), l.url))
	require.Zero(l.t, load.Tally().Unanswered)
	require.NoError(l.t, load.Check(l.t.Context(), l.url))
	l.Signal(syscall.SIGTERM)
	l.requireCleanExit()
}

func (l ledger) requireCleanExit() {
	l.t.Helper()
	require.Zero(l.t, l.Wait())
	require.Regexp(l.t, `(?s)^ledger: listening on \S+\nstop: clean in .*handed back 0, lost 0\n$`, l.Output())
}

// stop is a graceful stop that may log, and may leave records with their broker.
func (l ledger) stop() {
	l.t.Helper()
	l.Signal(syscall.SIGTERM)
	l.requireNothingLost()
}

func (l ledger) requireNothingLost() {
	l.t.Helper()
	require.Zero(l.t, l.Wait())
	require.Regexp(l.t, `(?s)stop: clean in .*lost 0\n`, l.Output())
}
