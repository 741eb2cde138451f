package model_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/lull-go/lull/supervisor/model"
	"github.com/lull-go/lull/supervisor/policy"
)

func Example() {
	m := model.Model{
		Load: model.Load{Rate: 20},
		Policies: []model.Policy{
			{Name: "default"},
			{Name: "no breaker", Policy: policy.Policy{Breaker: policy.Breaker{Off: true}}},
		},
		Scenarios: []model.Scenario{
			{Name: "outage", Faults: []model.Fault{{Type: model.Down, At: 10 * time.Second, For: 40 * time.Second}}},
		},
		Expect: model.Expect{Recovery: new(15 * time.Second)},
	}
	report, err := m.Check(context.Background(), 3)
	if err != nil {
		log.Fatal(err)
	}
	for _, row := range report.Rows {
		fmt.Printf("%s fails with %d of 3 seeds\n", row.Policy, row.FailedSeeds)
	}
	// Output:
	// default fails with 0 of 3 seeds
	// no breaker fails with 3 of 3 seeds
}
