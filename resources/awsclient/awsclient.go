// Package awsclient gives a runtime the ownership of AWS clients.
//
// An AWS client has no Close method: all that it holds is the connections of its HTTP transport.
// So a runtime owns clients by owning their transport. The adapters for SQS, DynamoDB, S3 and
// CloudWatch take a client and never close it, so one that is built without [Own] stays yours.
package awsclient

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"

	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/supervisor"
)

// ErrClosed fails the calls of an owned client once its runtime has ended.
var ErrClosed = errors.New("the runtime that owned this AWS client has ended")

// idleConnections is how many connections to one host are kept for reuse. The SDK keeps ten, which
// is fewer than one intake or store has in use, and each that is dropped costs a TLS handshake.
const idleConnections = 128

// Own returns cfg with a transport that the runtime owns. Every client built from the result, of
// whatever service, shares that transport. It closes after everything that uses those clients,
// however the runtime ends.
//
// The transport takes the settings of cfg.HTTPClient, such as a CA bundle, if that is the SDK's
// buildable client. Any other HTTP client is the caller's: it is kept, and never closed.
func Own(root *supervisor.Root, cfg aws.Config) aws.Config {
	template, buildable := cfg.HTTPClient.(*awshttp.BuildableClient)
	if cfg.HTTPClient == nil {
		template = awshttp.NewBuildableClient()
	} else if !buildable {
		return cfg
	}
	t := &transport{open: map[*connection]struct{}{}}
	t.life, t.end = context.WithCancel(context.Background())
	t.client = template.WithTransportOptions(func(h *http.Transport) {
		if h.MaxIdleConnsPerHost == awshttp.DefaultHTTPTransportMaxIdleConnsPerHost {
			h.MaxIdleConnsPerHost, h.MaxIdleConns = idleConnections, 4*idleConnections
		}
		t.connect, h.DialContext = h.DialContext, t.dial
	})
	cfg.HTTPClient = resources.Own(root, "AWS transport", t)
	return cfg
}

// transport is an HTTP client that knows its connections, which the SDK's has no way to close.
type transport struct {
	client  aws.HTTPClient
	connect func(ctx context.Context, network, address string) (net.Conn, error)
	life    context.Context
	end     context.CancelFunc

	mu   sync.Mutex
	open map[*connection]struct{}
}

func (t *transport) Do(request *http.Request) (*http.Response, error) {
	if t.life.Err() != nil {
		return nil, finalError{ErrClosed}
	}
	return t.client.Do(request)
}

func (t *transport) dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.life, cancel)()
	conn, err := t.connect(ctx, network, address)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.life.Err() != nil {
		return nil, errors.Join(ErrClosed, conn.Close())
	}
	c := &connection{conn, t}
	t.open[c] = struct{}{}
	return c, nil
}

func (t *transport) Close() error {
	t.end()
	t.mu.Lock()
	defer t.mu.Unlock()
	for c := range t.open {
		_ = c.Conn.Close() // nothing is buffered, so nothing can be lost
	}
	return nil
}

type connection struct {
	net.Conn
	owner *transport
}

func (c *connection) Close() error {
	c.owner.mu.Lock()
	delete(c.owner.open, c)
	c.owner.mu.Unlock()
	return c.Conn.Close()
}

// finalError is one that the SDK does not retry.
type finalError struct{ error }

func (e finalError) Unwrap() error      { return e.error }
func (finalError) RetryableError() bool { return false }
