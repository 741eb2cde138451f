package relay_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/internal/rig"
	"github.com/lull-go/lull/actors/relay"
	"github.com/lull-go/lull/resources/eventstore/memstore"
	"github.com/lull-go/lull/resources/producer"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type topic struct {
	rig.Journal[producer.Message]
	before func(producer.Message) error
}

func (t *topic) Publish(_ context.Context, m producer.Message) error {
	if t.before != nil {
		if err := t.before(m); err != nil {
			return err
		}
	}
	t.Add(m)
	return nil
}

func (t *topic) values(key string) (values string) {
	for _, m := range t.All() {
		if m.Key == key {
			values += string(m.Value)
		}
	}
	return values
}

func (t *topic) relay(p *rig.Process) *relay.Relay {
	r := relay.New(p.Root, "events", p.Store, t, "account")
	p.Start()
	return r
}

// The ids are pinned because consumers have stored them.
func TestAMessageIsAnEventOfANamedKindWithItsIDAndHeaders(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		var out topic
		p := rig.New(t, db)
		others := rig.NewAccounts(p.Root, "other", p.Store)
		r := out.relay(p)
		for _, kind := range []*rig.Accounts{others, p.Accounts} {
			_, err := kind.Ask(t.Context(), "a", []rig.Amount{5, 7}, aggregate.RequestID("request"), aggregate.CausedBy("flow", "cause"))
			require.NoError(t, err)
		}
		require.NoError(t, r.Wait(t.Context()))
		message := func(id, value, version string) producer.Message {
			return producer.Message{Key: "a", Value: []byte(value), ID: id, Headers: []actors.Header{
				{Name: "kind", Value: []byte("account")}, {Name: "event", Value: []byte("Amount")},
				{Name: "version", Value: []byte(version)}, {Name: "time", Value: []byte("2000-01-01T00:00:00Z")},
				{Name: "correlation-id", Value: []byte("flow")}, {Name: "causation-id", Value: []byte("cause")},
			}}
		}
		require.Equal(t, []producer.Message{message("ffa26f0c2a84fd29d6fc30d0592a9d7f", "5", "1"), message("242a3280d172ee982ffe4790ea3da1ba", "7", "2")}, out.All())
	})
}

func TestAFailureToPublishHoldsBackOnlyItsKeyAndARepeatHasTheSameID(t *testing.T) {
	for name, fail := range rig.Failures() {
		t.Run(name, func(t *testing.T) {
			rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
				var mended atomic.Bool
				out := topic{before: func(m producer.Message) error {
					if string(m.Value) == "2" && !mended.Load() {
						return fail()
					}
					return nil
				}}
				p := rig.New(t, db)
				r := out.relay(p)
				p.Add("a", 1, 2, 3)
				p.Add("a", 4)
				p.Add("b", 5)
				time.Sleep(time.Minute)
				require.Regexp(t, "^1+$", out.values("a"))
				require.Equal(t, "5", out.values("b"))
				lag, err := r.Lag(t.Context())
				require.NoError(t, err)
				require.Equal(t, time.Minute, lag)

				p.Crash()
				mended.Store(true)
				require.NoError(t, out.relay(rig.New(t, db)).Wait(t.Context()))
				require.Regexp(t, "^1+234$", out.values("a"))
				var distinct []string
				for _, m := range out.All() {
					distinct = append(distinct, m.ID)
				}
				slices.Sort(distinct)
				require.Len(t, slices.Compact(distinct), 5)
			})
		})
	}
}

func TestACleanStopAmidABacklogRepeatsNothing(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		writer := rig.New(t, db).Start()
		for i := range 400 {
			writer.Add(fmt.Sprint(i%2), 1)
		}
		time.Sleep(time.Minute)
		out := topic{before: func(m producer.Message) error { // the keys drift apart
			time.Sleep(time.Duration(1+m.Key[0]-'0') * 10 * time.Millisecond)
			return nil
		}}
		p := rig.New(t, db)
		p.Link.Latency = 50 * time.Millisecond
		out.relay(p)
		time.Sleep(10 * time.Millisecond)
		p.Stop(time.Second)
		require.Len(t, out.All(), 64, "the first page")
		require.NoError(t, out.relay(rig.New(t, db)).Wait(t.Context()))
		require.Len(t, out.All(), 400)
	})
}

func TestARelayOfNoKindIsRefusedAtStart(t *testing.T) {
	p := rig.New(t, new(memstore.Database))
	relay.New(p.Root, "events", p.Store, new(topic))
	require.ErrorContains(t, p.Root.Start(t.Context()), "at least one kind")
}

func TestARelayOfAMisspeltKindIsRefusedAtStart(t *testing.T) {
	p := rig.New(t, new(memstore.Database))
	relay.New(p.Root, "events", p.Store, new(topic), "account", "accounts")
	require.ErrorContains(t, p.Root.Start(t.Context()), `no kind of aggregate is named "accounts": this runtime has ["account"]`)
}
