package guard

import (
	"errors"
	"log/slog"

	"github.com/lull-go/lull/supervisor/policy"
)

// LogPanic logs the panic in err with its stack, which the error's text lacks. It ignores any other error.
func LogPanic(logger *slog.Logger, err error, message string, args ...any) {
	if p, panicked := errors.AsType[*policy.PanicError](err); panicked {
		logger.With(args...).Error(message, "panic", p.Value, "stack", string(p.Stack))
	}
}
