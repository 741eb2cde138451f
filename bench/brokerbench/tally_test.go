package brokerbench

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheTallyNoticesALossARepeatAndASwap(t *testing.T) {
	messages := numberedMessages(0, 3*tallyKeys)
	for name, c := range map[string]struct {
		turns  []int // of the first key
		faulty bool
	}{"in order": {[]int{0, 1, 2}, false}, "lost": {[]int{0, 1}, true}, "repeated": {[]int{0, 1, 2, 2}, true}, "swapped": {[]int{0, 2, 1}, true}} {
		var checked tally
		for _, turn := range c.turns {
			checked.handle(messages[turn*tallyKeys].Value)
		}
		require.Equal(t, c.faulty, checked.faults(3).Any(), name)
	}
}
