// Package kafkaclient is the connection to a Kafka cluster that the intake and the producer share.
package kafkaclient

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/sasl"

	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/supervisor"
)

// metadataTTL bounds how long requests go to a former leader: the transport looks for the new one
// only on its timer.
const metadataTTL = 3 * time.Second

// Config is the part of an adapter's configuration that says how to reach the cluster.
type Config struct {
	Brokers  []string
	TLS      *tls.Config
	SASL     sasl.Mechanism
	ClientID string
	Client   *kafka.Client
}

// Client sends requests to a cluster.
type Client struct {
	id        string
	addr      net.Addr
	transport kafka.RoundTripper
}

// New returns a client on cfg.Client, or else on a transport of its own that the root closes.
// Topics are those that it will read or write. Mistakes are added to check.
func New(root *supervisor.Root, name string, cfg Config, topics []string, check *settings.Check) *Client {
	if given := cfg.Client; given != nil {
		check.Require(len(cfg.Brokers) == 0 && cfg.TLS == nil && cfg.SASL == nil && cfg.ClientID == "",
			"Brokers, TLS, SASL and ClientID must be empty when a client is given: set them on it")
		check.Require(given.Addr != nil, "the given client has no Addr")
		c := &Client{addr: given.Addr, transport: cmp.Or(given.Transport, kafka.DefaultTransport)}
		if transport, ok := c.transport.(*kafka.Transport); ok {
			c.id = transport.ClientID
		}
		return c
	}
	check.Require(len(cfg.Brokers) > 0, "Brokers is empty: give at least one host:port, or a client")
	for _, broker := range cfg.Brokers {
		_, port, err := net.SplitHostPort(broker)
		check.Require(err == nil && port != "", "Brokers has %q: each must be one host:port", broker)
	}
	life, end := context.WithCancel(context.Background())
	transport := &kafka.Transport{
		Dial: dialWithin(life), Context: life, MetadataTTL: metadataTTL, MetadataTopics: topics,
		ClientID: cmp.Or(cfg.ClientID, "lull"), TLS: cfg.TLS, SASL: cfg.SASL,
	}
	resources.Add(root, resources.Resource{Name: "client of " + name, Close: func(context.Context) error {
		end()
		transport.CloseIdleConnections()
		return nil
	}})
	return &Client{id: transport.ClientID, addr: kafka.TCP(cfg.Brokers...), transport: transport}
}

// dialWithin makes connections that close when life ends. The transport itself closes only idle
// ones, and a request that was cancelled keeps its connection busy until the broker answers.
func dialWithin(life context.Context) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(life, cancel)()
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return mortalConn{conn, context.AfterFunc(life, func() { _ = conn.Close() })}, nil
	}
}

type mortalConn struct {
	net.Conn
	release func() bool
}

func (c mortalConn) Close() error {
	c.release()
	return c.Conn.Close()
}

// Call sends a request to the broker that it is for. The codes in the response are the caller's to
// check.
func Call[R kafka.Response](ctx context.Context, c *Client, timeout time.Duration, request kafka.Request) (response R, err error) {
	if ctx.Err() != nil {
		return response, ctx.Err() // the transport would send it all the same
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	message, err := c.transport.RoundTrip(ctx, c.addr, request)
	if err != nil {
		return response, fmt.Errorf("%v request: %w", request.ApiKey(), err)
	}
	response, ok := message.(R)
	if !ok {
		return response, fmt.Errorf("%v request: the transport answered with a %T", request.ApiKey(), message)
	}
	return response, nil
}

// Raw is part of a request that makes its own exchange with the broker, as a [protocol.RawExchanger].
type Raw struct {
	ClientID string
	// Versions are those agreed on the connection.
	Versions map[protocol.ApiKey]int16
}

// Raw returns the part for one request.
func (c *Client) Raw() Raw { return Raw{ClientID: c.id} }

// Required tells the transport to call the request's RawExchange.
func (r *Raw) Required(versions map[protocol.ApiKey]int16) bool {
	r.Versions = versions
	return true
}

// Refusal returns the first of a response's error codes that is set, or nil.
func Refusal(codes ...int16) error {
	if code := cmp.Or(codes...); code != 0 {
		return kafka.Error(code)
	}
	return nil
}

// TimedOut reports whether a request was given up, so that the broker may still act on it.
func TimedOut(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
}

// IsAny reports whether err is a broker's refusal with one of the codes.
func IsAny(err error, codes ...kafka.Error) bool {
	code, ok := errors.AsType[kafka.Error](err)
	return ok && slices.Contains(codes, code)
}

// Reach checks, for start-up, that the cluster admits this client and has the topics.
func (c *Client) Reach(ctx context.Context, timeout time.Duration, topics []string) (Layout, error) {
	layout, err := c.FreshLayout(ctx, timeout, topics)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || TimedOut(err) {
		err = fmt.Errorf("%w (if a broker is there, it refuses the TLS settings or the SASL credentials)", err)
	}
	if err != nil {
		return nil, fmt.Errorf("reach Kafka at %v: %w", c.addr, err)
	}
	var missing []error
	for _, topic := range topics {
		_, err := layout.Leaders(topic)
		missing = append(missing, err)
	}
	return layout, errors.Join(missing...)
}
