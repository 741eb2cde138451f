//go:build integration

package orders_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lull-go/lull/actors/relay"
	"github.com/lull-go/lull/integration/internal/process"
	"github.com/lull-go/lull/integration/internal/servers"
	"github.com/lull-go/lull/integration/internal/servers/kafkaserver"
	"github.com/lull-go/lull/resources/producer"
)

func TestMain(m *testing.M) { process.Main(m) }

const token = "secret"

// bank is a payment gateway that treats an order as its id says. It takes the money for a "good"
// one at the first request, but gives no answer until it is opened.
type bank struct {
	open chan struct{}

	mu   sync.Mutex
	keys map[string]map[string]bool // the idempotency keys seen, by path and order
}

func (b *bank) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body struct{ Order string }
	data, _ := io.ReadAll(r.Body)
	if json.Unmarshal(data, &body) != nil || r.Header.Get("Authorization") != "Bearer "+token {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	b.mu.Lock()
	call := r.URL.Path + " " + body.Order
	if b.keys[call] == nil {
		b.keys[call] = map[string]bool{}
	}
	b.keys[call][r.Header.Get("Idempotency-Key")] = true
	b.mu.Unlock()
	switch {
	case r.URL.Path == "/refunds":
	case strings.HasPrefix(body.Order, "good"):
		select {
		case <-b.open:
		case <-r.Context().Done():
		}
	case strings.HasPrefix(body.Order, "poor"):
		w.WriteHeader(http.StatusPaymentRequired)
	default:
		w.WriteHeader(http.StatusAccepted)
	}
}

// transfers returns how many distinct requests there have been for each order, at a path.
func (b *bank) transfers(path string) map[string]int {
	b.mu.Lock()
	defer b.mu.Unlock()
	counts := map[string]int{}
	for call, keys := range b.keys {
		if order, ok := strings.CutPrefix(call, path+" "); ok {
			counts[order] = len(keys)
		}
	}
	return counts
}

type pod struct {
	*process.Process
	url string
}

func (p pod) call(t require.TestingT, method, path, body string) []byte {
	request, err := http.NewRequest(method, p.url+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	require.NoError(t, err)
	answer, _ := io.ReadAll(response.Body)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusOK, response.StatusCode, "%s %s: %s", method, path, answer)
	return answer
}

// statuses returns what the read model says of each order.
func (p pod) statuses(t require.TestingT) map[string]string {
	var page []struct{ ID, Status string }
	require.NoError(t, json.Unmarshal(p.call(t, http.MethodGet, "/customers/c-1/orders", ""), &page))
	all := map[string]string{}
	for _, order := range page {
		all[order.ID] = order.Status
	}
	return all
}

func TestThreePodsSettleEveryOrderOnceThoughOneIsKilledInMidCharge(t *testing.T) {
	executable := process.Build(t, "examples/orders")
	database, cluster := servers.Postgres(t, servers.Private()).URL, kafkaserver.Kafka(t)
	commands, events := cluster.Topic(6), cluster.Topic(3)
	kafka, err := kgo.NewClient(kgo.SeedBrokers(cluster.Brokers...), kgo.DefaultProduceTopic(commands), kgo.ConsumeTopics(events))
	require.NoError(t, err)
	defer kafka.Close()
	gateway := &bank{open: make(chan struct{}), keys: map[string]map[string]bool{}}
	outside := httptest.NewServer(gateway)
	t.Cleanup(outside.Close)

	start := func(args ...string) pod {
		p := process.Start(t, executable, append(args, "--listen", "127.0.0.1:0", "--database", database, "--gateway", outside.URL,
			"--gateway-token", token, "--kafka", strings.Join(cluster.Brokers, ","), "--commands-topic", commands, "--events-topic", events)...)
		return pod{p, p.Await(`listening on (\S+)\n`)}
	}
	eventually := func(check func(*assert.CollectT)) {
		t.Helper()
		require.EventuallyWithT(t, check, 2*time.Minute, 100*time.Millisecond)
	}
	produce := func(key, value string) {
		require.NoError(t, kafka.ProduceSync(t.Context(), kgo.KeyStringRecord(key, value)).FirstErr())
	}
	const order = `{"type":"place","customer":"c-1","amount":5}`

	// The first pod is alone until it is charging, so it is the one that runs the saga.
	pods := []pod{start()}
	want := map[string]string{"good-first": "paid"}
	pods[0].call(t, http.MethodPut, "/orders/good-first", order)
	eventually(func(t *assert.CollectT) { assert.Contains(t, gateway.transfers("/charges"), "good-first") })
	pods = append(pods, start(), start())

	for i := range 12 {
		for prefix, status := range map[string]string{"good": "paid", "poor": "declined", "slow": "cancelled"} {
			id := fmt.Sprint(prefix, "-", i)
			if want[id] = status; i%2 == 0 {
				produce(id, order)
			} else {
				pods[i%3].call(t, http.MethodPut, "/orders/"+id, order)
			}
		}
		produce(fmt.Sprint("slow-", i), `{"type":"cancel"}`)
	}
	produce("broken", "not JSON")
	pods[0].Signal(os.Kill)
	pods[0].Wait()
	close(gateway.open)
	eventually(func(t *assert.CollectT) { assert.Equal(t, want, pods[1].statuses(t)) })

	// Money lands for an order that has expired, and for one that was cancelled. Every pod is told.
	pods[0] = start("--expiry", "1s")
	pods[0].call(t, http.MethodPut, "/orders/late", order)
	want["late"] = "expired"
	eventually(func(t *assert.CollectT) { assert.Equal(t, want, pods[2].statuses(t)) })
	for _, p := range pods {
		p.call(t, http.MethodPost, "/payments/late/paid", "")
		p.call(t, http.MethodPost, "/payments/slow-0/paid", "")
	}
	eventually(func(t *assert.CollectT) { assert.Len(t, gateway.transfers("/refunds"), 2) })

	db, err := sql.Open("pgx", database)
	require.NoError(t, err)
	defer db.Close() //nolint:errcheck // it has only read
	eventually(func(t *assert.CollectT) {
		var letters string
		assert.NoError(t, db.QueryRow(`SELECT string_agg(DISTINCT encode(key, 'escape'), ' ') FROM lull_dead_letters`).Scan(&letters))
		assert.Equal(t, "broken", letters)
	})

	// The relay may repeat an event after the crash, under the same id.
	published, seen, stories := map[string][]string{}, map[string]bool{}, map[string][]string{}
	for id, status := range want {
		stories[id] = []string{"Placed ", "Closed " + status}
	}
	eventually(func(t *assert.CollectT) {
		for _, r := range kafka.PollFetches(nil).Records() { //nolint:staticcheck // nil asks for what has arrived
			header := func(name string) string {
				return string(r.Headers[slices.IndexFunc(r.Headers, func(h kgo.RecordHeader) bool { return h.Key == name })].Value)
			}
			var event struct{ Status string }
			if id := header(producer.IDHeader); assert.NoError(t, json.Unmarshal(r.Value, &event)) && !seen[id] {
				seen[id], published[string(r.Key)] = true, append(published[string(r.Key)], header(relay.EventHeader)+" "+event.Status)
			}
		}
		assert.Equal(t, stories, published)
	})

	require.Equal(t, want, pods[0].statuses(t))
	for _, p := range pods {
		p.Signal(syscall.SIGTERM)
	}
	for _, p := range pods {
		require.Zero(t, p.Wait())
	}
	require.Equal(t, map[string]int{"late": 1, "slow-0": 1}, gateway.transfers("/refunds"))
	charges := gateway.transfers("/charges")
	require.LessOrEqual(t, charges["late"], 1) // it may have expired first
	for id := range want {
		require.True(t, id == "late" || charges[id] == 1, "%s was charged %d times", id, charges[id])
	}
}
