package subscription

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// DeriveID returns the id of something that an event causes. What tells it from the event's other
// effects. Ids are stored, so the derivation must never change.
func DeriveID(kind, key, requestID string, version int64, what string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%x %x %x %d %x", kind, key, requestID, version, what))
	return hex.EncodeToString(sum[:16])
}
