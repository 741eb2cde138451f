package tally

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheTallyNoticesALossARepeatAndASwap(t *testing.T) {
	const keys = 10
	for name, c := range map[string]struct {
		turns  []int // of the first key
		faulty bool
	}{"in order": {[]int{0, 1, 2}, false}, "lost": {[]int{0, 1}, true}, "repeated": {[]int{0, 1, 2, 2}, true}, "swapped": {[]int{0, 2, 1}, true}} {
		checked := New(keys)
		for _, turn := range c.turns {
			checked.Count(turn * keys)
		}
		require.Equal(t, c.faulty, checked.Faults(3).Any(), name)
	}
}
