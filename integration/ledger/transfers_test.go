//go:build integration

package ledger_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lull-go/lull/integration/internal/servers/kafkaserver"
)

const (
	holders = 6 // accounts that are open; transfers also go to one more, which is not
	opening = 100
)

// trail holds the accounts' events that each ending of a transfer must have caused.
var trail = map[string][]string{
	"completed": {"Sent", "Received", "Settled"},
	"refunded":  {"Sent", "Refunded"},
	"declined":  nil,
}

func ended(status string) bool { _, found := trail[status]; return found }

func holder(n int) string { return fmt.Sprint("holder-", n) }

type transfer struct {
	id, from, to string
	amount       int64
}

// nthTransfer is the same every time. The first three end in each of the three ways.
func nthTransfer(n int64) transfer {
	random := rand.New(rand.NewPCG(uint64(n), 1))
	from := random.IntN(holders)
	to := (from + 1 + random.IntN(holders)) % (holders + 1)
	tr := transfer{fmt.Sprint("transfer-", n), holder(from), holder(to), 1 + random.Int64N(opening/2)}
	if n < 3 {
		tr.from, tr.to, tr.amount = holder(0), holder([]int{1, holders, 1}[n]), []int64{1, 1, holders*opening + 1}[n]
	}
	return tr
}

func (tr transfer) request() (path, body, key string) {
	return "/transfers", fmt.Sprintf(`{"from": %q, "to": %q, "amount": %d}`, tr.from, tr.to, tr.amount), tr.id
}

// transfers is a series of transfers among accounts that it has opened.
type transfers struct {
	begun    atomic.Int64
	accepted sync.Map // has the ids
}

func openAccounts(l ledger) *transfers {
	for n := range holders {
		require.Equal(l.t, http.StatusOK, l.ask("/accounts/"+holder(n)+"/deposit", amount(opening), "opening").Code)
	}
	ts := new(transfers)
	for range 3 {
		ts.finishOne(l)
	}
	return ts
}

// finishOne sees one more transfer to its end, and so waits until the ledger runs the saga.
func (ts *transfers) finishOne(l ledger) {
	tr := nthTransfer(ts.begun.Add(1) - 1)
	require.Equal(l.t, http.StatusAccepted, l.ask(tr.request()).Code)
	ts.accepted.Store(tr.id, true)
	l.awaitEnding(tr)
}

func (l ledger) awaitEnding(tr transfer) (status string) {
	eventually(l.t, tr.id+" has ended", func() bool {
		status = l.get("/transfers/" + tr.id).Status
		return ended(status)
	})
	return status
}

// interrupt sends transfers until the ledger has gone, and returns when it was signalled.
func (ts *transfers) interrupt(l ledger, after int64, signal os.Signal) (signalled time.Time) {
	var answered atomic.Int64
	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() {
			for range plenty / 8 {
				tr := nthTransfer(ts.begun.Add(1) - 1)
				r, err := l.try(tr.request())
				if err != nil || r.Code == http.StatusServiceUnavailable || !assert.Equal(l.t, http.StatusAccepted, r.Code) {
					return
				}
				ts.accepted.Store(tr.id, true)
				if answered.Add(1) == after {
					signalled = time.Now()
					l.Signal(signal)
				}
			}
		})
	}
	clients.Wait()
	require.NotZero(l.t, signalled)
	return signalled
}

// settle repeats the transfers that got no answer, and waits for all to end. Each balance must then
// be what the completed ones make it. It returns the number of events of all accounts.
func (ts *transfers) settle(l ledger) (events int64) {
	for n := range ts.begun.Load() {
		tr := nthTransfer(n)
		if _, accepted := ts.accepted.Load(tr.id); !accepted {
			require.Equal(l.t, http.StatusAccepted, l.ask(tr.request()).Code)
		}
	}
	moved := map[string]int64{}
	for n := range ts.begun.Load() {
		tr := nthTransfer(n)
		status := l.awaitEnding(tr)
		if status == "completed" {
			moved[tr.from] -= tr.amount
			moved[tr.to] += tr.amount
		}
		if n < 3 {
			assert.Equal(l.t, []string{"completed", "refunded", "declined"}[n], status)
		}
	}
	for n := range holders {
		account := l.get("/accounts/" + holder(n))
		assert.Equal(l.t, opening+moved[holder(n)], account.Balance, holder(n))
		events += account.Version
	}
	assert.Equal(l.t, reply{Code: http.StatusOK, Accounts: holders, Balance: holders * opening}, l.get("/totals"))
	return events
}

// audit checks in the log that every transfer has ended, with each of its steps taken once, and
// that at each of the moments some transfer was in flight.
func (ts *transfers) audit(t *testing.T, log []event, moments ...time.Time) {
	stages, caused := map[string][]event{}, map[string][]string{}
	for _, e := range log {
		if e.Kind == "transfer" {
			stages[e.Key] = append(stages[e.Key], e)
		} else {
			caused[e.Correlation] = append(caused[e.Correlation], e.Name)
		}
	}
	for id := range ts.accepted.Range {
		require.NotEmpty(t, stages[id.(string)], "%s was accepted", id)
	}
	for id, events := range stages {
		first, last := events[0], events[len(events)-1]
		require.True(t, ended(last.Status), "%s is %s", id, last.Status)
		assert.Equal(t, trail[last.Status], caused[id], id)
		moments = slices.DeleteFunc(moments, func(m time.Time) bool { return first.time.Before(m) && last.time.After(m) })
	}
	assert.Empty(t, moments, "no transfer was in flight then")
}

func TestASIGTERMFinishesTheTransfersInFlight(t *testing.T) {
	data := t.TempDir()
	first := serve(t, data)
	ts := openAccounts(first)
	signalled := ts.interrupt(first, 60, syscall.SIGTERM)
	first.requireCleanExit()
	ts.audit(t, stored(t, data), signalled)

	second := serve(t, data)
	ts.settle(second)
	second.stop()
}

func TestKillsWithTransfersInFlightKeepEveryCoinAndPublishEveryEventInOrder(t *testing.T) {
	t.Parallel()
	cluster, data := kafkaserver.Kafka(t), t.TempDir()
	topic := cluster.Topic(3)
	flags := []string{"--kafka", strings.Join(cluster.Brokers, ","), "--publish", topic}
	l := serve(t, data, flags...)
	ts := openAccounts(l)
	var kills []time.Time
	for range 3 {
		ts.finishOne(l)
		kills = append(kills, ts.interrupt(l, 80, os.Kill))
		require.Equal(t, -1, l.Wait())
		l = serve(t, data, flags...)
	}
	published := readEvents(t, kafkaClient(t, cluster, kgo.ConsumeTopics(topic)), ts.settle(l))
	l.stop()

	log, want := stored(t, data), map[string][]string{}
	ts.audit(t, log, kills...)
	for _, e := range log {
		if e.Kind == "account" {
			want[e.Key] = append(want[e.Key], fmt.Sprintf(`%s {"amount":%d}`, e.Name, e.Amount))
		}
	}
	assert.Equal(t, want, published)
}

// readEvents reads a topic until it has seen so many events, and returns them by key. An event may
// come again after a crash, but never before those that precede it.
func readEvents(t *testing.T, consumer *kgo.Client, count int64) map[string][]string {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	events := map[string][]string{}
	for count > 0 {
		fetches := consumer.PollFetches(ctx)
		require.NoError(t, fetches.Err(), "%d events are missing", count)
		for r := range fetches.RecordsAll() {
			headers := map[string]string{}
			for _, h := range r.Headers {
				headers[h.Key] = string(h.Value)
			}
			key, text := string(r.Key), headers["event"]+" "+string(r.Value)
			version, err := strconv.Atoi(headers["version"])
			require.NoError(t, err)
			if version == len(events[key])+1 {
				events[key], count = append(events[key], text), count-1
			}
			require.LessOrEqual(t, version, len(events[key]), "an event of %s came early", key)
			require.Equal(t, events[key][version-1], text)
		}
	}
	return events
}
