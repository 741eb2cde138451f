// Package host gives this module's packages the parts of a root that users have no call for.
package host

import (
	"context"
	"sync"

	"github.com/lull-go/lull/internal/admission"
	"github.com/lull-go/lull/internal/telemetry"
)

// Host is embedded in a root under an unexported name. Its methods are unexported, so it adds
// nothing to the root's API.
type Host struct {
	gate      admission.Gate
	telemetry *telemetry.Telemetry

	mu    sync.Mutex
	first First
	parts []any
}

// Root is satisfied by whatever embeds a [Host].
type Root interface{ host() *Host }

func (h *Host) host() *Host { return h }

// Gate returns the root's admission gate.
func Gate(r Root) *admission.Gate { return &r.host().gate }

// Telemetry returns the root's instruments, which are nil if it has no provider.
func Telemetry(r Root) *telemetry.Telemetry { return r.host().telemetry }

// SetTelemetry is for the root's constructor.
func SetTelemetry(r Root, t *telemetry.Telemetry) { r.host().telemetry = t }

// First is the component that prepares before all others and stops after them.
type First interface {
	Validate() error
	Prepare(context.Context) error
	Stop(context.Context) error
	Force(context.Context) error
}

// FirstSlot returns the root's first component. If there is none yet and fill is not nil, fill
// makes it.
func FirstSlot(r Root, fill func() First) First {
	h := r.host()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.first == nil && fill != nil {
		h.first = fill()
	}
	return h.first
}

// Register makes a part of a runtime, such as a kind or an intake, known to its inspectors.
func Register[T any](r Root, part T) {
	h := r.host()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.parts = append(h.parts, part)
}

// Registered returns the registered parts that are Ts, in order.
func Registered[T any](r Root) (parts []T) {
	h := r.host()
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, p := range h.parts {
		if part, ok := p.(T); ok {
			parts = append(parts, part)
		}
	}
	return parts
}
