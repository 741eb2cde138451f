//go:build integration

package ledger_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/examples/ledger/loadtest"
)

func TestAfterSIGTERMUnderLoadTheLedgerHoldsExactlyWhatItAcknowledged(t *testing.T) {
	for _, quiet := range []string{"100ms", "0"} {
		t.Run("quiet period "+quiet, func(t *testing.T) {
			data, load := filepath.Join(t.TempDir(), "new", "folder"), loadtest.New(plenty, 50)
			first := serve(t, data, "--quiet-period", quiet)
			first.sendAndSignal(load, 600, syscall.SIGTERM)
			first.requireCleanExit()

			second := serve(t, data)
			require.NoError(t, load.Check(t.Context(), second.url), "no unanswered request took effect")
			second.settle(load)
		})
	}
}

func TestAfterKillsUnderLoadEveryCommandIsPresentExactlyOnce(t *testing.T) {
	data, load := t.TempDir(), loadtest.New(plenty, 50)
	for range 4 {
		l := serve(t, data)
		l.sendAndSignal(load, load.Tally().Answered()+500, os.Kill)
		require.Equal(t, -1, l.Wait())
	}
	serve(t, data).settle(load)
}

// stall begins a deposit and withholds its body. It returns once the handler is waiting for that.
func (l ledger) stall() *bufio.Reader {
	conn, err := net.Dial("tcp", l.addr)
	require.NoError(l.t, err)
	l.t.Cleanup(func() { _ = conn.Close() })
	require.NoError(l.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	fmt.Fprint(conn, "POST /accounts/a/deposit HTTP/1.1\r\nHost: ledger\r\nContent-Length: 12\r\nExpect: 100-continue\r\n\r\n")
	answers := bufio.NewReader(conn)
	require.Equal(l.t, http.StatusContinue, status(l.t, answers))
	return answers
}

func status(t *testing.T, answers *bufio.Reader) int {
	response, err := http.ReadResponse(answers, nil)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	return response.StatusCode
}

func TestASecondSignalForces(t *testing.T) {
	l := serve(t, t.TempDir(), "--shutdown-timeout", "10m")
	l.stall()
	l.Signal(syscall.SIGTERM)
	l.Signal(syscall.SIGINT) // two of one kind could merge on their way
	assert.Equal(t, 1, l.Wait())
	assert.Contains(t, l.Output(), "stop: forced")
}

func TestAStalledClientGets503AndTheStopIsClean(t *testing.T) {
	l := serve(t, t.TempDir(), "--shutdown-timeout", "8s")
	answers := l.stall()
	l.Signal(syscall.SIGTERM)
	assert.Equal(t, http.StatusServiceUnavailable, status(t, answers))
	l.requireCleanExit()
	assert.Contains(t, l.Output(), "last call was made")
}

func TestTheDemoPassesAndLeavesNothingBehind(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	demo := run(t, "demo", "--commands", "2000", "--accounts", "100")
	require.Zero(t, demo.Wait())
	assert.Regexp(t, `(?s)stop: clean.*Restarting.*OK: all 100 accounts.*commands/s`, demo.Output())
	left, err := os.ReadDir(temporary)
	require.NoError(t, err)
	assert.Empty(t, left)
}
