package sqltest

import (
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lull-go/lull/resources/eventstore"
)

// Benchmark times appends of one record, over 1,024 keys. Random request ids cost more than
// ascending ones, as each falls on an index page of its own.
func Benchmark(b *testing.B, create func(testing.TB) Opener) {
	body := []byte(`"` + strings.Repeat("x", 150) + `"`)
	for _, load := range []struct {
		callers int
		ids     string
	}{{1, "random"}, {256, "random"}, {256, "ascending"}} {
		callers := load.callers
		b.Run(fmt.Sprintf("callers=%d/ids=%s", callers, load.ids), func(b *testing.B) {
			store, keys := create(b).Start(b), 1024/callers
			var begun atomic.Int64
			var group sync.WaitGroup
			b.ResetTimer()
			for caller := range callers {
				group.Go(func() {
					for i := 0; begun.Add(1) <= int64(b.N); i++ {
						id := rand.Text()
						if load.ids == "ascending" {
							id = fmt.Sprintf("%010d%.16s", i, id)
						}
						assert.NoError(b, store.Append(b.Context(), eventstore.Append{
							Stream:  eventstore.Stream{Kind: "account", Key: fmt.Sprint(caller*keys + i%keys)},
							Records: []eventstore.Record{{Seq: int64(i/keys + 1), RequestID: id, Body: body}},
						}))
					}
				})
			}
			group.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "records/s")
		})
	}
}
