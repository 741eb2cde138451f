package check

// Check returns the promises that a history breaks.
func (h *History) Check() (found Findings) {
	if h.Unacknowledged > 0 {
		found.add(Stuck, "broker", "it still holds %d records", h.Unacknowledged)
	}
	h.checkStore(&found)
	stored := setOf(h.Stored)
	h.checkAnswers(&found, stored)
	for _, c := range h.Copies {
		h.checkCopy(&found, stored, c)
		c.checkIDs(&found)
	}
	return found
}

// Redeliveries returns the commands that reached a handler more than once.
func Redeliveries(delivered []Ref) (found Findings) {
	times := map[Ref]int{}
	for _, r := range delivered {
		if times[r]++; times[r] == 2 {
			found.add(Redelivered, "handlers", "%s", r)
		}
	}
	return found
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

func (h *History) checkStore(found *Findings) {
	const where = "store"
	sent, applied := setOf(h.Sent), map[Ref]bool{}
	versions, highest := map[string]int64{}, map[Ref]int{}
	for _, e := range h.Stored {
		lane := Ref{Key: e.Key, Lane: e.Lane}
		switch {
		case !sent[e.Ref]:
			found.add(Wrong, where, "%s was never sent", e)
		case applied[e.Ref]:
			found.add(Twice, where, "%s", e)
		case e.Seq < highest[lane]:
			found.add(OutOfOrder, where, "%s follows number %d", e, highest[lane])
		}
		applied[e.Ref], highest[lane] = true, max(highest[lane], e.Seq)
		if last := versions[e.Key]; e.Version != last+1 || e.Before != last {
			found.add(Wrong, where, "%s follows version %d, and was decided on version %d", e, last, e.Before)
		}
		versions[e.Key] = e.Version
	}
	for _, r := range h.Sent {
		if !applied[r] {
			found.add(Lost, where, "%s", r)
		}
	}
}

func (h *History) checkAnswers(found *Findings, stored map[Event]bool) {
	const where = "answers"
	answered := map[Ref]bool{}
	for _, e := range h.Answers {
		if answered[e.Ref] = true; !stored[e] {
			found.add(Wrong, where, "%s is not what was stored", e)
		}
	}
	for _, r := range h.Sent {
		if r.Lane == HTTP && !answered[r] {
			found.add(Stuck, where, "%s", r)
		}
	}
}

func (h *History) checkCopy(found *Findings, stored map[Event]bool, c Copy) {
	seen, highest := map[Event]bool{}, map[string]int64{}
	for _, e := range c.Events {
		switch {
		case !stored[e]:
			found.add(Wrong, c.Name, "%s is not what was stored", e)
		case seen[e] && !c.MayRepeat:
			found.add(Twice, c.Name, "%s", e)
		case !seen[e] && e.Version < highest[e.Key]:
			found.add(OutOfOrder, c.Name, "%s follows version %d", e, highest[e.Key])
		}
		seen[e], highest[e.Key] = true, max(highest[e.Key], e.Version)
	}
	for _, e := range h.Stored {
		if !seen[e] {
			found.add(Lost, c.Name, "%s", e)
		}
	}
}

// checkIDs makes sure that a consumer which drops repeated ids sees every event once.
func (c Copy) checkIDs(found *Findings) {
	idOf, eventOf := map[Event]string{}, map[string]Event{}
	for i, id := range c.IDs {
		e := c.Events[i]
		if first, ok := idOf[e]; ok && first != id {
			found.add(Twice, c.Name, "%s has the ids %q and %q", e, first, id)
		}
		if other, ok := eventOf[id]; ok && other != e {
			found.add(Wrong, c.Name, "%s shares the id %q with %s", e, id, other)
		}
		idOf[e], eventOf[id] = id, e
	}
}
