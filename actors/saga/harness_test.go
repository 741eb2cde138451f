package saga_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/internal/rig"
	"github.com/lull-go/lull/actors/saga"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/memstore"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// word is an input of the saga under test, and the event that it becomes.
type word string

type (
	reaction = saga.Reaction[word]
	// script says what follows from each word.
	script map[word]func(r *reaction, p *process)
)

type process struct {
	*rig.Process
	sagas *saga.Kind[int, word, word]
	t     *testing.T
}

func newProcess(t *testing.T, db *memstore.Database, s script, picks ...func(aggregate.Recorded[rig.Amount]) (string, word)) *process {
	t.Helper()
	p := &process{Process: rig.New(t, db), t: t}
	b := saga.Behavior[int, word, word]{
		Behavior: aggregate.Behavior[int, word, word]{
			Decide: func(_ aggregate.Meta, _ int, w word) ([]word, error) {
				if w == "unwelcome" {
					return nil, errors.New("not now")
				}
				return []word{w}, nil
			},
			Evolve: func(n int, _ word) int { return n + 1 },
			Events: []word{""},
		},
		React: func(r *reaction, e aggregate.Recorded[word]) {
			if react := s[e.Event]; react != nil {
				react(r, p)
			}
		},
	}
	for _, pick := range picks {
		b.Triggers = append(b.Triggers, saga.On(p.Accounts, pick))
	}
	p.sagas = saga.New(p.Root, "story", p.Store, b)
	return p
}

func start(t *testing.T, db *memstore.Database, s script) *process {
	t.Helper()
	p := newProcess(t, db, s)
	p.Start()
	return p
}

func (p *process) say(key string, w word, opts ...aggregate.Option) {
	p.t.Helper()
	_, err := p.sagas.Ask(p.t.Context(), key, w, opts...)
	require.NoError(p.t, err)
}

func (p *process) history(key string) []aggregate.Recorded[word] {
	p.t.Helper()
	events, _, err := p.sagas.History(p.t.Context(), key, 0, 1000)
	require.NoError(p.t, err)
	return events
}

// expect checks a saga's events.
func (p *process) expect(key string, want ...word) {
	p.t.Helper()
	var got []word
	for _, e := range p.history(key) {
		got = append(got, e.Event)
	}
	require.Equal(p.t, want, got)
}

// stuck returns the error of the one key that is stuck.
func (p *process) stuck() error {
	p.t.Helper()
	var stuck []actors.Stuck
	for _, kind := range actors.Kinds(p.Root) {
		stuck = append(stuck, kind.Stuck(2)...)
	}
	require.Len(p.t, stuck, 1)
	return stuck[0].Err
}

// when returns the time from a saga's first event to its last.
func (p *process) when(key string) time.Duration {
	events := p.history(key)
	return events[len(events)-1].Time.Sub(events[0].Time)
}

// stored returns the number of a saga's records, with no process that could add to them.
func stored(t *testing.T, db *memstore.Database, key string) int {
	t.Helper()
	records, err := db.Load(t.Context(), eventstore.Stream{Kind: "story", Key: key}, 0, 1000)
	require.NoError(t, err)
	return len(records)
}

func either(success, failure word) func(error) word {
	return func(err error) word {
		if err != nil {
			return failure
		}
		return success
	}
}

func named(err error) word {
	for _, known := range []error{saga.ErrGaveUp, rig.ErrOverdrawn, actors.ErrBadKey} {
		if errors.Is(err, known) {
			return word(known.Error())
		}
	}
	return "unexpected"
}

func failure(_ string, err error) word { return named(err) }
