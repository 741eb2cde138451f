// Package requestid keeps the request ids that sagas derive apart from those that callers choose.
// Anyone can work out a derived id, and a caller who used it first would take the saga's place.
package requestid

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
)

// Stored ids with these prefixes are lull's own. They must never change.
const (
	reserved = "lull:"
	derived  = reserved + "saga:"
	escaped  = reserved + "given:"
)

// seal marks a derived id on its way to an aggregate, and never leaves the process.
var seal = reserved + rand.Text()

// Derived returns what a saga gives as its request id.
func Derived(id string) string { return seal + id }

// Stored returns the id under which a request is stored. That is the one given, unless it has the
// reserved prefix. A caller's is then hashed and not refused, as it may be an event's id passed on.
func Stored(given string) string {
	if !strings.HasPrefix(given, reserved) {
		return given
	}
	if id, ok := strings.CutPrefix(given, seal); ok {
		return derived + id
	}
	return fmt.Sprintf("%s%x", escaped, sha256.Sum256([]byte(given)))
}
