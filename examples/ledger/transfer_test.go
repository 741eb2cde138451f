package main

import (
	"fmt"
	"math"
	"math/big"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lull-go/lull/actors/aggregate"
)

func (b bank) transfer(body, key string) string {
	return b.ask(http.MethodPost, "/transfers", body, key)
}
func (b bank) totals() string { return b.ask(http.MethodGet, "/totals", "", "") }

// ending waits for a transfer to end, and returns its status and reason.
func (b bank) ending(t *testing.T, id string) (ending string) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		_, ending, _ = strings.Cut(b.ask(http.MethodGet, "/transfers/"+id, "", ""), `"status":`)
		assert.Regexp(t, `^"(completed|declined|refunded)"`, ending)
	}, time.Minute, time.Millisecond)
	return strings.TrimSuffix(ending, "}")
}

func TestATransferMovesMoneyOnceHoweverOftenItIsAskedFor(t *testing.T) {
	b := newBank(t)
	assert.Equal(t, `200 {"accounts":0,"balance":0}`, b.totals())
	b.post("a/deposit", `{"amount": 9}`, "")
	b.post("b/deposit", `{"amount": 1}`, "")
	for range 2 {
		assert.Equal(t, `202 {"id":"t","from":"a","to":"b","amount":5,"status":"requested"}`,
			b.transfer(`{"from": "a", "to": "b", "amount": 5, "status": "debited"}`, "t"))
		assert.Equal(t, `"completed"`, b.ending(t, "t"))
	}
	assert.Regexp(t, `^422 `, b.transfer(`{"from": "a", "to": "b", "amount": 4}`, "t"))
	assert.Equal(t, `200 {"balance":4,"version":3}`, b.get("a"))
	assert.Equal(t, `200 {"balance":6,"version":2}`, b.get("b"))
	assert.Equal(t, `200 {"accounts":2,"balance":10}`, b.totals())

	const keyless = `{"from": "a", "to": "b", "amount": 1}`
	assert.NotEqual(t, b.transfer(keyless, ""), b.transfer(keyless, ""), "each has an id of its own")
}

func TestATransferThatCannotFinishLeavesEveryBalanceAsItWas(t *testing.T) {
	b := newBank(t)
	b.post("a/deposit", `{"amount": 9}`, "")
	b.post("full/deposit", `{"amount": 9223372036854775807}`, "")
	for id, c := range map[string]struct{ order, ending string }{
		"poor":     {`{"from": "a", "to": "full", "amount": 10}`, `"declined","reason":"insufficient funds"`},
		"ghost":    {`{"from": "nobody", "to": "a", "amount": 1}`, `"declined","reason":"insufficient funds"`},
		"astray":   {`{"from": "a", "to": "nobody", "amount": 9}`, `"refunded","reason":"no such account"`},
		"overflow": {`{"from": "a", "to": "full", "amount": 9}`, `"refunded","reason":"the balance would overflow"`},
	} {
		assert.Regexp(t, `^202 `, b.transfer(c.order, id))
		assert.Equal(t, c.ending, b.ending(t, id))
		assert.Regexp(t, `^200 {"balance":9,`, b.get("a"))
		assert.Equal(t, `200 {"accounts":2,"balance":9223372036854775816}`, b.totals())
	}
}

func TestABadTransferIsRefusedAndUsesNoKey(t *testing.T) {
	b := newBank(t)
	for body, cause := range map[string]string{
		`{"from": "a", "to": "a", "amount": 5}`:                       "different accounts",
		`{"to": "b", "amount": 5}`:                                    "from: ",
		`{"from": "a", "to": "", "amount": 5}`:                        "to: ",
		`{"from": 1, "to": "b", "amount": 5}`:                         "such as",
		`{"from": "a", "to": "b"}`:                                    "the amount",
		`{"from": "a", "to": "b", "amount": -5}`:                      "the amount",
		`{"from": "a", "to": "b", "amount": 1.5}`:                     "the amount",
		`{"from": "a"`:                                                "such as",
		fmt.Sprintf(`{"from": "a", "to": "%01025d", "amount": 5}`, 0): "to: .*1025 bytes",
	} {
		assert.Regexp(t, `^400 .*`+cause, b.transfer(body, "t"), body)
	}
	const good = `{"from": "a", "to": "b", "amount": 5}`
	assert.Regexp(t, `^400 .*257 bytes`, b.transfer(good, strings.Repeat("k", 257)))
	assert.Regexp(t, `^400 .*UTF-8`, b.transfer(good, "\xff"))
	assert.Equal(t, `404 {"error":"no such transfer"}`, b.ask(http.MethodGet, "/transfers/t", "", ""))
}

func TestARefundAlwaysFitsWhateverCameInMeanwhile(t *testing.T) {
	amounts := rapid.SampledFrom([]int64{1, 2, math.MaxInt64 / 2, math.MaxInt64 - 1, math.MaxInt64})
	operations := rapid.SampledFrom([]Operation{Deposit, Withdraw, Send, Receive, Settle, Refund})
	sign := map[Operation]int64{Deposit: 1, Receive: 1, Refund: 1, Withdraw: -1, Send: -1}
	rapid.Check(t, func(t *rapid.T) {
		var account Account
		var exact big.Int
		var sent []int64
		for _, operation := range rapid.SliceOfN(operations, 20, 60).Draw(t, "operations") {
			c := Command{operation, amounts.Draw(t, "amount")}
			ends := operation == Settle || operation == Refund
			if ends && len(sent) == 0 {
				continue
			} else if ends {
				c.Amount, sent = sent[0], sent[1:]
			}
			events, err := decide(aggregate.Meta{Version: 1}, account, c)
			if err != nil {
				require.False(t, ends, "%v was rejected: %v", c, err)
				continue
			}
			if operation == Send {
				sent = append(sent, c.Amount)
			}
			account = evolve(account, events[0])
			exact.Add(&exact, big.NewInt(sign[operation]*c.Amount))
			require.Equal(t, exact.String(), fmt.Sprint(account.Balance))
			require.GreaterOrEqual(t, account.Balance, int64(0))
		}
	})
}
