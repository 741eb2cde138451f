package bench_test

import (
	"context"
	"fmt"
	"log"
	"strconv"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/bench/engines"
)

func Example() {
	small := bench.Dispatch{Name: "small", Load: bench.Load{Keys: 100, Messages: 1000}}
	report, err := bench.Run(context.Background(), bench.Options{Runs: 1}, small.On(engines.All()...))
	if err != nil {
		log.Fatal(err)
	}
	for _, row := range report.Results[0].Rows {
		fmt.Printf("%s: %v\n", row.Engine, row.Faults())
	}
	// Output:
	// lull: 0 misordered, 0 overlapped, 0 lost
	// protoactor: 0 misordered, 0 overlapped, 0 lost
	// goroutine: 0 misordered, 0 overlapped, 0 lost
	// lanes: 0 misordered, 0 overlapped, 0 lost
}

func ExampleWorkload() {
	formats := map[string]func(int) string{
		"strconv": strconv.Itoa,
		"fmt":     func(n int) string { return fmt.Sprint(n) },
	}
	workload := bench.Workload{
		Name: "format", About: "integers to text",
		Engines: []string{"strconv", "fmt"},
		Prepare: func(context.Context) (bench.Trial, error) {
			return bench.Trial{Run: func(ctx context.Context, engine string) (bench.Sample, error) {
				return bench.Measure(ctx, func() (ops int, err error) {
					for ; ops < 1000; ops++ {
						formats[engine](ops)
					}
					return ops, nil
				})
			}}, nil
		},
	}
	report, err := bench.Run(context.Background(), bench.Options{}, workload)
	if err != nil {
		log.Fatal(err)
	}
	for _, row := range report.Results[0].Rows {
		fmt.Println(row.Engine, len(row.Values(bench.OpsPerSec)))
	}
	// Output:
	// strconv 5
	// fmt 5
}
