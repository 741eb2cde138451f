//go:build integration

package chaos_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	dynamotypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/integration/chaos/check"
	"github.com/lull-go/lull/integration/chaos/setup"
	"github.com/lull-go/lull/integration/internal/servers"
	"github.com/lull-go/lull/internal/sqsfake"
)

// operation answers one request of AWS's JSON protocol.
type operation func(r *http.Request, body []byte) (status int, answer []byte)

// serveAWS puts a listener in front of an emulator that has no persistence. A kill takes the
// listener and its connections, and the data stays where it is.
func serveAWS(t *testing.T, name string, operate operation) server {
	var front *http.Server
	s := server{name: name, addr: "127.0.0.1:" + servers.Port(t)}
	s.kill = func() { require.NoError(t, front.Close()) }
	s.restart = func() {
		listener, err := net.Listen("tcp", s.addr)
		require.NoError(t, err)
		front = &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			if err != nil {
				panic(http.ErrAbortHandler)
			}
			status, answer := operate(r, body)
			w.Header().Set("Content-Type", "application/x-amz-json-1.0")
			w.WriteHeader(status)
			_, _ = w.Write(answer) // the client may have gone
		})}
		go front.Serve(listener) //nolint:errcheck // it ends when it is closed
	}
	s.restart()
	t.Cleanup(s.kill)
	return s
}

func target(r *http.Request) string {
	_, name, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	return name
}

// overJSON serves a method of the fake. The SDK's types have the protocol's own field names.
func overJSON[In, Out any](t *testing.T, call func(context.Context, *In, ...func(*sqs.Options)) (Out, error)) operation {
	return func(r *http.Request, body []byte) (int, []byte) {
		var in In
		assert.NoError(t, json.Unmarshal(body, &in))
		out, err := call(r.Context(), &in)
		if err != nil {
			return http.StatusInternalServerError, nil
		}
		answer, err := json.Marshal(out)
		assert.NoError(t, err)
		return http.StatusOK, answer
	}
}

// sqsBroker is not moto, which reorders a FIFO group after a lapse and gives it to two polls at once.
func sqsBroker(t *testing.T) broker {
	queue := sqsfake.New(t, setup.Queue)
	operations := map[string]operation{
		"GetQueueUrl":                  overJSON(t, queue.GetQueueUrl),
		"ReceiveMessage":               overJSON(t, queue.ReceiveMessage),
		"DeleteMessageBatch":           overJSON(t, queue.DeleteMessageBatch),
		"ChangeMessageVisibilityBatch": overJSON(t, queue.ChangeMessageVisibilityBatch),
	}
	return broker{
		server: serveAWS(t, "sqs", func(r *http.Request, body []byte) (int, []byte) { return operations[target(r)](r, body) }),
		send: func(_ context.Context, key string, value []byte) error {
			queue.Put(types.SendMessageBatchRequestEntry{MessageGroupId: &key, MessageBody: new(string(value)), MessageDeduplicationId: new(rand.Text())})
			return nil
		},
		unacknowledged: func(context.Context) (int, error) { return len(queue.Messages()), nil },
	}
}

// motoShim passes requests to moto one at a time, which makes its transactions atomic. It gives
// each key a table of its own, because moto copies a whole table for each item of a transaction.
type motoShim struct {
	url  string
	turn sync.Mutex
	// create makes a table like the service's own. A key's is made at its first request.
	create func(table string)
	made   map[string]bool
}

func tableOf(key string) string { return setup.Table + "-" + key }

func (m *motoShim) operate(r *http.Request, body []byte) (int, []byte) {
	m.turn.Lock()
	defer m.turn.Unlock()
	if r.Context().Err() != nil {
		return http.StatusBadGateway, nil // or abandoned requests would keep moto from ever catching up
	}
	if target(r) == "CreateTable" {
		m.create = func(table string) { m.forward(r, body, table) }
	}
	for _, key := range keys {
		partition := base64.StdEncoding.EncodeToString(append([]byte{byte(len(setup.Kind))}, setup.Kind+key...))
		if !bytes.Contains(body, []byte(`"`+partition+`"`)) {
			continue
		}
		if !m.made[key] {
			m.made[key] = true
			m.create(tableOf(key))
		}
		return m.forward(r, body, tableOf(key))
	}
	return m.forward(r, body, setup.Table)
}

// forward outlasts its caller, as a write that has reached a database does.
func (m *motoShim) forward(r *http.Request, body []byte, table string) (int, []byte) {
	request, err := http.NewRequest(http.MethodPost, m.url, bytes.NewReader(bytes.ReplaceAll(body, []byte(setup.Table), []byte(table))))
	if err != nil {
		return http.StatusBadGateway, nil
	}
	request.Header, request.Close = r.Header, true
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return http.StatusBadGateway, nil
	}
	defer response.Body.Close() //nolint:errcheck // it is only read
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return http.StatusBadGateway, nil
	}
	return response.StatusCode, bytes.ReplaceAll(answer, []byte(table), []byte(setup.Table))
}

func dynamoStore(t *testing.T) store {
	moto := servers.Moto(t, servers.Private())
	client := dynamodb.NewFromConfig(moto.Config)
	_, err := client.ListTables(t.Context(), nil) // moto's first answer is too slow for a start-up
	require.NoError(t, err)
	return store{
		server: serveAWS(t, "dynamodb", (&motoShim{url: moto.URL, made: map[string]bool{}}).operate),
		stored: func() (events []check.Event) {
			for _, key := range keys {
				page, err := client.Scan(t.Context(), &dynamodb.ScanInput{TableName: new(tableOf(key))})
				require.NoError(t, err)
				require.Empty(t, page.LastEvaluatedKey)
				bodies := map[string][]byte{}
				for _, item := range page.Items {
					if number, ok := strings.CutPrefix(item["sk"].(*dynamotypes.AttributeValueMemberS).Value, "record#"); ok {
						bodies[number] = item["body"].(*dynamotypes.AttributeValueMemberB).Value
					}
				}
				events = append(events, streamOf(t, key, bodies)...)
			}
			return events
		},
	}
}
