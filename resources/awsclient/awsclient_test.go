package awsclient_test

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/awsclient"
	"github.com/lull-go/lull/supervisor"
)

func TestMain(m *testing.M) {
	if err := os.Setenv("AWS_EC2_METADATA_DISABLED", "true"); err != nil {
		log.Fatal(err)
	}
	goleak.VerifyTestMain(m)
}

type server struct {
	*httptest.Server
	opened atomic.Int32
	closed chan struct{}
}

func serve(t *testing.T, handle func(*http.Request)) *server {
	s := &server{closed: make(chan struct{}, 8)}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		handle(r)
		_, _ = io.WriteString(w, "{}")
	}))
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			s.opened.Add(1)
		case http.StateClosed:
			s.closed <- struct{}{}
		}
	}
	s.StartTLS()
	t.Cleanup(s.Close)
	return s
}

// config trusts the server as a CA bundle would make it.
func (s *server) config() aws.Config {
	cfg := local(s.URL)
	cfg.HTTPClient = awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.TLSClientConfig.RootCAs = s.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	})
	return cfg
}

func call(cfg aws.Config) error {
	_, err := sqs.NewFromConfig(cfg).ListQueues(context.Background(), nil)
	return err
}

func TestClientsShareOneTransportThatClosesAfterTheirLastUse(t *testing.T) {
	s, root := serve(t, func(*http.Request) {}), supervisor.New(supervisor.Config{})
	cfg := awsclient.Own(root, s.config())
	use := func(context.Context) error { return call(cfg) }
	resources.Add(root, resources.Resource{Name: "user", Open: use, Flush: use, Close: use})
	require.NoError(t, root.Start(context.Background()))
	_, err := root.Stop(context.Background())
	require.NoError(t, err)
	require.EqualValues(t, 1, s.opened.Load())
	<-s.closed
	require.ErrorIs(t, call(cfg), awsclient.ErrClosed)
}

func TestAForceEndsARequestThatIsStillOpen(t *testing.T) {
	arrived, result := make(chan struct{}), make(chan error)
	s := serve(t, func(r *http.Request) {
		close(arrived)
		<-r.Context().Done()
	})
	root := supervisor.New(supervisor.Config{})
	cfg := awsclient.Own(root, s.config())
	cfg.RetryMaxAttempts = 1
	require.NoError(t, root.Start(context.Background()))
	go func() { result <- call(cfg) }()
	<-arrived
	_, _ = root.Force()
	require.Error(t, <-result)
}

func TestTheCallersHTTPClientIsNeverClosed(t *testing.T) {
	s, root := serve(t, func(*http.Request) {}), supervisor.New(supervisor.Config{})
	cfg := local(s.URL)
	cfg.HTTPClient = s.Client()
	cfg = awsclient.Own(root, cfg)
	require.NoError(t, call(cfg))
	_, err := root.Stop(context.Background())
	require.NoError(t, err)
	require.NoError(t, call(cfg))
	require.EqualValues(t, 1, s.opened.Load())
}
