//go:build integration

package ledger_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func deposit(key string, n int64) record {
	return record{key, fmt.Sprintf(`{"type": "deposit", "amount": %d}`, n)}
}

// traffic deposits 1, 2, 3 and so on into each account, so that a history shows any loss, repeat
// or change of order.
type traffic struct {
	queue
	amounts      map[string][]int64
	count, total int64
}

func newTraffic(q queue) *traffic { return &traffic{queue: q, amounts: map[string][]int64{}} }

func (tr *traffic) sendBatches(n int) {
	for range n {
		batch := make([]record, tr.batch)
		for i := range batch {
			// Many accounts keep moto quick: its long poll ignores a group that was busy as it began.
			key := fmt.Sprint("account-", tr.count/3%23)
			next := int64(len(tr.amounts[key]) + 1)
			batch[i], tr.amounts[key] = deposit(key, next), append(tr.amounts[key], next)
			tr.count, tr.total = tr.count+1, tr.total+next
		}
		tr.send(batch)
	}
}

// interrupt signals a new ledger once it is taking records, while more keep coming.
func (tr *traffic) interrupt(l ledger, signal os.Signal) {
	tr.sendBatches(2)
	eventually(l.t, "the ledger takes records", func() bool { return l.get("/totals").Balance > 0 })
	tr.sendBatches(6)
	l.Signal(signal)
	tr.sendBatches(4)
}

// deposited returns each account's amounts, in order, and their sum.
func deposited(events []event) (amounts map[string][]int64, total int64) {
	amounts = map[string][]int64{}
	for _, e := range events {
		amounts[e.Key], total = append(amounts[e.Key], e.Amount), total+e.Amount
	}
	return amounts, total
}

func TestAfterAKillUnderBrokerTrafficTheBalancesAreExact(t *testing.T) {
	t.Parallel()
	onEachBroker(t, func(t *testing.T, q queue) {
		data, tr := t.TempDir(), newTraffic(q)
		first := serve(t, data, q.flags...)
		tr.interrupt(first, os.Kill)
		require.Equal(t, -1, first.Wait())

		second := serve(t, data, q.flags...)
		eventually(t, "every record has taken effect", func() bool { return second.get("/totals").Balance >= tr.total })
		eventually(t, "every record is acknowledged", func() bool { return q.unacknowledged() == 0 })
		for key, amounts := range tr.amounts {
			n := int64(len(amounts))
			assert.Equal(t, reply{Code: http.StatusOK, Balance: n * (n + 1) / 2, Version: n}, second.get("/accounts/"+key), key)
		}
		second.stop()
		amounts, _ := deposited(stored(t, data))
		if q.reordersAfterACrash {
			for _, history := range amounts {
				slices.Sort(history)
			}
		}
		assert.Equal(t, tr.amounts, amounts)
	})
}

// Each ledger has a database of its own here. So no request id can hide a second delivery: it
// would stand in two histories.
func TestSIGTERMsUnderBrokerTrafficLoseNothingRepeatNothingAndKeepOrder(t *testing.T) {
	t.Parallel()
	onEachBroker(t, func(t *testing.T, q queue) {
		tr := newTraffic(q)
		var history []event
		for range 2 {
			data := t.TempDir()
			l := serve(t, data, q.flags...)
			tr.interrupt(l, syscall.SIGTERM)
			l.requireNothingLost()
			history = append(history, stored(t, data)...)
		}

		tr.sendBatches(1)
		_, before := deposited(history)
		data := t.TempDir()
		last := serve(t, data, q.flags...)
		eventually(t, "every record has taken effect", func() bool { return before+last.get("/totals").Balance >= tr.total })
		last.stop()
		amounts, _ := deposited(append(history, stored(t, data)...))
		assert.Equal(t, tr.amounts, amounts)
		assert.Zero(t, q.unacknowledged())
	})
}

func TestABadRecordIsADeadLetterAndAnUnknownOneHoldsBackOnlyItsAccount(t *testing.T) {
	t.Parallel()
	onEachBroker(t, func(t *testing.T, q queue) {
		bad := []record{{"a", `{"type": "dep`}, deposit("a", -5), {"a", `{"type": "deposit", "amount": 1.5}`}}
		q.send(bad)
		q.send([]record{
			{"parked", `{"type": "refund", "amount": 9}`}, deposit("parked", 1),
			{"a", `{"type": "withdraw", "amount": 1}`}, deposit("a", 7), {"a", `{"type": "withdraw", "amount": 2}`},
		})
		data := t.TempDir()
		l := serve(t, data, q.flags...)
		l.Await(`unknown message type`)
		eventually(t, "the good records have taken effect", func() bool { return l.get("/accounts/a").Version == 2 })
		assert.Equal(t, reply{Code: http.StatusOK, Accounts: 1, Balance: 5}, l.get("/totals"))
		l.stop()
		assert.Regexp(t, `unfinished key "account/parked"`, l.Output())
		assert.GreaterOrEqual(t, q.unacknowledged(), int64(2), "the parked records are still with the broker")

		file, err := os.ReadFile(filepath.Join(data, "dead-letters.jsonl"))
		require.NoError(t, err)
		var letters []record
		for line := range strings.Lines(string(file)) {
			var letter struct{ Key, Payload string }
			require.NoError(t, json.Unmarshal([]byte(line), &letter))
			letters = append(letters, record{letter.Key, letter.Payload})
		}
		assert.Equal(t, bad, letters)
	})
}
