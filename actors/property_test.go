package actors_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/internal/guard"
	"github.com/lull-go/lull/supervisor/policy"
)

// script is a message that says how it is to be handled.
type script struct {
	Key, Number int
	Route       string // "tell", "ask" or "deliver"
	Failures    int    // before it succeeds
	Fault       string // "error", "unavailable" or "panic"
	Takes, Gap  time.Duration
}

// ledger checks that each key has one handler at a time, and notes what succeeded. Its entries
// have no lock, so the race detector checks that too.
type ledger []struct {
	running  bool
	attempts map[int]int
	handled  []int
}

func newLedger(keys int) ledger {
	l := make(ledger, keys)
	for i := range l {
		l[i].attempts = map[int]int{}
	}
	return l
}

func (l ledger) handle(t *testing.T, s script) error {
	key := &l[s.Key]
	if key.running {
		t.Errorf("key %d has two handlers running", s.Key)
	}
	key.running = true
	defer func() { key.running = false }()
	time.Sleep(s.Takes)
	if s.Failures > 0 {
		if key.attempts[s.Number]++; key.attempts[s.Number] <= s.Failures {
			if s.Fault == "panic" {
				panic("boom")
			}
			return map[string]error{"error": errBroken, "unavailable": policy.ErrUnavailable}[s.Fault]
		}
	}
	key.handled = append(key.handled, s.Number)
	return nil
}

func drawScript(t *rapid.T) script {
	times := rapid.SampledFrom([]time.Duration{0, 0, time.Millisecond, 5 * time.Millisecond, 25 * time.Millisecond})
	return script{
		Key:      rapid.IntRange(0, 6).Draw(t, "key"),
		Route:    rapid.SampledFrom([]string{"tell", "deliver", "ask"}).Draw(t, "route"),
		Failures: rapid.SampledFrom([]int{0, 0, 0, 1, 3}).Draw(t, "failures"),
		Fault:    rapid.SampledFrom([]string{"error", "unavailable", "panic"}).Draw(t, "fault"),
		Takes:    times.Draw(t, "takes"),
		Gap:      times.Draw(t, "gap"),
	}
}

func TestEveryMessageIsHandledOnceInOrderOrAccountedFor(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		scripts := rapid.SliceOfN(rapid.Custom(drawScript), 1, 30).Draw(rt, "scripts")
		small := rapid.IntRange(1, 8)
		cfg := actors.Config{
			KeyCapacity: small.Draw(rt, "KeyCapacity"), Capacity: small.Draw(rt, "Capacity"),
			Concurrency: small.Draw(rt, "Concurrency"), MaxResident: small.Draw(rt, "MaxResident"),
			IdleTimeout: 40 * time.Millisecond, AskTimeout: time.Hour,
			Policy: policy.Policy{
				Backoff: policy.Backoff{Min: time.Millisecond, Max: 5 * time.Millisecond},
				Breaker: policy.Breaker{Keys: small.Draw(rt, "Keys"), Probe: time.Millisecond},
			},
		}
		batches := rapid.Bool().Draw(rt, "batches")
		var verdict error
		bubble(t, func(r *rig) { verdict = play(r, cfg, batches, scripts) })
		if verdict != nil {
			// Rapid prints nothing of a failure that depends on the schedule and does not recur.
			t.Logf("%v\nscripts: %+v", verdict, scripts)
			rt.Fatal(verdict)
		}
	})
}

// play sends the scripts, stops the runtime and returns the first broken promise.
func play(r *rig, cfg actors.Config, batches bool, scripts []script) error {
	l := newLedger(7)
	handle := func(_ context.Context, n int) error { return l.handle(r.T, scripts[n]) }
	var k *kind
	if batches {
		// A panic in a batch would undo nothing of the calls before it, and they are offered again.
		k = runInBatches(r, cfg, func(ctx context.Context, n int) (err error) {
			defer guard.Recover(&err)
			return handle(ctx, n)
		})
	} else {
		k = (&hooks{receive: handle}).run(r, cfg)
	}

	parcels, answers := map[int]*parcel{}, map[int]error{}
	for n := range scripts {
		scripts[n].Number = n
		s := scripts[n]
		switch key := strconv.Itoa(s.Key); s.Route {
		case "tell":
			r.tell(k, key, n)
		case "deliver":
			parcels[n] = r.deliver(k, key, &parcel{n: n})
		default:
			answers[n] = asking(background, k, key, n)()
		}
		time.Sleep(s.Gap)
	}
	report, _ := r.root.Stop(background)

	want := make([][]int, len(l))
	givenUp := make([]bool, len(l))
	var handedBack, lost int
	for n, s := range scripts {
		handled := slices.Contains(l[s.Key].handled, n)
		switch {
		case s.Route == "ask" && (handled != (s.Failures == 0) || handled != (answers[n] == nil)):
			return fmt.Errorf("ask %d: handled is %v, and failed is %v", n, handled, answers[n] != nil)
		case handled && givenUp[s.Key]:
			return fmt.Errorf("message %d overtook one that was given up", n)
		case handled:
			want[s.Key] = append(want[s.Key], n)
		case s.Route == "ask":
		case !givenUp[s.Key] && s.Failures == 0:
			return fmt.Errorf("healthy message %d was not handled", n)
		case s.Route == "tell":
			givenUp[s.Key], lost = true, lost+1
		default:
			givenUp[s.Key], handedBack = true, handedBack+1
		}
		if p := parcels[n]; p != nil {
			ending := map[bool]string{true: "open ack", false: "back"}[handled]
			if steps := strings.Join(p.steps.all(), " "); strings.ReplaceAll(steps, "open defer ", "") != ending {
				return fmt.Errorf("parcel %d should end in %q: %s", n, ending, steps)
			}
		}
	}
	for key := range l {
		if !slices.Equal(want[key], l[key].handled) {
			return fmt.Errorf("key %d handled %v, not %v", key, l[key].handled, want[key])
		}
	}
	if report.LastCall || report.HandedBack != handedBack || report.Lost != lost {
		return fmt.Errorf("%d were handed back and %d lost, but the report is:\n%v", handedBack, lost, report)
	}
	return nil
}
