package policy_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/lull-go/lull/supervisor/policy"
)

func ExamplePolicy_Decide() {
	p, err := policy.Policy{Attempts: 3}.Resolve()
	if err != nil {
		log.Fatal(err)
	}
	refused := errors.New("connection refused")

	var history policy.History
	for _, failure := range []error{refused, policy.Unavailable(refused), refused, refused} {
		var decision policy.Decision
		history, decision = p.Decide(history, policy.Failure{Err: failure, Sink: true})
		fmt.Println(decision.Directive, "with", history.Attempts, "of 3 attempts used")
	}
	// Output:
	// retry with 1 of 3 attempts used
	// retry with 1 of 3 attempts used
	// retry with 2 of 3 attempts used
	// dead-letter with 3 of 3 attempts used
}
