package dynamostore

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/lull-go/lull/internal/pause"
	"github.com/lull-go/lull/supervisor/policy"
)

// The SDK retries a request that fails. These are for the setbacks that DynamoDB reports in an
// answer, and last a little over two seconds in all.
const attempts = 8

var backoff = policy.Backoff{Min: 20 * time.Millisecond, Max: time.Second, Factor: 2}

// persist calls try until it has ended or the attempts have, and returns its last error.
func persist(ctx context.Context, try func() (again bool, err error)) error {
	for attempt := 1; ; attempt++ {
		again, err := try()
		if !again || attempt == attempts || pause.For(ctx, backoff.Delay(attempt, rand.Float64())) != nil {
			return err
		}
	}
}

func is[E error](err error) bool {
	var target E
	return errors.As(err, &target)
}
