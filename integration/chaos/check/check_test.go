package check_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/integration/chaos/check"
)

var (
	a1 = check.Ref{Key: "a", Lane: check.Broker, Seq: 1}
	a2 = check.Ref{Key: "a", Lane: check.Broker, Seq: 2}
	ah = check.Ref{Key: "a", Lane: check.HTTP, Seq: 1}
	b1 = check.Ref{Key: "b", Lane: check.Broker, Seq: 1}
)

// applied returns what a store holds once it has applied these commands, in this order.
func applied(commands ...check.Ref) (events []check.Event) {
	versions := map[string]int64{}
	for _, r := range commands {
		versions[r.Key]++
		events = append(events, check.Event{Effect: check.Effect{Ref: r, Before: versions[r.Key] - 1}, Version: versions[r.Key]})
	}
	return events
}

func TestEachBreachIsFoundAndNothingElse(t *testing.T) {
	sound := applied(ah, a1, b1, a2)
	pick := func(places ...int) (events []check.Event) {
		for _, i := range places {
			events = append(events, sound[i])
		}
		return events
	}
	store := func(commands ...check.Ref) func(*check.History) {
		return func(h *check.History) { h.Stored = applied(commands...) }
	}
	copied := func(c check.Copy) func(*check.History) {
		c.Name = "copy"
		return func(h *check.History) { h.Copies = []check.Copy{c} }
	}
	for name, c := range map[string]struct {
		change func(*check.History)
		want   string
	}{
		"keys interleave":       {store(b1, ah, a1, a2), ""},
		"a gap":                 {store(ah, b1, a2), "store: 1 lost: a/broker/1"},
		"a lost tail":           {store(ah, a1), "store: 2 lost: b/broker/1; a/broker/2"},
		"a repeat":              {store(ah, a1, b1, a2, a1), "store: 1 applied twice: a/broker/1 at version 4"},
		"a swap":                {store(ah, a2, b1, a1), "store: 1 out of order: a/broker/1 at version 3 follows number 2"},
		"an invention":          {func(h *check.History) { h.Sent = h.Sent[:3] }, "store: 1 wrong: a/broker/2 at version 3 was never sent"},
		"a stale state":         {func(h *check.History) { h.Stored[3].Before = 1 }, "store: 1 wrong: a/broker/2 at version 3 follows version 2, and was decided on version 1"},
		"a skipped version":     {func(h *check.History) { h.Stored[3].Version = 4 }, "store: 1 wrong: a/broker/2 at version 4 follows version 2, and was decided on version 2"},
		"a backlog":             {func(h *check.History) { h.Unacknowledged = 7 }, "broker: 1 never acknowledged: it still holds 7 records"},
		"no answer":             {func(h *check.History) { h.Answers = nil }, "answers: 1 never acknowledged: a/http/1"},
		"a false answer":        {store(a1, ah, b1, a2), "answers: 1 wrong: a/http/1 at version 1 is not what was stored"},
		"a faithful copy":       {copied(check.Copy{Events: pick(2, 0, 1, 3)}), ""},
		"a short copy":          {copied(check.Copy{Events: pick(0, 1, 2), MayRepeat: true}), "copy: 1 lost: a/broker/2 at version 3"},
		"a repeat in a copy":    {copied(check.Copy{Events: pick(0, 1, 2, 3, 3)}), "copy: 1 applied twice: a/broker/2 at version 3"},
		"an allowed replay":     {copied(check.Copy{Events: pick(0, 1, 0, 1, 2, 3), MayRepeat: true}), ""},
		"a gap filled too late": {copied(check.Copy{Events: pick(0, 3, 2, 1, 3), MayRepeat: true}), "copy: 1 out of order: a/broker/1 at version 2 follows version 3"},
		"an event never stored": {copied(check.Copy{Events: append(pick(0, 1, 2, 3), applied(a2)...)}), "copy: 1 wrong: a/broker/2 at version 1 is not what was stored"},
		"a repeat with its id":  {copied(check.Copy{Events: pick(0, 1, 2, 3, 3), IDs: []string{"p", "q", "r", "s", "s"}, MayRepeat: true}), ""},
		"a repeat with another": {copied(check.Copy{Events: pick(0, 1, 2, 3, 3), IDs: []string{"p", "q", "r", "s", "t"}, MayRepeat: true}), `copy: 1 applied twice: a/broker/2 at version 3 has the ids "s" and "t"`},
		"a shared id":           {copied(check.Copy{Events: sound, IDs: []string{"p", "q", "r", "r"}}), `copy: 1 wrong: a/broker/2 at version 3 shares the id "r" with b/broker/1 at version 1`},
	} {
		t.Run(name, func(t *testing.T) {
			h := &check.History{Sent: []check.Ref{ah, a1, b1, a2}, Answers: pick(0), Stored: slices.Clone(sound)}
			c.change(h)
			require.Equal(t, c.want, h.Check().String())
		})
	}
}

func TestARedeliveryIsNamedOnce(t *testing.T) {
	require.Empty(t, check.Redeliveries([]check.Ref{a1, ah, b1, a2}))
	require.Equal(t, "handlers: 1 redelivered: a/broker/1", check.Redeliveries([]check.Ref{a1, a2, a1, a1}).String())
}
