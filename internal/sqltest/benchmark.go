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

// Benchmark times appends of one record, with a random request id, over 1,024 keys.
func Benchmark(b *testing.B, create func(testing.TB) Opener) {
	body := []byte(`"` + strings.Repeat("x", 150) + `"`)
	for _, callers := range []int{1, 256} {
		b.Run(fmt.Sprint("callers=", callers), func(b *testing.B) {
			store, keys := create(b).Start(b), 1024/callers
			var begun atomic.Int64
			var group sync.WaitGroup
			b.ResetTimer()
			for caller := range callers {
				group.Go(func() {
					for i := 0; begun.Add(1) <= int64(b.N); i++ {
						assert.NoError(b, store.Append(b.Context(), eventstore.Append{
							Stream:  eventstore.Stream{Kind: "account", Key: fmt.Sprint(caller*keys + i%keys)},
							Records: []eventstore.Record{{Seq: int64(i/keys + 1), RequestID: rand.Text(), Body: body}},
						}))
					}
				})
			}
			group.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "records/s")
		})
	}
}
