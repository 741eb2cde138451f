package bench

import (
	"math/rand/v2"
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Latencies is an HDR histogram that many goroutines can record into. It holds times of up to a day,
// to within 1%.
type Latencies struct {
	stripes [16]struct {
		sync.Mutex
		*hdrhistogram.Histogram
		_ [48]byte // fills the cache line
	}
}

const longestLatency = 24 * time.Hour

func newHistogram() *hdrhistogram.Histogram { return hdrhistogram.New(1, int64(longestLatency), 2) }

// NewLatencies returns an empty histogram.
func NewLatencies() *Latencies {
	l := new(Latencies)
	for i := range l.stripes {
		l.stripes[i].Histogram = newHistogram()
	}
	return l
}

// Record adds one time.
func (l *Latencies) Record(d time.Duration) {
	s := &l.stripes[rand.N(len(l.stripes))]
	s.Lock()
	_ = s.RecordValue(int64(min(max(d, 0), longestLatency))) // it fails only out of range
	s.Unlock()
}

// Drain adds the percentiles to figures, and forgets what was recorded.
func (l *Latencies) Drain(figures Figures) {
	all := newHistogram()
	for i := range l.stripes {
		s := &l.stripes[i]
		s.Lock()
		all.Merge(s.Histogram)
		s.Reset()
		s.Unlock()
	}
	for metric, percentile := range map[Metric]float64{P50: 50, P90: 90, P99: 99, P999: 99.9, Slowest: 100} {
		figures[metric] = float64(all.ValueAtQuantile(percentile))
	}
}
