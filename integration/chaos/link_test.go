//go:build integration

package chaos_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"net/netip"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/Shopify/toxiproxy/v2/toxics"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/integration/internal/servers"
)

// direction is one half of a connection, by toxiproxy's name for it.
type direction string

const (
	requests direction = "upstream"
	replies  direction = "downstream"
)

// link is one process's own proxy to one server, so that it can be cut off alone.
type link struct {
	t     *testing.T
	addr  string
	to    server
	proxy *toxiproxy.Proxy
}

func newLink(t *testing.T, to server) *link {
	l := &link{t: t, addr: "127.0.0.1:" + servers.Port(t), to: to}
	l.open()
	t.Cleanup(func() { l.proxy.Stop() })
	return l
}

func (l *link) open() {
	api := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	l.proxy = toxiproxy.NewProxy(api, l.to.name, l.addr, l.to.addr)
	if l.to.name == "kafka" {
		l.add(replies, "readdress", &readdress{From: kafkaAddress(l.to.addr), To: kafkaAddress(l.addr)})
	}
	require.NoError(l.t, l.proxy.Start())
}

// mend replaces the proxy, which ends its connections. Removing a toxic instead can block for ever
// on a connection whose peer has gone.
func (l *link) mend() {
	l.proxy.Stop()
	l.open()
}

func (l *link) delay(d direction, by time.Duration) {
	l.add(d, "latency", &toxics.LatencyToxic{Latency: by.Milliseconds(), Jitter: by.Milliseconds() / 2})
}

func (l *link) reset(d direction) { l.add(d, "reset_peer", &toxics.ResetToxic{}) }

func (l *link) swallow(d direction) { l.add(d, "timeout", &toxics.TimeoutToxic{}) }

func (l *link) add(d direction, name string, toxic toxics.Toxic) {
	text, err := json.Marshal(toxics.ToxicWrapper{Toxic: toxic, Type: name, Stream: string(d), Toxicity: 1})
	require.NoError(l.t, err)
	_, err = l.proxy.Toxics.AddToxicJson(bytes.NewReader(text))
	require.NoError(l.t, err)
}

// readdress puts the proxy's address where a Kafka broker advertises its own, or clients would go
// round the proxy. The replies that hold one are small enough to come in one piece.
type readdress struct{ From, To []byte }

func init() { toxics.Register("readdress", new(readdress)) }

func (r *readdress) Pipe(stub *toxics.ToxicStub) {
	for {
		select {
		case <-stub.Interrupt:
			return
		case chunk := <-stub.Input:
			if chunk == nil {
				stub.Close()
				return
			}
			chunk.Data = bytes.ReplaceAll(chunk.Data, r.From, r.To)
			stub.Output <- chunk
		}
	}
}

// kafkaAddress returns a host and port as Kafka's protocol spells them.
func kafkaAddress(addr string) []byte {
	parsed := netip.MustParseAddrPort(addr)
	return binary.BigEndian.AppendUint32([]byte(parsed.Addr().String()), uint32(parsed.Port()))
}
