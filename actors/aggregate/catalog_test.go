package aggregate_test

import (
	"encoding/json"
	"math"
	"math/big"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor/policy"
)

// journal stores each command as an event, and its state is the list of them.
func journal(events ...any) aggregate.Behavior[[]any, any, any] {
	return aggregate.Behavior[[]any, any, any]{
		Decide: func(_ aggregate.Meta, _ []any, event any) ([]any, error) { return []any{event}, nil },
		Evolve: func(all []any, event any) []any { return append(all, event) },
		Events: events,
	}
}

type renamed struct{ Cents int }

func (renamed) EventName() string { return "moved.v2" }

func TestAStateIsTheSameBeforeAndAfterARestart(t *testing.T) {
	type (
		timed   struct{ At time.Time }
		skipped struct {
			Kept  int
			Cache int `json:"-"`
		}
		empty struct {
			Tags []string `json:",omitempty"`
		}
		text   struct{ S string }
		opaque struct {
			Raw  json.RawMessage
			Big  *big.Int
			Free map[string]any
		}
	)
	for name, event := range map[string]any{
		"monotonic time": timed{time.Now()}, "time zone": timed{time.Unix(1, 0).In(time.FixedZone("here", 3600))},
		"skipped field": skipped{1, 2}, "empty slice": empty{[]string{}}, "pointer": &moved{By: 1},
		"text that looks replaced": text{`\ufffd ` + "\ufffd <\x00>"},
		"its own JSON":             opaque{[]byte(`{ "a": "<" }`), big.NewInt(7), map[string]any{"a": 1.5, "b": "c"}},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, db *database) {
				first := ask(t, start(t, db, journal(event)), event, id("r"))
				require.Equal(t, first, ask(t, start(t, db, journal(event)), event, id("r")))
			})
		})
	}
}

func TestAnEventThatJSONWouldDamageIsRefused(t *testing.T) {
	type (
		boxed   struct{ Value any }
		ratio   struct{ R float64 }
		stamped struct {
			time.Time
			N int
		}
		shadowed struct {
			moved
			By int
		}
	)
	for name, event := range map[string]any{
		"not UTF-8": moved{Note: "caf\xe9"}, "integer in an interface": boxed{int64(1<<53 + 1)}, "struct in an interface": boxed{moved{}},
		"NaN": ratio{math.NaN()}, "embedded time": stamped{N: 1}, "shadowed field": shadowed{moved{By: 1}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, db *database) {
				k := start(t, db, journal(event))
				_, err := k.Ask(ctx, "a", event)
				require.ErrorContains(t, err, "encode event")
				require.ErrorIs(t, err, policy.ErrMalformed)
				require.Empty(t, db.records())
				require.Empty(t, read(t, k))
			})
		})
	}
}

func TestAnUnlistedEventIsNotStored(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		require.ErrorContains(t, errOf(start(t, db, journal(moved{})).Ask(ctx, "a", &moved{})), "not in Behavior.Events")
		require.Empty(t, db.records())
	})
}

func TestOldEventsAreUpcastAndUnknownOnesAreNeverSkipped(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		old := start(t, db, bank())
		ask(t, old, move{By: 2})
		b := journal(renamed{})
		b.Upcasts = []aggregate.Upcaster[any]{aggregate.Upcast("moved", func(m moved) any { return renamed{100 * m.By} })}
		require.Equal(t, []any{renamed{200}, renamed{5}}, ask(t, start(t, db, b), any(renamed{5})).State)

		_, _, historyErr := old.History(ctx, "a", 0, 10)
		for _, err := range []error{errOf(old.Read(ctx, "a")), errOf(old.Ask(ctx, "a", move{})), historyErr} {
			require.ErrorIs(t, err, policy.ErrUnknownType)
			require.ErrorContains(t, err, `"moved.v2"`)
		}
		require.Len(t, db.records(), 2)
	})
}

func store(t *testing.T, db *database, requestID, body string) {
	record := eventstore.Record{Seq: int64(len(db.records()) + 1), RequestID: requestID, Body: []byte(body)}
	require.NoError(t, db.Append(ctx, []eventstore.Append{{Stream: stream, Records: []eventstore.Record{record}}}, make([]error, 1)))
}

func TestTheFirstFormatOpens(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		store(t, db, "1", `{"format":1,"version":1,"time_us":1,"fingerprint":"2473226501744282603","events":[{"name":"moved","data":{"By":5,"Note":"n"}}]}`)
		store(t, db, "2", `{"format":1,"version":1,"time_us":2,"fingerprint":"14480424345168230568","rejection":["insufficient funds: it holds 5","insufficient funds"]}`)
		k := start(t, db, bank())
		require.Equal(t, result{1, []moved{{5, "n"}}, account{5, map[string]int{"n": 1}}}, ask(t, k, move{5, "n"}, id("1")))
		require.ErrorIs(t, errOf(k.Ask(ctx, "a", move{By: -9}, id("2"))), errShort)
	})
}

func TestANewerFormatIsRefusedAndParksItsKey(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		store(t, db, "1", `{"format":2,"version":"one"}`)
		root, b, sink := newRoot(), bank(), make(letters, 1)
		b.Actors.DeadLetters = sink
		k := aggregate.New(root, stream.Kind, db.Open(root), b)
		require.NoError(t, root.Start(ctx))
		require.ErrorIs(t, errOf(k.Read(ctx, "a")), eventstore.ErrFormat)
		fate := deliver(t, k, move{}, actors.Origin{ID: "m", Key: "a"})
		time.Sleep(10 * time.Minute)
		require.Empty(t, sink)
		report, _ := root.Stop(ctx)
		require.Equal(t, actors.HandedBack, <-fate)
		require.Len(t, report.Unfinished, 1)
	})
}

type protobuf struct{}

func (protobuf) Marshal(value any) ([]byte, error) { return proto.Marshal(value.(proto.Message)) }
func (protobuf) Unmarshal(data []byte, into any) error {
	return proto.Unmarshal(data, into.(proto.Message))
}

func TestProtobufCanCarryCommandsEventsAndSnapshots(t *testing.T) {
	type number = *wrapperspb.Int64Value
	b := aggregate.Behavior[number, number, number]{
		Decide: func(_ aggregate.Meta, _, n number) ([]number, error) { return []number{n}, nil },
		Evolve: func(sum, n number) number { return wrapperspb.Int64(sum.GetValue() + n.GetValue()) },
		Events: []number{{}}, Codec: protobuf{}, SnapshotEvery: 3,
	}
	bubble(t, func(t *testing.T, db *database) {
		k, five := start(t, db, b), wrapperspb.Int64(5)
		ask(t, k, wrapperspb.Int64(0)) // which takes no bytes
		ask(t, k, wrapperspb.Int64(2))
		ask(t, k, five, id("r"))
		synctest.Wait()
		db.loaded.Store(0)
		restarted := start(t, db, b)
		require.EqualValues(t, 7, read(t, restarted).GetValue())
		require.EqualValues(t, 1, db.loaded.Load(), "the rest came from the snapshot")
		require.EqualValues(t, 5, ask(t, restarted, five, id("r")).Events[0].GetValue())
		early, err := restarted.ReadAt(ctx, "a", 2)
		require.NoError(t, err)
		require.EqualValues(t, 2, early.State.GetValue())
	})
}
