package aggregatetest_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/aggregate/aggregatetest"
)

type (
	Seat struct {
		Holder string
		Until  time.Time
	}
	Hold struct{ For string }
	Held struct {
		For   string
		Until time.Time
	}
)

var ErrTaken = errors.New("the seat is taken")

var seats = aggregate.Behavior[Seat, Hold, Held]{
	Decide: func(meta aggregate.Meta, seat Seat, hold Hold) ([]Held, error) {
		if meta.Time.Before(seat.Until) {
			return nil, ErrTaken
		}
		return []Held{{For: hold.For, Until: meta.Time.Add(time.Hour)}}, nil
	},
	Evolve: func(_ Seat, held Held) Seat { return Seat{Holder: held.For, Until: held.Until} },
	Events: []Held{{}},
}

var noon = time.Date(2030, 5, 1, 12, 0, 0, 0, time.UTC)

func TestAHoldExpires(t *testing.T) {
	aggregatetest.New(t, seats).At(noon.Add(-time.Minute)).
		Given(Held{For: "order-1", Until: noon}).
		When(Hold{For: "order-2"}).ThenRejected(ErrTaken).
		Advance(time.Minute).
		When(Hold{For: "order-2"}).Then(Held{For: "order-2", Until: noon.Add(time.Hour)}).
		ThenState(Seat{Holder: "order-2", Until: noon.Add(time.Hour)})
}

// printer stands in for a test's *testing.T.
type printer struct{}

func (printer) Helper()                           {}
func (printer) Fatalf(format string, args ...any) { fmt.Printf(format+"\n", args...) }

func Example() {
	aggregatetest.New(printer{}, seats).At(noon).
		When(Hold{For: "order-1"}).Then(Held{For: "order-1", Until: noon.Add(time.Hour)}).
		When(Hold{For: "order-2"}).Then(Held{For: "order-2", Until: noon.Add(time.Hour)})
	// Output: Then: the command was rejected: the seat is taken
}
