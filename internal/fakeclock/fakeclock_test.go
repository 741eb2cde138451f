package fakeclock_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/lull-go/lull/internal/fakeclock"
)

// Under a bare synctest.Test this crashes the race detector.
func TestManyGoroutinesCanFireDueTimersAtOnce(t *testing.T) {
	const goroutines, timers = 8, 10_000
	fakeclock.Test(t, func(t *testing.T) {
		var fired atomic.Int64
		var firing sync.WaitGroup
		for range goroutines {
			firing.Go(func() {
				for range timers {
					<-time.After(0)
				}
				fired.Add(timers)
			})
		}
		firing.Wait()
		assert.EqualValues(t, goroutines*timers, fired.Load())
	})
}
