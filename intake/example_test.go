package intake_test

import (
	"context"
	"fmt"
	"log"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/supervisor"
)

// queue is a source with one part, which is also its reader.
type queue struct {
	records      chan intake.Record
	acknowledged chan int64
}

func (queue) Traits() intake.Traits      { return intake.Traits{Name: "queue", Durable: true} }
func (queue) Open(context.Context) error { return nil }

func (q queue) Serve(ctx context.Context, feed *intake.Feed) error {
	feed.Consume(ctx, "queue", q)
	return nil
}

func (q queue) Fetch(ctx context.Context, _ intake.Room) ([]intake.Record, error) {
	select {
	case r := <-q.records:
		return []intake.Record{r}, nil
	case <-ctx.Done():
		return nil, nil
	}
}

func (q queue) Settle(_ context.Context, batch *intake.Batch) error {
	for _, r := range batch.Done {
		q.acknowledged <- r.Offset
	}
	return nil
}

func Example() {
	source := queue{make(chan intake.Record), make(chan int64, 1)}

	root := supervisor.New(supervisor.Config{})
	meters := actors.New(root, "meter", func(key string) actors.Func[float64, struct{}] {
		return func(_ context.Context, reading float64) (struct{}, error) {
			fmt.Println(key, "reads", reading)
			return struct{}{}, nil
		}
	}, actors.Config{})
	intake.New(root, source, intake.To(meters, intake.JSON[float64]), intake.Config{})
	if err := root.Start(context.Background()); err != nil {
		log.Fatal(err)
	}

	source.records <- intake.Record{Key: "boiler", Value: []byte("61.5"), Offset: 7}
	fmt.Println("acknowledged", <-source.acknowledged)

	report, err := root.Stop(context.Background())
	fmt.Println(report.Outcome, err)
	// Output:
	// boiler reads 61.5
	// acknowledged 7
	// clean <nil>
}
