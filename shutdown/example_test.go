package shutdown_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

// The first SIGINT or SIGTERM stops the runtime gracefully, and a second forces it.
func ExampleOnSignal() {
	root := supervisor.New(supervisor.Config{})

	ctx, stop := shutdown.OnSignal(context.Background())
	defer stop()
	report, err := root.Run(ctx)
	log.Println(report, err)
}

func ExampleReport_String() {
	fmt.Println(shutdown.Report{
		Outcome:  shutdown.Clean,
		Duration: 142 * time.Millisecond,
		Phases: []shutdown.PhaseTime{
			{Phase: shutdown.Settling, Duration: 130 * time.Millisecond},
			{Phase: shutdown.Flushing, Duration: 12 * time.Millisecond},
		},
		LongestGap: 4 * time.Millisecond,
		Finished:   318,
	})
	// Output:
	// stop: clean in 142ms
	//   settling    130ms
	//   flushing    12ms
	//   longest gap 4ms
	//   finished 318, handed back 0, lost 0
}
