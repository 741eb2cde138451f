//go:build integration

package faults_test

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var full = flag.Bool("full", false, "run the overloads and the soak at their full lengths")

// sized returns a figure of the short run, or of the full one.
func sized[T any](short, long T) T {
	if *full {
		return long
	}
	return short
}

// pace calls send with the numbers from up to to, in ranges, at so many a second. After a stall it
// catches up.
func pace(from, to, rate int, send func(from, to int)) {
	first, began, tick := from, time.Now(), time.Tick(20*time.Millisecond)
	for from < to {
		<-tick
		due := min(first+int(time.Since(began).Seconds()*float64(rate)), to)
		send(from, due)
		from = due
	}
}

// padded gives commands some weight, so that keeping them shows.
func padded(bytes int) func(n int) string {
	pad := strings.Repeat("x", bytes)
	return func(n int) string { return fmt.Sprintf(`{"N":%d,"Pad":"%s"}`, n, pad) }
}

// awaitRest waits until the service holds little more than it did at base, and returns that.
func (s service) awaitRest(base usage, spareKiB int) (now usage) {
	s.t.Helper()
	s.eventually("the goroutines have ended", func() bool {
		s.client.CloseIdleConnections()
		now = s.usage()
		return now.Goroutines <= base.Goroutines+8
	})
	assert.LessOrEqual(s.t, now.HeapKiB, base.HeapKiB+spareKiB)
	return now
}

func TestATenfoldOverloadOverHTTPIsShedAndTheServiceRecovers(t *testing.T) {
	const capacity, rate = 50, 10 * 50
	r := newRig(t)
	r.Concurrency, r.Cost, r.MaxResident, r.AskTimeout = 2, 2*time.Second/capacity, 256, sized(400*time.Millisecond, 10*time.Second)
	step := rate * int(r.AskTimeout/time.Millisecond) / 1000 // the most requests that can be waiting
	steps := sized(4, 12)
	s := r.start()
	base := s.usage()

	results := make([]error, steps*step)
	var requests sync.WaitGroup
	began := time.Now()
	for i := range steps {
		pace(i*step, (i+1)*step, rate, func(from, to int) {
			for n := from; n < to; n++ {
				requests.Go(func() { results[n] = s.ask(n) })
			}
		})
		if *full { // a short run on a busy machine keeps no steady rate
			now := s.usage()
			t.Logf("after %d requests: %+v", (i+1)*step, now)
			assert.Less(t, now.Goroutines, base.Goroutines+3*step, "two for each open request")
			assert.Less(t, now.HeapKiB, base.HeapKiB+32*step)
		}
	}
	t.Logf("sent in %v", time.Since(began))
	requests.Wait()
	rest := s.awaitRest(base, 2048+2*step)
	r.eventually("a command succeeds", func() bool { return s.ask(len(results)) == nil })
	s.stop()

	stored, served, unknown, dropped := r.stored(), make([]int, steps), 0, 0
	for n, err := range results {
		times := len(slices.DeleteFunc(slices.Clone(stored[keyOf(n)]), func(m int) bool { return m != n }))
		switch {
		case err == nil:
			served[n/step]++
			require.Equal(t, 1, times, "command %d was acknowledged", n)
		case !errors.Is(err, errRefused): // a stall of the machine can outlast the server's wait for headers
			dropped++
			require.LessOrEqual(t, dropped, step/10, "too many got no answer: %v", err)
			require.LessOrEqual(t, times, 1)
		case strings.Contains(err.Error(), "not handled"):
			require.Zero(t, times, "command %d: %v", n, err)
		default:
			unknown++
			require.LessOrEqual(t, times, 1)
		}
	}
	t.Logf("before %+v, after %+v; of each %d requests, served %v; outcome unknown %d, no answer %d", base, rest, step, served, unknown, dropped)
	assert.Less(t, slices.Max(served[1:]), step/2, "it was no overload")
	if *full {
		late := 0
		for _, n := range served[steps/2:] {
			late += n
		}
		assert.Greater(t, late/(steps/2), step/10/2, "to the end, half of the capacity goes to requests that succeed")
	}
}

func TestATenfoldOverloadFromABrokerWaitsThereAndIsWorkedOff(t *testing.T) {
	const capacity, rate = 500, 10 * 500
	r := newRig(t).withBroker()
	r.Concurrency, r.Cost, r.MaxResident, r.MaxRecords = 10, 10*time.Second/capacity, sized(32, 1000), sized(100, 16_384)
	records, pad := sized(1200, 100_000), sized(4<<10, 1<<10)
	s := r.start()
	base := s.usage()

	most, began := 0, time.Now()
	for quarter := range 4 {
		sent := (quarter + 1) * records / 4
		pace(sent-records/4, sent, rate, func(from, to int) {
			r.publish(from, to, padded(pad))
			held, _ := r.backlog()
			most = max(most, held)
		})
		now := s.usage()
		t.Logf("after %d records: %+v, holding up to %d", sent, now, most)
		assert.Less(t, now.Goroutines, base.Goroutines+50)
		assert.Less(t, now.HeapKiB, base.HeapKiB+2048+3*r.MaxRecords*pad>>10)
	}
	published := time.Since(began)
	assert.LessOrEqual(t, most, r.MaxRecords)
	r.awaitDrained()
	t.Logf("published in %v and worked off in %v; before %+v, after %+v", published, time.Since(began), base, s.awaitRest(base, sized(2048, 8192)))
	assert.Equal(t, records, s.total())
	s.stop()
	assert.Equal(t, histories(records), r.stored())
}

// Each round has new keys. Most commands come from the broker, some over HTTP, and one entry is a
// dead letter. Between rounds the service is at rest, so what it holds can be compared.
func TestASoakWithKeyChurnLeavesMemoryAndGoroutinesFlat(t *testing.T) {
	const keyCycle = 16 * perKey
	r := newRig(t).withBroker()
	r.MaxResident = sized(32, 5000)
	rounds, fromBroker, overHTTP, rate := sized(3, 20), keyCycle*sized(14, 225), keyCycle*sized(1, 10), sized(5000, 500)
	s := r.start()
	base, n := s.usage(), 0
	for round := range rounds {
		pace(n, n+fromBroker, rate, func(from, to int) { r.publish(from, to, padded(1<<10)) })
		r.publish(n, n+1, func(int) string { return malformed(round) })
		pace(n+fromBroker, n+fromBroker+overHTTP, rate, s.askAll)
		n += fromBroker + overHTTP
		r.awaitDrained()
		require.Equal(t, n, s.total())
		if round < rounds/3 { // caches and pools are filling
			base.HeapKiB = s.usage().HeapKiB
			t.Logf("after %d commands: %+v", n, base)
		} else {
			t.Logf("after %d commands: %+v", n, s.awaitRest(base, 1536))
		}
	}
	s.stop()
	assert.Equal(t, histories(n), r.stored())
	assert.Len(t, r.letters(), rounds)
}
