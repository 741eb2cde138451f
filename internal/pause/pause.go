// Package pause sleeps for as long as a context allows.
package pause

import (
	"context"
	"time"
)

// For returns nil once d has passed, or the cause of ctx's end if that comes first.
func For(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
