package storebench

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/bench/internal/tally"
	"github.com/lull-go/lull/resources/eventstore/memstore"
)

func TestARecordThatIsMissingFromTheStoreOrThereTwiceIsCounted(t *testing.T) {
	b := backlog{keys: 2, records: 4}
	for want, stored := range map[bench.Faults][]int{{}: {0, 1, 2, 3}, {Lost: 1}: {0, 1, 3}, {Misordered: 1}: {0, 1, 1, 2, 3}} {
		s := &directService{table: driverTable{new(memstore.Database)}}
		for i, n := range stored {
			_, err := s.deposit(t.Context(), tally.Key(n, b.keys), string(rune('a'+i)), deposit{int64(n + 1)})
			require.NoError(t, err)
		}
		faults, err := b.audit(t.Context(), s)
		require.NoError(t, err)
		require.Equal(t, want, faults)
	}
}
