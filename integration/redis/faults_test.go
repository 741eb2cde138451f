//go:build integration

package redis_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/intake/redisintake"
	"github.com/lull-go/lull/integration/internal/servers"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/producer/redisproducer"
	"github.com/lull-go/lull/supervisor/policy"
)

// fault breaks one connection, the first on which its text passes.
type fault struct {
	// reply loses a reply that holds the text, and request the reply to a request that does.
	reply, request string
	// halfOpen fails the request at once and leaves Redis's side of the connection open.
	halfOpen bool
	struck   atomic.Bool
	left     chan net.Conn // open
}

func (f *fault) strikes(text string, data []byte) bool {
	return text != "" && bytes.Contains(data, []byte(text)) && !f.struck.Swap(true)
}

type faultyConn struct {
	net.Conn
	*fault
	doomed, broken bool
}

func (c *faultyConn) Write(data []byte) (int, error) {
	c.doomed = c.doomed || c.strikes(c.request, data)
	return c.Conn.Write(data)
}

func (c *faultyConn) Read(data []byte) (int, error) {
	if c.broken || c.doomed && c.halfOpen {
		return 0, io.EOF
	}
	n, err := c.Conn.Read(data)
	if c.broken = c.doomed || c.strikes(c.reply, data[:n]); c.broken {
		return 0, io.EOF
	}
	return n, err
}

func (c *faultyConn) Close() error {
	if c.doomed && c.halfOpen {
		c.left <- c.Conn
		return nil
	}
	return c.Conn.Close()
}

func (r *rig) faultyClient(f *fault) *redis.Client {
	f.left = make(chan net.Conn, 1)
	r.Cleanup(func() {
		require.True(r, f.struck.Load(), "the fault never struck")
		if f.halfOpen {
			require.NoError(r, (<-f.left).Close())
		}
	})
	return r.client(func(o *redis.Options) {
		dial := redis.NewDialer(o)
		o.Dialer = func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := dial(ctx, network, addr)
			if err != nil {
				return nil, err
			}
			return &faultyConn{Conn: conn, fault: f}, nil
		}
	})
}

func TestALostReplySkipsAndRepeatsNothingThoughTheClientRetries(t *testing.T) {
	for name, f := range map[string]*fault{
		"to a read":                    {reply: "key-7"},
		"to a read that goes on":       {request: "block", halfOpen: true},
		"that grants the lease":        {reply: "granted"},
		"to the first read of history": {request: "xreadgroup"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1)
			s := r.start(setup{Config: redisintake.Config{Client: r.faultyClient(f), SessionTimeout: time.Hour}})
			if f.halfOpen {
				r.awaitLog("works again") // both reads would now be waiting, the broken one first in line
			}
			for range 5 {
				r.publish(manyKeys(10)...)
			}
			r.requireEachOnceInOrder()
			s.stop()
		})
	}
}

func TestAPublishWhoseReplyIsLostIsNotRepeatedThoughTheClientRetries(t *testing.T) {
	r := newRig(t, 1)
	root := r.newRoot()
	p := redisproducer.New(root, redisproducer.Config{Client: r.faultyClient(&fault{request: "xadd"}), Streams: r.streams})
	require.NoError(t, root.Start(t.Context()))
	require.ErrorIs(t, p.Publish(t.Context(), r.next("a")), resources.ErrOutcomeUnknown)
	require.NoError(t, p.Publish(t.Context(), r.next("a")))
	require.EqualValues(t, 2, r.admin.XLen(t.Context(), r.streams[0]).Val())
}

// The case of go-redis 2556.
func TestAStopInterruptsAWaitingReadAndLeavesAnInjectedClientUsable(t *testing.T) {
	r := newRig(t, 1, servers.Private())
	client := r.client(func(*redis.Options) {})
	s := r.start(setup{Config: redisintake.Config{Client: client}})
	waiting := func() bool { return strings.Contains(r.admin.Info(t.Context(), "clients").Val(), "blocked_clients:1") }
	r.await("a waiting read", waiting)
	s.stop()
	require.False(t, waiting())
	require.NoError(t, client.Ping(t.Context()).Err())
	require.Regexp(t, "errorstat_(NOGROUP|UNBLOCKED)", r.admin.Info(t.Context(), "errorstats").Val(), "the read was waited out")
	require.Empty(t, r.logged())
}

func TestARestartOfRedisIsRiddenOut(t *testing.T) {
	t.Parallel()
	for name, lease := range map[string]time.Duration{"within the lease": time.Hour, "past the lease": shortLease} {
		t.Run(name, func(t *testing.T) {
			r, keys := newRig(t, 2, servers.Private()), manyKeys(20)
			held := r.newGate()
			s := r.start(setup{Config: redisintake.Config{SessionTimeout: lease}, before: held.wait})
			p := r.startProducer(redisproducer.Config{Addr: r.server.URL, Streams: r.streams})
			r.publish(slices.Concat(keys, keys)...)
			r.await("the entries to be read", func() bool { return r.pending() == 40 })

			r.server.Kill()
			held.open()
			r.awaitLog("the source is failing")
			refused := r.next("late")
			err := p.Publish(t.Context(), refused)
			require.ErrorIs(t, err, resources.ErrNotWritten)
			require.ErrorIs(t, err, policy.ErrUnavailable)
			if lease == shortLease {
				r.await("the leases to lapse", func() bool { return !slices.ContainsFunc(keys, s.Owns) })
			}
			r.server.Restart()
			r.await("the producer", func() bool { return p.Publish(t.Context(), refused) == nil })
			r.publish(keys...)
			r.awaitAll()
			s.stop()

			for _, key := range keys {
				if lease == shortLease { // what could not be acknowledged may come again
					require.Contains(t, [][]int{{0, 1, 2}, {0, 1, 0, 1, 2}}, r.history(key))
				} else {
					require.Equal(t, r.published[key], r.history(key))
				}
			}
			require.Less(t, strings.Count(r.logged(), "\n"), 30, "the log is not quiet")
		})
	}
}

func TestRedisRefusesAReaderWhoseLeaseItNoLongerHas(t *testing.T) {
	r := newRig(t, 1, servers.Private())
	held := r.newGate()
	r.publish("a")
	r.start(setup{Config: redisintake.Config{SessionTimeout: time.Hour}, before: held.wait})
	<-held.reached

	// The reader's own clock says that it has most of an hour left.
	require.NoError(t, r.admin.Del(t.Context(), r.admin.Keys(t.Context(), "lull:*").Val()...).Err())
	r.publish("b")
	held.open()
	r.awaitLog("acknowledgements were lost")
	require.EqualValues(t, 1, r.pending())
	require.Empty(t, r.history("b"))
}

func TestARedisThatIsOutOfMemoryCanStillBeDrained(t *testing.T) {
	r := newRig(t, 1, servers.Private())
	r.publish("a", "a")
	require.NoError(t, r.admin.XGroupCreate(t.Context(), r.streams[0], group, "0").Err())
	require.NoError(t, r.admin.ConfigSet(t.Context(), "maxmemory", "1").Err())

	r.start(setup{})
	r.requireEachOnceInOrder()
	err := r.startProducer(redisproducer.Config{Addr: r.server.URL, Streams: r.streams}).Publish(t.Context(), r.next("a"))
	require.ErrorIs(t, err, resources.ErrNotWritten)
	require.ErrorContains(t, err, "OOM")
}
