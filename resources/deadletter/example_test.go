package deadletter_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/resources/deadletter"
	"github.com/lull-go/lull/supervisor"
)

func Example() {
	folder, err := os.MkdirTemp("", "letters")
	if err != nil {
		log.Fatal(err)
	}
	root := supervisor.New(supervisor.Config{})
	// A kind that is given this as its actors.Config.DeadLetters calls Put itself.
	sink := deadletter.OpenFile(root, filepath.Join(folder, "dead-letters.jsonl"))
	ctx := context.Background()
	if err := root.Start(ctx); err != nil {
		log.Fatal(err)
	}

	fmt.Println(sink.Put(ctx, actors.DeadLetter{Kind: "order", Origin: actors.Origin{Key: "42", Payload: []byte("oops")}}))
	letters, err := sink.List(ctx, "", 100)
	if err != nil {
		log.Fatal(err)
	}
	for _, letter := range letters {
		fmt.Println(letter.Kind, letter.Key, string(letter.Payload), sink.Remove(ctx, letter.Ref))
	}

	report, err := root.Stop(ctx)
	fmt.Println(report.Outcome, err, os.RemoveAll(folder))
	// Output:
	// <nil>
	// order 42 oops <nil>
	// clean <nil> <nil>
}
