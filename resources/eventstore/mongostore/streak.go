package mongostore

import (
	"time"

	"github.com/lull-go/lull/resources/eventstore"
)

const (
	// surveyLife bounds how long a writer goes without a look at the tickets and the log's end.
	surveyLife    = 100 * time.Millisecond
	streakStreams = 1 << 14
)

// streak is what a writer has stored since anyone else last wrote. While it lasts, a batch needs no
// survey: the unique indexes refuse every wrong guess but a gap, and the streak rules that out.
// Only Append uses it, one batch at a time.
type streak struct {
	end       int64                       // the last place that it filled
	seqs      map[eventstore.Stream]int64 // the last numbers that it stored
	confirmed time.Time                   // when a survey last found the log as the streak left it
}

// guess returns the view that a survey would, unless the candidates conflict.
func (s *streak) guess(candidates []candidate) (_ view, ok bool) {
	if time.Since(s.confirmed) > surveyLife {
		return view{}, false
	}
	seen := view{stored: make(map[string]bool, len(candidates)), end: s.end}
	for _, c := range candidates {
		if c.follows == nil {
			continue
		}
		if s.seqs[c.stream()] != c.Records[0].Seq-1 {
			return view{}, false
		}
		seen.stored[string(c.follows)] = true
	}
	return seen, true
}

// check ends the streak unless a survey bears it out.
func (s *streak) check(seen view) {
	if seen.end == s.end && !seen.queue {
		s.confirmed = time.Now()
	} else {
		*s = streak{}
	}
}

func (s *streak) extend(stored []candidate) {
	if s.seqs == nil || len(s.seqs) > streakStreams {
		s.seqs = map[eventstore.Stream]int64{}
	}
	for _, c := range stored {
		s.end, s.seqs[c.stream()] = c.Last, c.Records[len(c.Records)-1].Seq
	}
}
