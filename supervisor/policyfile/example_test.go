package policyfile_test

import (
	"context"
	"fmt"
	"io/fs"
	"log"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
	"github.com/lull-go/lull/supervisor/policyfile"
)

func newOrder(string) actors.Func[int, int] {
	return func(_ context.Context, n int) (int, error) { return n, nil }
}

func connect(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

func Example() {
	settings, err := policyfile.Load("testdata/service.yaml", "production", policyfile.Errors{
		"missing": policy.Is(fs.ErrNotExist),
	})
	if err != nil {
		log.Fatal(err)
	}
	root := supervisor.New(settings.Root)
	actors.New[int, int](root, "order", newOrder, settings.Kind)
	feed := supervisor.NewGroup(root, "feed", settings.Groups["feed"])
	feed.Add(supervisor.Worker{Name: "connection", Run: connect})

	if err := root.Start(context.Background()); err != nil {
		log.Fatal(err)
	}
	report, _ := root.Stop(context.Background())
	fmt.Println(settings.Kind.Policy.Attempts, "attempts;", report.Outcome, "stop")
	// Output: 8 attempts; clean stop
}
