package saga_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/internal/rig"
	"github.com/lull-go/lull/actors/saga"
	"github.com/lull-go/lull/resources/eventstore/memstore"
)

// transfer is the input, the event and the state of a saga that moves money.
type transfer struct {
	From, To string
	Amount   rig.Amount
	Stage    string
}

func transfers(p *rig.Process) *saga.Kind[transfer, transfer, transfer] {
	return saga.New(p.Root, "transfer", p.Store, saga.Behavior[transfer, transfer, transfer]{
		Behavior: aggregate.Behavior[transfer, transfer, transfer]{
			Decide: func(_ aggregate.Meta, _, next transfer) ([]transfer, error) { return []transfer{next}, nil },
			Evolve: func(_, next transfer) transfer { return next },
			Events: []transfer{{}},
		},
		React: func(r *saga.Reaction[transfer], e aggregate.Recorded[transfer]) {
			tr := e.Event
			move := func(key string, amount rig.Amount, success, failure word) {
				r.Send(p.Accounts.To(key, []rig.Amount{amount}), func(err error) transfer {
					tr.Stage = string(either(success, failure)(err))
					return tr
				})
			}
			switch tr.Stage {
			case "":
				move(tr.From, -tr.Amount, "debited", "declined")
			case "debited":
				move(tr.To, tr.Amount, "credited", "bounced")
			case "bounced":
				move(tr.From, tr.Amount, "refunded", "stranded")
			}
		},
	})
}

func TestTransfersConserveMoneyThroughForcesCrashesAndStops(t *testing.T) {
	keys := []string{"a", "b", "c"}
	type life struct {
		Transfers []transfer
		Lasts     time.Duration
		Ends      string
	}
	transferring := rapid.Custom(func(t *rapid.T) transfer {
		return transfer{
			From: rapid.SampledFrom(keys).Draw(t, "from"), To: rapid.SampledFrom([]string{"a", "b", "c", ""}).Draw(t, "to"),
			Amount: rig.Amount(rapid.IntRange(1, 12).Draw(t, "amount")),
		}
	})
	living := rapid.Custom(func(t *rapid.T) life {
		return life{
			rapid.SliceOfN(transferring, 1, 4).Draw(t, "transfers"), time.Duration(rapid.IntRange(0, 150).Draw(t, "ms")) * time.Millisecond,
			rapid.SampledFrom([]string{"force", "crash", "stop"}).Draw(t, "end"),
		}
	})
	for seed := range 10 {
		lives := rapid.SliceOfN(living, 1, 4).Example(seed)
		rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
			last := rig.New(t, db)
			ledger, opener, sent := transfers(last), rig.New(t, db).Start(), 0
			want := map[string]rig.Amount{}
			for _, key := range keys {
				want[key] = 10
				opener.Add(key, 10)
			}
			for _, l := range lives {
				p := rig.New(t, db)
				p.Link.Latency = 10 * time.Millisecond
				kind := transfers(p)
				p.Start()
				for _, tr := range l.Transfers {
					_, err := kind.Ask(t.Context(), fmt.Sprint(sent), tr)
					require.NoError(t, err)
					sent++
				}
				switch time.Sleep(l.Lasts); l.Ends {
				case "force":
					_, _ = p.Root.Force()
				case "crash":
					p.Crash()
					time.Sleep(5 * time.Second)
				default:
					p.Stop(2 * time.Second)
				}
			}
			last.Start()
			time.Sleep(6 * time.Second)
			for i := range sent {
				result, err := ledger.Read(t.Context(), fmt.Sprint(i))
				require.NoError(t, err)
				tr := result.State
				require.Contains(t, []string{"declined", "credited", "refunded"}, tr.Stage, lives)
				if tr.Stage == "credited" {
					want[tr.From] -= tr.Amount
					want[tr.To] += tr.Amount
				}
			}
			for _, key := range keys {
				require.Equal(t, want[key], last.Balance(key), lives)
			}
		})
	}
}
