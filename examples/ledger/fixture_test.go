package main

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/relay"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/sqlstore"
	"github.com/lull-go/lull/resources/producer"
)

// topic keeps the names of the events that are published to it, by key.
type topic struct {
	mu     sync.Mutex
	events map[string][]string
}

func (p *topic) Publish(_ context.Context, m producer.Message) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.events[m.Key] = append(p.events[m.Key], actors.Origin{Headers: m.Headers}.Header(relay.EventHeader))
	return nil
}

// Every later release must open testdata/format1.db, so it is never written again. It holds:
//
//   - ten deposits of 10 into a, with the keys in-1 to in-10, and a snapshot of a
//   - a withdrawal of 50 from b, rejected under the key too-much, and then a deposit of 100
//   - the transfers "done" (5 from a to b) and "astray" (3 from a to nobody), which have ended
//   - the transfer "in-flight" (20 from a to b), which has left a and not reached b
//   - the checkpoints of the saga and of the relay, which has published all of that
func TestADatabaseOfTheFirstFormatOpensWhole(t *testing.T) {
	file, err := os.ReadFile(filepath.Join("testdata", "format1.db"))
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "ledger.db")
	require.NoError(t, os.WriteFile(path, file, 0o600))

	root, published := newRoot(), &topic{events: map[string][]string{}}
	store := sqlstore.OpenSQLite(root, path)
	l := newLedger(root, store, nil)
	events := relay.New(root, relayName, store, published, l.accounts.Name())
	b := startBank(t, root, l)

	assert.Equal(t, `"completed"`, b.ending(t, "in-flight"))
	assert.Equal(t, `"completed"`, b.ending(t, "done"))
	assert.Equal(t, `"refunded","reason":"no such account"`, b.ending(t, "astray"))

	assert.Equal(t, `200 {"balance":30,"version":3}`, b.post("a/deposit", `{"amount": 10}`, "in-3"))
	assert.Regexp(t, `^422 `, b.post("a/deposit", `{"amount": 11}`, "in-3"))
	assert.Equal(t, `409 {"error":"insufficient funds"}`, b.post("b/withdraw", `{"amount": 50}`, "too-much"))
	assert.Regexp(t, `^202 `, b.transfer(`{"from": "a", "to": "b", "amount": 5}`, "done"))

	assert.Equal(t, `200 {"balance":75,"version":16}`, b.get("a"))
	assert.Equal(t, `200 {"balance":125,"version":3}`, b.get("b"))
	assert.Equal(t, `200 {"accounts":2,"balance":200}`, b.totals())

	snapshot, err := store.LoadSnapshot(t.Context(), eventstore.Stream{Kind: "account", Key: "a"})
	require.NoError(t, err)
	assert.Contains(t, string(snapshot.Body), `"version":8`)

	require.NoError(t, events.Wait(t.Context()))
	published.mu.Lock()
	defer published.mu.Unlock()
	assert.Equal(t, map[string][]string{"a": {"Settled"}, "b": {"Received"}}, published.events, "only what follows the checkpoint")
}
