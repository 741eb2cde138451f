package cli_test

import (
	"os"

	"github.com/lull-go/lull/bench/cli"
)

// A program passes its own engines to Main, as examples/dispatcher does.
func ExampleMain() {
	os.Args = []string{"mybench", "--workload", "hot", "--list"}
	cli.Main()
	// Output:
	// hot   1 key, one sender
}
