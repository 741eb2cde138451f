package storebench_test

import (
	"fmt"

	"github.com/lull-go/lull/bench/storebench"
)

func Example() {
	for _, w := range storebench.Workloads()[:2] { // bench.Run measures them
		fmt.Printf("%s %v: %s\n", w.Name, w.Engines, w.About)
	}
	// Output:
	// store-memory [lull direct]: 1000 keys, 256 callers, the memory store
	// store-hot [lull direct]: 1 key, 256 callers, a store that takes 1 ms a write
}
