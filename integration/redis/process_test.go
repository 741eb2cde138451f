//go:build integration

package redis_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/redisintake"
	"github.com/lull-go/lull/integration/internal/process"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == "read" {
		read(os.Args[2], os.Args[3])
		return
	}
	m.Run()
}

// read is a service in a process of its own. Its handlers wait for SIGUSR1.
func read(addr, stream string) {
	held, cancel := signal.NotifyContext(context.Background(), syscall.SIGUSR1)
	defer cancel()
	ctx, stop := shutdown.OnSignal(context.Background())
	defer stop()
	root := supervisor.New(supervisor.Config{})
	kind := actors.New(root, "counter", func(key string) actors.Func[int, struct{}] {
		return func(_ context.Context, n int) (struct{}, error) {
			fmt.Println("began", key, n)
			<-held.Done()
			return struct{}{}, nil
		}
	}, actors.Config{})
	redisintake.New(root, redisintake.Config{Addr: addr, Streams: []string{stream}, Group: group, SessionTimeout: shortLease},
		intake.To(kind, intake.JSON[int]))
	log.Println(root.Run(ctx))
}

// startReader returns a process that is running key a's first entry, and has two more queued.
func (r *rig) startReader() *process.Process {
	self, err := os.Executable()
	require.NoError(r, err)
	r.publish("a", "a", "a")
	p := process.Start(r, self, "read", r.server.URL, r.streams[0])
	p.Await("began a 0")
	return p
}

func TestACrashedReadersEntriesComeFirstOnceTheyHaveBeenIdle(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	const minIdle = 2 * shortLease
	beforeTheRead := time.Now()
	crashed := r.startReader()
	crashed.Signal(os.Kill)
	crashed.Wait()

	r.publish("a", "b")
	r.start(setup{Config: redisintake.Config{SessionTimeout: shortLease, MinIdle: minIdle}})
	r.await("the successor", func() bool { return len(r.history("a"))+len(r.history("b")) > 0 })
	require.GreaterOrEqual(t, time.Since(beforeTheRead), minIdle)
	r.requireEachOnceInOrder()
}

func TestAReaderPausedPastItsLeaseReadsStartsAndAcknowledgesNothingMore(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	paused := r.startReader()
	paused.Signal(syscall.SIGSTOP)

	held := r.newGate()
	r.start(setup{Config: redisintake.Config{SessionTimeout: shortLease, Intake: intake.Config{MaxRecords: 3}}, before: held.wait})
	<-held.reached
	r.publish("b") // which the successor has no room for
	paused.Signal(syscall.SIGUSR1)
	paused.Signal(syscall.SIGCONT)
	paused.Await("acknowledgements were lost")
	require.NotRegexp(t, "began (a [12]|b)", paused.Output())
	require.EqualValues(t, 3, r.pending())
	require.EqualValues(t, 1, r.admin.XInfoGroups(t.Context(), r.streams[0]).Val()[0].Lag)

	paused.Signal(syscall.SIGTERM)
	paused.Wait()
	held.open()
	r.requireEachOnceInOrder()
}
