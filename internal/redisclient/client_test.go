package redisclient_test

import (
	"context"
	"net"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/internal/redisclient"
	"github.com/lull-go/lull/supervisor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAnOwnedClientIsClosedAndABorrowedOneIsNot(t *testing.T) {
	addr := miniredis.RunT(t).Addr()
	borrowed := redis.NewClient(&redis.Options{Addr: addr})
	for _, start := range []bool{true, false} {
		root := supervisor.New(supervisor.Config{})
		owned := redisclient.New(root, "owned", redisclient.Config{Addr: addr})
		require.Same(t, borrowed, redisclient.New(root, "borrowed", redisclient.Config{Client: borrowed}))
		if start {
			require.NoError(t, root.Start(t.Context()))
		}
		_, err := root.Stop(t.Context())
		require.NoError(t, err)
		require.ErrorIs(t, owned.Ping(t.Context()).Err(), redis.ErrClosed)
		require.NoError(t, borrowed.Ping(t.Context()).Err())
	}
	require.NoError(t, borrowed.Close())
}

func TestAMistakenAddressIsRefusedAndItsPasswordIsNeverQuoted(t *testing.T) {
	for addr, want := range map[string]string{
		"":                                   "neither Addr nor Client",
		"localhost":                          "neither host:port nor a URL",
		"hunter2@127.0.0.1:1":                "neither host:port nor a URL",
		"127.0.0.1:1,password=hunter2":       "neither host:port nor a URL",
		"redis://:hunter2%@127.0.0.1:1":      "percent-encode",
		"redis://:hunter2/x@127.0.0.1:1":     "percent-encode",
		"redis://localhost:1/hunter2@host:1": "percent-encode",
		"redis://localhost:1?hunter2@host:1": "percent-encode",
		"redis://localhost:1#hunter2@host:1": "percent-encode",
		"redis://:hunter2@127.0.0.1:1/x":     "database number",
		"http://:hunter2@127.0.0.1:1":        "scheme",
	} {
		root := supervisor.New(supervisor.Config{})
		redisclient.New(root, "cache", redisclient.Config{Addr: addr})
		err := root.Start(t.Context())
		require.ErrorContains(t, err, want, addr)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAStartThatIsCancelledDoesNotWaitForAMuteServer(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	accepted := make(chan net.Conn, 1)
	go func() {
		defer cancel()
		conn, _ := listener.Accept()
		accepted <- conn
	}()
	root := supervisor.New(supervisor.Config{})
	redisclient.New(root, "cache", redisclient.Config{Addr: listener.Addr().String()})
	require.ErrorIs(t, root.Start(ctx), context.Canceled)
	report, _ := root.Stop(t.Context())
	for _, unfinished := range report.Unfinished {
		require.NotEqual(t, "cache", unfinished.Name, unfinished.Reason)
	}
	require.NoError(t, (<-accepted).Close())
	require.NoError(t, listener.Close())
}

func TestPlacementIsTheCRC32OfTheKey(t *testing.T) {
	// 0xCBF43926 is the standard's check value.
	require.Equal(t, 0xCBF43926%1000, make(redisclient.Streams, 1000).Place("123456789"))
}
