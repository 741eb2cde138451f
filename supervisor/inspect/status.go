package inspect

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/internal/inspectapi"
	"github.com/lull-go/lull/supervisor"
)

func (h *handler) status(r *http.Request) (inspectapi.Status, error) {
	limit, err := limitOf(r)
	if err != nil {
		return inspectapi.Status{}, err
	}
	kinds := actors.Kinds(h.root)
	rates := h.meter.read(kinds)
	status := inspectapi.Status{
		Phase:      h.root.Phase(),
		Access:     h.access(r),
		Components: each(h.root.Components(), plain),
		Kinds:      each(kinds, func(k actors.Controls) inspectapi.Kind { return showKind(k, limit) }),
		Intakes:    each(intake.All(h.root), showIntake),
		Events:     each(h.root.Recent(), showEvent),
	}
	for i, rate := range rates {
		status.Kinds[i].Rate, status.Kinds[i].FailureRate = rate.finished, rate.failures
	}
	return status, nil
}

// each never returns nil, so JSON always has a list.
func each[A, B any](list []A, convert func(A) B) []B {
	converted := make([]B, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

func showKind(k actors.Controls, limit int) inspectapi.Kind {
	s := k.Stats()
	return inspectapi.Kind{
		Name: plain(k.Name()), Resident: s.Resident, Queued: s.Queued, Running: s.Running, Failing: s.Failing, BreakerOpen: s.BreakerOpen,
		Finished: s.Finished, Failures: s.Failures, Restarts: s.Restarts, DeadLetters: s.DeadLetters, HasSink: k.DeadLetters() != nil,
		Stuck: each(k.Stuck(limit), func(s actors.Stuck) inspectapi.Stuck {
			return inspectapi.Stuck{
				Key: showKey(s.Key), State: s.State, Age: time.Since(s.Since), Attempts: s.Attempts,
				Queued: s.Queued, Source: plain(s.Source), Error: errorText(s.Err),
			}
		}),
		Hottest: each(k.Hottest(limit), func(h actors.Hot) inspectapi.Hot {
			return inspectapi.Hot{Key: showKey(h.Key), Rate: h.Rate, Queued: h.Queued}
		}),
	}
}

func showIntake(in *intake.Intake) inspectapi.Intake {
	parts := in.Parts()
	slices.SortFunc(parts, func(a, b intake.Part) int { // by length first, so that orders/2 is ahead of orders/10
		return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	return inspectapi.Intake{Name: plain(in.Name()), Parts: each(parts, func(p intake.Part) inspectapi.Part {
		part := inspectapi.Part{Name: plain(p.Name), Held: p.Held}
		if p.Room.Bytes == 0 {
			part.Room = new(0)
		} else if p.Held+p.Room.Records < math.MaxInt {
			part.Room = &p.Room.Records
		}
		if p.Lag >= 0 {
			part.Lag = &p.Lag
		}
		return part
	})}
}

func showEvent(e supervisor.Event) inspectapi.Event {
	return inspectapi.Event{
		Time: e.Time, What: plain(cmp.Or(string(e.Decision.Directive), string(e.Phase), string(e.Type))),
		Component: plain(e.Component), Key: showKey(e.Key), Attempts: e.Attempts, Error: errorText(e.Err),
	}
}

// meter turns counts into rates. It has no goroutine, and samples only when someone is looking.
type meter struct {
	mu    sync.Mutex
	at    time.Time
	stats []actors.Stats
	rates []rate
}

type rate struct{ finished, failures float64 }

const (
	glance = 250 * time.Millisecond // the shortest time over which a rate is taken
	stale  = 5 * time.Second        // and the longest
)

func (m *meter) read(kinds []actors.Controls) []rate {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.at) > stale || len(m.stats) != len(kinds) {
		m.stats, m.at = each(kinds, actors.Controls.Stats), time.Now()
		time.Sleep(glance)
	}
	if lasted := time.Since(m.at); lasted >= glance {
		before := m.stats
		m.stats, m.at, m.rates = each(kinds, actors.Controls.Stats), time.Now(), nil
		for i, now := range m.stats {
			m.rates = append(m.rates, rate{
				finished: float64(now.Finished-before[i].Finished) / lasted.Seconds(),
				failures: float64(now.Failures-before[i].Failures) / lasted.Seconds(),
			})
		}
	}
	return m.rates
}
