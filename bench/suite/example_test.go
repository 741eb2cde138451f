package suite_test

import (
	"fmt"
	"strings"

	"github.com/lull-go/lull/bench/suite"
)

func ExampleWorkloads() {
	for _, w := range suite.Workloads() {
		if strings.HasSuffix(w.Name, "-postgres") {
			fmt.Println(w.Name, w.Engines)
		}
	}
	// Output:
	// store-postgres [lull direct]
	// latency-postgres [lull bare]
}
