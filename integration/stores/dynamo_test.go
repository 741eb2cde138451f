//go:build integration

package stores_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/integration/internal/servers"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/dynamostore"
	"github.com/lull-go/lull/resources/eventstore/storetest"
	"github.com/lull-go/lull/supervisor"
)

// motoTap shows each request to a check, and passes them on one at a time. Unlike AWS, moto makes
// neither a transaction nor a conditional write atomic.
type motoTap struct {
	check func(r *http.Request, body []byte)
	// lose is how many answers are still to be lost on their way back.
	lose atomic.Int32
	turn sync.Mutex
}

func tapMoto(t *testing.T, cfg aws.Config, check func(*http.Request, []byte)) (aws.Config, *motoTap) {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	tap := &motoTap{check: check}
	cfg.HTTPClient = tap
	return cfg, tap
}

func (m *motoTap) Do(r *http.Request) (*http.Response, error) {
	var body []byte
	if r.Body != nil {
		body, _ = io.ReadAll(r.Body) // from memory
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	m.check(r, body)
	m.turn.Lock()
	defer m.turn.Unlock()
	r.Close = true
	response, err := http.DefaultTransport.RoundTrip(r.WithContext(context.WithoutCancel(r.Context())))
	if err == nil && m.lose.Load() > 0 {
		m.lose.Add(-1)
		_ = response.Body.Close()
		return nil, syscall.ECONNRESET
	}
	return response, err
}

type dynamoItem map[string]struct {
	S, N string
	B    []byte
}

// checkDynamoLimits holds requests to the documented limits, not all of which moto enforces.
func checkDynamoLimits(t *testing.T) func(*http.Request, []byte) {
	size := func(item dynamoItem) (bytes int) {
		for name, v := range item {
			bytes += len(name) + len(v.S) + len(v.N) + len(v.B)
		}
		assert.LessOrEqual(t, bytes, 400<<10, "bytes in an item")
		assert.LessOrEqual(t, len(item["pk"].B), 2048, "bytes in a partition key")
		assert.LessOrEqual(t, len(item["sk"].S), 1024, "bytes in a sort key")
		return bytes
	}
	return func(r *http.Request, body []byte) {
		var request struct {
			Item               dynamoItem
			ConsistentRead     bool
			ClientRequestToken string
			TransactItems      []struct{ Put struct{ Item dynamoItem } }
			RequestItems       map[string]struct {
				Keys           []dynamoItem
				ConsistentRead bool
			}
		}
		assert.NoError(t, json.Unmarshal(body, &request))
		switch _, op, _ := strings.Cut(r.Header.Get("X-Amz-Target"), "."); op {
		case "PutItem":
			size(request.Item)
		case "GetItem", "Query":
			assert.True(t, request.ConsistentRead, "a consistent read")
		case "BatchGetItem":
			for _, table := range request.RequestItems {
				assert.True(t, table.ConsistentRead, "a consistent read")
				assert.LessOrEqual(t, len(table.Keys), 100, "keys in a batch")
			}
		case "TransactWriteItems":
			bytes := 0
			for _, action := range request.TransactItems {
				bytes += size(action.Put.Item)
			}
			assert.LessOrEqual(t, bytes, 4<<20, "bytes in a transaction")
			assert.LessOrEqual(t, len(request.TransactItems), 100, "items in a transaction")
			assert.NotEmpty(t, request.ClientRequestToken)
		default:
			assert.Contains(t, []string{"DescribeTable", "CreateTable"}, op)
		}
	}
}

func TestDynamoDB(t *testing.T) {
	cfg, tap := tapMoto(t, servers.Moto(t).Config, checkDynamoLimits(t))
	client, ctx := dynamodb.NewFromConfig(cfg), context.Background()
	start := func(t *testing.T, table string) (eventstore.Store, error) {
		root := supervisor.New(supervisor.Config{})
		t.Cleanup(func() { _, _ = root.Force() })
		return dynamostore.New(root, dynamostore.Config{Client: client, Table: table}), root.Start(ctx)
	}

	t.Run("Conformance", func(t *testing.T) {
		table := servers.Name()
		storetest.Store(t, func(root *supervisor.Root) eventstore.Store {
			return dynamostore.New(root, dynamostore.Config{Client: client, Table: table})
		}, storetest.Config{Slow: true})
	})

	t.Run("AnAppendThatTheSDKRepeatsSucceedsOnce", func(t *testing.T) {
		store, err := start(t, servers.Name())
		require.NoError(t, err)
		a := eventstore.Append{Stream: eventstore.Stream{Kind: "k", Key: "a"}, Records: []eventstore.Record{{Seq: 1, RequestID: "r", Body: []byte("1")}}}
		tap.lose.Store(1)
		require.NoError(t, store.Append(ctx, a))
		require.Zero(t, tap.lose.Load())
		require.ErrorIs(t, store.Append(ctx, a), eventstore.ErrConflict)
		loaded, err := store.Load(ctx, a.Stream, 0, 10)
		require.NoError(t, err)
		require.Equal(t, a.Records, loaded)
	})

	t.Run("ProcessesThatStartTogetherShareOneNewTable", func(t *testing.T) {
		table := servers.Name()
		var starts sync.WaitGroup
		for range 4 {
			starts.Go(func() {
				_, err := start(t, table)
				assert.NoError(t, err)
			})
		}
		starts.Wait()
	})

	t.Run("ANewerFormatIsRefused", func(t *testing.T) {
		table := servers.Name()
		_, err := start(t, table)
		require.NoError(t, err)
		_, err = client.PutItem(ctx, &dynamodb.PutItemInput{TableName: &table, ConditionExpression: aws.String("attribute_exists(version)"),
			Item: map[string]types.AttributeValue{
				"pk":      &types.AttributeValueMemberB{Value: []byte{0}},
				"sk":      &types.AttributeValueMemberS{Value: "format"},
				"version": &types.AttributeValueMemberN{Value: "2"},
			}})
		require.NoError(t, err)
		_, err = start(t, table)
		require.ErrorIs(t, err, eventstore.ErrFormat)
	})

	t.Run("AnotherProgramsTableIsRefused", func(t *testing.T) {
		table := servers.Name()
		_, err := client.CreateTable(ctx, &dynamodb.CreateTableInput{
			TableName: &table, BillingMode: types.BillingModePayPerRequest,
			KeySchema:            []types.KeySchemaElement{{AttributeName: aws.String("pk"), KeyType: types.KeyTypeHash}},
			AttributeDefinitions: []types.AttributeDefinition{{AttributeName: aws.String("pk"), AttributeType: types.ScalarAttributeTypeS}},
		})
		require.NoError(t, err)
		_, err = start(t, table)
		require.ErrorContains(t, err, "not an event store's")
	})
}
