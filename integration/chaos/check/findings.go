package check

import (
	"fmt"
	"strings"
)

// Breach is a way of breaking a promise.
type Breach string

// The breaches.
const (
	Lost        Breach = "lost"
	Twice       Breach = "applied twice"
	OutOfOrder  Breach = "out of order"
	Wrong       Breach = "wrong"
	Stuck       Breach = "never acknowledged"
	Redelivered Breach = "redelivered"
)

// Finding is every case of one breach in one place.
type Finding struct {
	Breach Breach
	Where  string
	Cases  []string
}

// Findings is empty if every promise was kept.
type Findings []Finding

func (fs *Findings) add(breach Breach, where, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	for i, f := range *fs {
		if f.Breach == breach && f.Where == where {
			(*fs)[i].Cases = append((*fs)[i].Cases, text)
			return
		}
	}
	*fs = append(*fs, Finding{breach, where, []string{text}})
}

// String gives a line to each finding, with its first few cases.
func (fs Findings) String() string {
	const shown = 3
	var lines []string
	for _, f := range fs {
		lines = append(lines, fmt.Sprintf("%s: %d %s: %s", f.Where, len(f.Cases), f.Breach, strings.Join(f.Cases[:min(len(f.Cases), shown)], "; ")))
	}
	return strings.Join(lines, "\n")
}
