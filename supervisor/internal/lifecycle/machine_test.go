package lifecycle

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lull-go/lull/shutdown"
)

var (
	errBroken = errors.New("broken")

	phases = []shutdown.Phase{
		shutdown.Created, shutdown.Preparing, shutdown.Starting, shutdown.Running, shutdown.Suspending,
		shutdown.Settling, shutdown.Draining, shutdown.Stopping, shutdown.Flushing, shutdown.Forcing, shutdown.Stopped,
	}
	requests = []Event{
		StartAsked{}, StopAsked{}, Fatal{errBroken}, ForceAsked{}, StartCancelled{errBroken}, StartAsked{errBroken},
	}
)

// world drives a machine on a clock of its own, and checks each action against those before it.
type world struct {
	t       *rapid.T
	cfg     Config
	machine *Machine

	now, began time.Duration
	timers     []alarm // soonest first
	answers    []Event // that the machine is owed

	phase                              shutdown.Phase
	called                             map[Step][]int
	stopping, closed, drained, aborted bool
	result                             *Finish
}

type alarm struct {
	at    time.Duration
	timer Timer
}

func (w *world) send(event Event) {
	w.closed = w.closed || event == Quiet{}
	w.drained = w.drained || event == Drained{}
	for _, action := range w.machine.Handle(event) {
		require.Nil(w.t, w.result, "%#v followed the result", action)
		w.perform(action)
	}
}

func (w *world) perform(action Action) {
	switch a := action.(type) {
	case Enter:
		require.Greater(w.t, slices.Index(phases, a.Phase), slices.Index(phases, w.phase))
		w.phase = a.Phase
	case Call:
		w.check(a)
		w.called[a.Step] = append(w.called[a.Step], a.Component)
		w.answers = append(w.answers, Returned{Call: a})
	case Timer:
		w.timers = append(w.timers, alarm{w.now + a.After, a})
		slices.SortStableFunc(w.timers, func(a, b alarm) int { return int(a.at - b.at) })
	case BeginStop:
		require.False(w.t, w.stopping, "the stop began twice")
		w.stopping, w.began = true, w.now
	case AwaitQuiet:
		require.False(w.t, w.closed, "a closed gate never turns quiet")
		w.answers = append(w.answers, Quiet{})
	case AwaitDrain:
		require.True(w.t, w.closed, "an open gate never drains")
		w.answers = append(w.answers, Drained{})
	case CloseAdmission:
		w.closed = true
	case CloseMailboxes:
		w.closed, w.aborted = true, true
	case Finish:
		w.result = &a
	}
}

func (w *world) check(c Call) {
	t, all, earlier := w.t, len(w.cfg.Components), len(w.called[c.Step])
	require.Equal(t, w.aborted, c.Step == Force, "%v, with mailboxes closed: %v", c, w.aborted)
	require.Equal(t, w.stopping, c.Step != Prepare && c.Step != Start, "%v, stopping: %v", c, w.stopping)
	switch c.Step {
	case Force:
		require.Equal(t, all-1-earlier, c.Component)
	case Stop:
		require.Equal(t, len(w.called[Prepare])-1-earlier, c.Component)
		require.True(t, w.closed)
		rollback := len(w.called[Suspend]) == 0
		require.True(t, w.drained || rollback && c.Component > 0, "%v with leases out", c)
	default:
		require.Equal(t, earlier, c.Component)
	}
	if before, ok := map[Step]Step{Start: Prepare, Suspend: Start, Unlisten: Suspend, Quiesce: Unlisten}[c.Step]; ok {
		require.Len(t, w.called[before], all)
	}
	require.True(t, w.closed || c.Step != Quiesce, "quiesce with admission open")
	for _, owed := range w.answers {
		if r, ok := owed.(Returned); ok && c.Step != Force && c.Step != LastCall {
			require.Contains(t, []Step{Suspend, LastCall}, r.Call.Step, "%v overlaps %v", c, r.Call)
		}
	}
}

func (w *world) answer(err error) {
	if len(w.answers) == 0 {
		return
	}
	i := rapid.IntRange(0, len(w.answers)-1).Draw(w.t, "answer")
	event := w.answers[i]
	w.answers = slices.Delete(w.answers, i, i+1)
	if r, ok := event.(Returned); ok {
		event = Returned{r.Call, err}
	}
	w.send(event)
}

func (w *world) tick() {
	if len(w.timers) > 0 && w.result == nil {
		next := w.timers[0]
		w.now, w.timers = next.at, w.timers[1:]
		w.send(Elapsed{next.timer})
	}
}

// proceed lets things go well for a while.
func (w *world) proceed() {
	for range rapid.IntRange(1, 12).Draw(w.t, "steps") {
		if len(w.answers) == 0 && w.stopping {
			w.tick()
		}
		w.answer(nil)
	}
}

func TestAnySequenceOfEventsKeepsTheOrderAndEndsOnTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cfg := Config{
			Components:   []string{"resources", "a", "b", "c"}[:rapid.IntRange(1, 4).Draw(t, "components")],
			StartTimeout: 30 * time.Second, StopTimeout: 25 * time.Second, ForceTimeout: 2 * time.Second,
			ListenerDelay: rapid.SampledFrom([]time.Duration{0, 5 * time.Second}).Draw(t, "delay"),
		}
		w := &world{t: t, cfg: cfg, machine: New(cfg), phase: shutdown.Created, called: map[Step][]int{}}
		moves := []func(){
			w.proceed, w.proceed, w.proceed, w.tick,
			func() { w.send(rapid.SampledFrom(requests).Draw(t, "request")) },
			func() { w.answer(errBroken) },
		}
		for _, request := range []Event{StartAsked{}, StopAsked{}} {
			if request == (StopAsked{}) || rapid.IntRange(0, 4).Draw(t, "opening") < 4 {
				w.send(request)
			}
			for range 6 {
				if w.result == nil {
					moves[rapid.IntRange(0, len(moves)-1).Draw(t, "move")]()
				}
			}
		}
		for w.result == nil { // whatever is still open hangs
			require.NotEmpty(t, w.timers, "stuck while %s", w.phase)
			w.tick()
		}
		w.checkResult()
		for _, late := range slices.Concat(requests, w.answers) {
			w.send(late)
		}
	})
}

func (w *world) checkResult() {
	t := w.t
	require.LessOrEqual(t, w.now-w.began, w.cfg.StopTimeout+w.cfg.ForceTimeout)
	require.Equal(t, w.result.Outcome == shutdown.Clean, len(w.result.Errs) == 0)
	if w.aborted {
		require.Len(t, w.called[Force], len(w.cfg.Components))
	} else {
		require.Len(t, w.called[Stop], len(w.called[Prepare]))
	}
	for _, owed := range w.answers {
		if r, ok := owed.(Returned); ok {
			require.Contains(t, w.result.Unfinished, shutdown.Unfinished{
				Part: shutdown.Component, Name: w.cfg.Components[r.Call.Component], Reason: string(r.Call.Step) + " had not returned",
			})
		}
	}
}
