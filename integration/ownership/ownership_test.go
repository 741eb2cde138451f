//go:build integration

package ownership_test

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/opensearch-project/opensearch-go/v4"
	"github.com/redis/go-redis/v9"
	"github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lull-go/lull/intake/kafkaintake"
	"github.com/lull-go/lull/intake/redisintake"
	"github.com/lull-go/lull/integration/internal/servers"
	"github.com/lull-go/lull/internal/kafkaclient/kafkatest"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/awsclient"
	"github.com/lull-go/lull/resources/databases"
	"github.com/lull-go/lull/resources/eventstore/mongostore"
	"github.com/lull-go/lull/resources/eventstore/redisstore"
	"github.com/lull-go/lull/resources/eventstore/searchstore"
	"github.com/lull-go/lull/resources/eventstore/sqlstore"
	"github.com/lull-go/lull/resources/producer/kafkaproducer"
	"github.com/lull-go/lull/resources/producer/redisproducer"
)

func TestSQLiteIsClosedByTheRuntime(t *testing.T) {
	everyEnding(t, "owned", func(r *run) {
		path := filepath.Join(r.TempDir(), "events.db")
		sqlstore.OpenSQLite(r.root, path)
		require.Positive(r, pools())
		r.end()
		r.eventually(func(c *assert.CollectT) {
			assert.Zero(c, pools())
			assert.NoFileExists(c, path+"-wal", "the last connection to close removes it")
		})
	})
}

func TestPostgresIsClosedByWhoeverOpenedIt(t *testing.T) {
	server := servers.Postgres(t)
	everyEnding(t, "owned", func(r *run) {
		sqlstore.OpenPostgres(r.root, r.through(server))
		r.owned()
	})
	everyEnding(t, "registry", func(r *run) {
		sqlstore.NewPostgres(r.root, databases.New(r.root, databases.Source{Driver: "pgx", DSN: r.through(server)}).Default())
		r.owned()
	})
	everyEnding(t, "injected", func(r *run) {
		db, err := sql.Open("pgx", r.through(server))
		require.NoError(r, err)
		sqlstore.NewPostgres(r.root, db)
		r.injected(db.PingContext)
		require.NoError(r, db.Close())
	})
}

func TestRedisIsClosedByWhoeverOpenedIt(t *testing.T) {
	server := servers.Redis(t)
	connect := func(r *run) (*redis.Client, func(context.Context) error) {
		options, err := redis.ParseURL(r.through(server))
		require.NoError(r, err)
		client := redis.NewClient(options)
		r.Cleanup(func() { require.NoError(r, client.Close(), "a second close fails") })
		return client, func(ctx context.Context) error { return client.Ping(ctx).Err() }
	}
	streams := []string{servers.Name()}
	everyEnding(t, "owned", func(r *run) {
		url := r.through(server)
		redisstore.Open(r.root, url)
		redisproducer.New(r.root, redisproducer.Config{Addr: url, Streams: streams})
		redisintake.New(r.root, redisintake.Config{Addr: url, Streams: streams, Group: servers.Name()}, r.route())
		r.owned()
	})
	everyEnding(t, "injected", func(r *run) {
		client, ping := connect(r)
		redisstore.New(r.root, client, redisstore.Config{})
		redisproducer.New(r.root, redisproducer.Config{Client: client, Streams: streams})
		r.injected(ping)
	})
	everyEnding(t, "injected in an intake", func(r *run) { // which may give up a connection that is in a read
		client, ping := connect(r)
		redisintake.New(r.root, redisintake.Config{Client: client, Streams: streams, Group: servers.Name()}, r.route())
		r.end()
		require.NoError(r, ping(r.Context()))
	})
}

func TestMongoIsClosedByWhoeverOpenedIt(t *testing.T) {
	server := servers.Mongo(t)
	everyEnding(t, "owned", func(r *run) {
		mongostore.Open(r.root, r.through(server))
		r.owned()
	})
	everyEnding(t, "injected", func(r *run) {
		client, err := mongo.Connect(options.Client().ApplyURI(r.through(server)))
		require.NoError(r, err)
		mongostore.New(r.root, client, "lull")
		r.injected(func(ctx context.Context) error { return client.Ping(ctx, nil) })
		require.NoError(r, client.Disconnect(r.Context()))
	})
}

func TestKafkaIsClosedByWhoeverOpenedIt(t *testing.T) {
	cluster := func(r *run) []string {
		return kafkatest.Cluster(r, 1, kfake.NumBrokers(1), kfake.ListenFn(r.listen)).ListenAddrs()
	}
	topics := []string{kafkatest.Topic}
	everyEnding(t, "owned", func(r *run) {
		brokers := cluster(r)
		kafkaproducer.New(r.root, kafkaproducer.Config{Brokers: brokers, Topic: kafkatest.Topic})
		kafkaintake.New(r.root, kafkaintake.Config{Brokers: brokers, Topics: topics, Group: "shop"}, r.route())
		r.owned()
	})
	everyEnding(t, "injected", func(r *run) {
		transport := new(kafka.Transport)
		defer transport.CloseIdleConnections()
		client := &kafka.Client{Addr: kafka.TCP(cluster(r)...), Transport: transport}
		writer := &kafka.Writer{Addr: client.Addr, Transport: transport, Topic: kafkatest.Topic, RequiredAcks: kafka.RequireAll, Balancer: kafka.Murmur2Balancer{}}
		kafkaproducer.New(r.root, kafkaproducer.Config{Client: client, Topic: kafkatest.Topic})
		kafkaproducer.New(r.root, kafkaproducer.Config{Writer: writer})
		kafkaintake.New(r.root, kafkaintake.Config{Client: client, Topics: topics, Group: "shop"}, r.route())
		r.injected(func(ctx context.Context) error {
			_, err := client.ApiVersions(ctx, &kafka.ApiVersionsRequest{})
			return err
		})
		require.NoError(r, writer.WriteMessages(r.Context()), "a closed writer refuses")
		require.NoError(r, writer.Close())
	})
}

func TestAnAWSTransportIsClosedByWhoeverMadeIt(t *testing.T) {
	local := func(r *run) (aws.Config, *http.Client) {
		front, err := r.listen("", "")
		require.NoError(r, err)
		server := &httptest.Server{Listener: front, Config: &http.Server{
			Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") }),
		}}
		server.Start()
		r.Cleanup(server.Close)
		return aws.Config{Region: "us-east-1", BaseEndpoint: &server.URL, Credentials: credentials.NewStaticCredentialsProvider("fake", "fake", "")}, server.Client()
	}
	user := func(r *run, cfg aws.Config) func(context.Context) error {
		client := sqs.NewFromConfig(cfg)
		use := func(ctx context.Context) error { _, err := client.ListQueues(ctx, nil); return err }
		resources.Add(r.root, resources.Resource{Name: "user", Open: use})
		return use
	}
	everyEnding(t, "owned", func(r *run) {
		cfg, _ := local(r)
		use := user(r, awsclient.Own(r.root, cfg))
		r.owned()
		require.ErrorIs(r, use(r.Context()), awsclient.ErrClosed)
	})
	everyEnding(t, "injected", func(r *run) {
		cfg, client := local(r)
		cfg.HTTPClient = client
		r.injected(user(r, awsclient.Own(r.root, cfg)))
	})
}

func TestOpenSearchIsClosedByWhoeverOpenedIt(t *testing.T) {
	server := servers.OpenSearch(t)
	everyEnding(t, "owned", func(r *run) {
		searchstore.Open(r.root, r.through(server))
		r.owned()
	})
	everyEnding(t, "injected", func(r *run) {
		transport := new(http.Transport)
		defer transport.CloseIdleConnections()
		client, err := opensearch.NewClient(opensearch.Config{Addresses: []string{r.through(server)}, Transport: transport})
		require.NoError(r, err)
		defer func() { require.NoError(r, client.Close()) }()
		searchstore.New(r.root, client, "lull")
		r.injected(func(ctx context.Context) error {
			request, err := http.NewRequestWithContext(ctx, http.MethodHead, "/", nil)
			require.NoError(r, err)
			response, err := client.Perform(request) //nolint:staticcheck // it is what searchstore calls
			if err != nil {
				return err
			}
			return response.Body.Close()
		})
	})
}
