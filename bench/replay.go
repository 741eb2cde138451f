package bench

import (
	"context"
	"errors"
)

func (p *plan) survey(context.Context) error { return errors.ErrUnsupported }
