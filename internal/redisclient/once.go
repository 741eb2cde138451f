package redisclient

import (
	"errors"
	"fmt"
	"net"

	"github.com/redis/go-redis/v9"

	"github.com/lull-go/lull/resources"
)

// Once marks a command so that no client sends it, or a pipeline that holds it, a second time.
func Once(cmd redis.Cmder) redis.Cmder { return once{cmd} }

type once struct{ redis.Cmder }

func (once) NoRetry() bool { return true }

// Outcome marks the failure of one plain command, sent with [Once], as [resources.ErrNotWritten]
// or [resources.ErrOutcomeUnknown]. It returns nil for nil.
func Outcome(err error) error {
	if err == nil {
		return nil
	}
	_, refused := errors.AsType[redis.Error](err)
	op, ok := errors.AsType[*net.OpError](err)
	if refused || ok && op.Op == "dial" || errors.Is(err, redis.ErrPoolTimeout) {
		return fmt.Errorf("%w: %w", resources.ErrNotWritten, err)
	}
	return fmt.Errorf("%w: %w", resources.ErrOutcomeUnknown, err)
}
