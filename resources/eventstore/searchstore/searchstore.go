// Package searchstore keeps events and snapshots in one index of OpenSearch or Elasticsearch, which
// several processes can share. It reads documents by id alone, because a search lags behind writes.
// So the store has no log to subscribe to.
package searchstore

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/opensearch-project/opensearch-go/v4/opensearchtransport"

	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor"
)

const storeName = "search store"

// Client sends a request whose URL has only a path and a query. The clients of opensearch-go and of
// elastic-transport-go are such. It may repeat a request.
type Client interface {
	Perform(*http.Request) (*http.Response, error)
}

// A request grows by a third in base64, and the smallest hosted clusters take 10 MiB.
var limits = eventstore.Limits{SnapshotBytes: 4 << 20, Lanes: 4, Timeout: 30 * time.Second}

var indexName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,254}$`)

// Open returns a store in the index at rawURL, such as https://user:password@host:9200/events. If
// the URL names no index it is "lull". Start-up connects, and creates the index unless it is there.
// The runtime closes the connections.
func Open(root *supervisor.Root, rawURL string) eventstore.Store {
	var check settings.Check
	server, err := url.Parse(rawURL) // its error would quote the password
	if err != nil || server.Scheme != "http" && server.Scheme != "https" || server.Host == "" || strings.ContainsAny(rawURL, "?#") {
		check.Require(false, "the URL must be like https://user:password@host:9200/index, with the password percent-encoded")
		server = new(url.URL)
	}
	d := &driver{index: cmp.Or(strings.Trim(server.Path, "/"), "lull")}
	var client *opensearchtransport.Client
	connections := &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute}
	return d.register(root, &check, resources.Resource{
		Open: func(ctx context.Context) (err error) {
			password, _ := server.User.Password()
			client, err = opensearchtransport.New(opensearchtransport.Config{
				URLs: []*url.URL{{Scheme: server.Scheme, Host: server.Host}}, Transport: connections,
				Username: server.User.Username(), Password: password,
			})
			if err != nil {
				return err
			}
			d.client.Store(new(Client(client)))
			return d.open(ctx)
		},
		Close: func(context.Context) error {
			defer connections.CloseIdleConnections()
			if client == nil {
				return nil
			}
			return client.Close()
		},
	})
}

// New is [Open] on a client of the caller's, which is never closed or reconfigured.
func New(root *supervisor.Root, client Client, index string) eventstore.Store {
	var check settings.Check
	check.Require(client != nil, "the client is nil")
	d := &driver{index: index}
	d.client.Store(&client)
	return d.register(root, &check, resources.Resource{Open: d.open})
}

func (d *driver) register(root *supervisor.Root, check *settings.Check, r resources.Resource) eventstore.Store {
	check.Require(indexName.MatchString(d.index), // not quoted: it may be the tail of a password
		"the index's name must be 1 to 255 lower-case letters, digits, dots, hyphens and underscores, and begin with a letter or digit")
	r.Name, r.Validate = storeName, check.Err
	resources.Add(root, r)
	return eventstore.New(root, storeName, d, limits)
}
