package resources_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/supervisor"
)

type connection struct{}

func (connection) Close() error {
	fmt.Println("connection closed")
	return nil
}

// A stop flushes the writer, and only then closes the client that it writes to.
func Example() {
	ctx := context.Background()
	root := supervisor.New(supervisor.Config{})
	resources.Own(root, "audit connection", connection{})
	audit := resources.NewWriter(root, "audit", resources.WriterConfig[string]{
		Write: func(_ context.Context, lines []string, _ []error) error {
			for _, line := range lines {
				fmt.Println("stored:", line)
			}
			return nil
		},
	})
	if err := root.Start(ctx); err != nil {
		log.Fatal(err)
	}

	for _, line := range []string{"signed in", "signed out"} {
		if err := audit.Submit(ctx, line, nil); err != nil {
			log.Fatal(err)
		}
	}
	if _, err := root.Stop(ctx); err != nil {
		log.Fatal(err)
	}
	// Output:
	// stored: signed in
	// stored: signed out
	// connection closed
}

// An error says whether it is safe to write the item again.
func ExampleWriter_Write() {
	ctx := context.Background()
	root := supervisor.New(supervisor.Config{})
	payments := resources.NewWriter(root, "payments", resources.WriterConfig[int]{
		Write: func(context.Context, []int, []error) error { return errors.New("connection reset") },
	})
	if err := root.Start(ctx); err != nil {
		log.Fatal(err)
	}
	err := payments.Write(ctx, 5)
	fmt.Println(errors.Is(err, resources.ErrNotWritten), err)

	if _, err := root.Stop(ctx); err != nil {
		log.Fatal(err)
	}
	err = payments.Write(ctx, 5)
	fmt.Println(errors.Is(err, resources.ErrNotWritten))
	// Output:
	// false payments: outcome unknown: connection reset
	// true
}
