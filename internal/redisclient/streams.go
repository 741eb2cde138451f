package redisclient

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/lull-go/lull/internal/settings"
)

// The fields of an entry that are not headers.
const (
	KeyField   = "key"
	ValueField = "value"
)

const maxStreams = 1024

// Streams is the streams over which keys are spread. Its order is part of the placement.
type Streams []string

// Place returns the index of a key's stream. It is stored data: it must never change.
func (s Streams) Place(key string) int {
	if len(s) <= 1 {
		return 0
	}
	return int(crc32.ChecksumIEEE([]byte(key)) % uint32(len(s)))
}

// Check records the mistakes in the list.
func (s Streams) Check(check *settings.Check) {
	check.Require(len(s) > 0, "Streams is empty")
	check.Require(len(s) <= maxStreams, "Streams has %d names: the limit is %d", len(s), maxStreams)
	check.Require(!slices.Contains(s, ""), "Streams holds an empty name")
	check.Require(len(slices.Compact(slices.Sorted(slices.Values(s)))) == len(s), "Streams holds a name twice")
}

// String names the streams briefly.
func (s Streams) String() string {
	if len(s) > 3 {
		return fmt.Sprintf("%s and %d more", s[0], len(s)-1)
	}
	return strings.Join(s, ",")
}
