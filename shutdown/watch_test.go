package shutdown

import (
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/internal/fakeclock"
)

func TestASignalThatArrivesTwiceAtOnceDoesNotForce(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		signals, reactions := make(chan os.Signal), make(chan string, 4)
		go watch(t.Context(), signals, func() { reactions <- "drain" }, func() { reactions <- "force" })

		signals <- syscall.SIGTERM
		require.Equal(t, "drain", <-reactions)
		time.Sleep(echoWindow - time.Millisecond)
		signals <- syscall.SIGTERM
		synctest.Wait()
		require.Empty(t, reactions)

		time.Sleep(time.Millisecond)
		signals <- syscall.SIGTERM
		require.Equal(t, "force", <-reactions)
	})
}
