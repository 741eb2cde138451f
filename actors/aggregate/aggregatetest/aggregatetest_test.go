package aggregatetest_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/aggregate/aggregatetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type failures []string

func (*failures) Helper()                             {}
func (f *failures) Fatalf(format string, args ...any) { *f = append(*f, fmt.Sprintf(format, args...)) }

func TestAScenarioSaysWhatIsWrong(t *testing.T) {
	type scenario = *aggregatetest.Scenario[Seat, Hold, Held]
	taken := Held{"a", noon}
	for want, run := range map[string]func(scenario){
		`(?ms)events differ.*^-.*"b".*^\+.*"a"`:   func(s scenario) { s.At(noon).When(Hold{"a"}).Then(Held{"b", noon.Add(time.Hour)}) },
		`events differ`:                           func(s scenario) { s.When(Hold{"a"}).Then() },
		`(?ms)state differs.*^-.*"b".*^\+.*"a"`:   func(s scenario) { s.Given(taken).ThenState(Seat{"b", noon}) },
		`rejected: the seat is taken`:             func(s scenario) { s.Given(taken).When(Hold{}).Then() },
		`succeeded with .*Held\{For:"a"`:          func(s scenario) { s.When(Hold{"a"}).ThenRejected(ErrTaken) },
		`expected version", got "the seat`:        func(s scenario) { s.Given(taken).When(Hold{}).ThenRejected(aggregate.ErrVersion) },
		`Then: call When first`:                   func(s scenario) { s.Then() },
		`ThenRejected: call When first`:           func(s scenario) { s.ThenRejected(ErrTaken) },
		`Given: .*JSON would change it`:           func(s scenario) { s.Given(Held{For: "\xff"}) },
		`When aggregatetest_test.Hold: .*bad key`: func(s scenario) { s.Key("").When(Hold{}) },
	} {
		var got failures
		run(aggregatetest.New(&got, seats))
		require.Len(t, got, 1, want)
		require.Regexp(t, want, got[0])
	}
}

func TestAScenarioFindsFaultsInABehavior(t *testing.T) {
	type counts = map[string]int
	for want, decide := range map[string]func(aggregate.Meta, counts, Hold) ([]Held, error){
		`Behavior.Decide is nil`:                 nil,
		`Decide changed the state`:               func(_ aggregate.Meta, c counts, _ Hold) ([]Held, error) { c["a"]++; return nil, nil },
		`(?s)panic: oops.*aggregatetest_test.go`: func(aggregate.Meta, counts, Hold) ([]Held, error) { panic("oops") },
	} {
		var got failures
		aggregatetest.New(&got, aggregate.Behavior[counts, Hold, Held]{
			Decide: decide, Evolve: func(counts, Held) counts { return counts{} }, Events: seats.Events,
		}).Given(Held{}).When(Hold{})
		require.Len(t, got, 1, want)
		require.Regexp(t, want, got[0])
	}
}

func TestEachKeyHasAHistoryAndDecideSeesTheKey(t *testing.T) {
	b := seats
	b.Decide = func(meta aggregate.Meta, _ Seat, _ Hold) ([]Held, error) {
		return []Held{{For: fmt.Sprint(meta.Key, "@", meta.Version)}}, nil
	}
	aggregatetest.New(t, b).Given(Held{}, Held{}).
		Key("14C").When(Hold{}).Then(Held{For: "14C@0"}).
		Key("key").When(Hold{}).Then(Held{For: "key@2"})
}

func TestOptionsWorkAsInAService(t *testing.T) {
	first := Held{"a", noon.Add(time.Hour)}
	aggregatetest.New(t, seats).At(noon).
		When(Hold{"a"}, aggregate.RequestID("r")).Then(first).
		When(Hold{"a"}, aggregate.RequestID("r")).Then(first).
		When(Hold{"b"}, aggregate.ExpectVersion(0)).ThenRejected(aggregate.ErrVersion)
}

func TestGivenEventsPassThroughTheCodec(t *testing.T) {
	type noted struct {
		Stored int
		Cached int `json:"-"`
	}
	aggregatetest.New(t, aggregate.Behavior[noted, Hold, noted]{
		Decide: func(aggregate.Meta, noted, Hold) ([]noted, error) { return nil, nil },
		Evolve: func(_, n noted) noted { return n }, Events: []noted{{}},
	}).Given(noted{1, 2}).ThenState(noted{Stored: 1})
}
