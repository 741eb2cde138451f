package actors

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lull-go/lull/mailbox"
)

func TestTheTableBehavesAsAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// Few homes, on both sides of the table's end, make long runs that wrap round.
		homes := rapid.SliceOfN(rapid.Int64Range(-6, 6), 1, 40).Draw(t, "homes")
		hash := func(key int) uint64 { return uint64(homes[key] * mailbox.Shards) }
		var subject table[int, int]
		model := map[int]*cell[int, int]{}
		for _, key := range rapid.SliceOfN(rapid.IntRange(0, len(homes)-1), 20, 100).Draw(t, "toggles") {
			if c := model[key]; c != nil {
				subject.remove(hash(key), c)
				delete(model, key)
			} else {
				model[key] = &cell[int, int]{self: self{key: strconv.Itoa(key)}}
				subject.add(hash(key), model[key])
			}
			for key := range homes {
				if subject.get(hash(key), strconv.Itoa(key)) != model[key] {
					t.Fatalf("the wrong cell for key %d", key)
				}
			}
			require.Len(t, slices.Collect(subject.all), len(model))
		}
		for key, c := range model {
			subject.remove(hash(key), c)
		}
		require.Len(t, subject.slots, smallestTable, "it shrinks")
	})
}
