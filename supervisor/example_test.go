package supervisor_test

import (
	"context"
	"fmt"
	"log"

	"github.com/lull-go/lull/supervisor"
)

// A component gives only the steps that it needs.
func ExampleComponent() {
	say := func(text string) func(context.Context) error {
		return func(context.Context) error {
			_, err := fmt.Println(text)
			return err
		}
	}
	root := supervisor.New(supervisor.Config{})
	root.Add(supervisor.Component{Name: "cache", Prepare: say("cache loaded"), Stop: say("cache saved")})
	root.Add(supervisor.Component{Name: "poller", Start: say("polling"), Suspend: say("polling no more")})

	ctx := context.Background()
	if err := root.Start(ctx); err != nil {
		log.Fatal(err)
	}
	report, err := root.Stop(ctx)
	fmt.Println(report.Outcome, err)
	// Output:
	// cache loaded
	// polling
	// polling no more
	// cache saved
	// clean <nil>
}

// A stop waits for work that holds a lease, and work that comes too late is refused.
func ExampleRoot_Lease() {
	ctx := context.Background()
	root := supervisor.New(supervisor.Config{QuietPeriod: supervisor.NoQuietPeriod})
	if err := root.Start(ctx); err != nil {
		log.Fatal(err)
	}

	_, release, err := root.Lease(ctx) // before the goroutine starts, so that no stop can miss it
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		defer release()
		fmt.Println("invoice sent")
	}()

	report, _ := root.Stop(ctx)
	fmt.Println(report.Outcome)
	_, _, err = root.Lease(ctx)
	fmt.Println(err)
	// Output:
	// invoice sent
	// clean
	// the runtime is stopping and admits no more work
}
