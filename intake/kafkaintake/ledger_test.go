package kafkaintake

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func (l *ledger) unfinished() (offsets []int64) {
	for offset := l.offset(); offset < l.horizon; offset = l.next(offset + 1) {
		offsets = append(offsets, offset)
	}
	return offsets
}

func TestALedgerSurvivesItsMetadataAndNeverGrowsAsOffsetsFinish(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l, open := &ledger{horizon: rapid.Int64Range(0, 1<<50).Draw(t, "start")}, map[int64]bool{}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				step := rapid.SampledFrom([]int64{0, 1, 9, 70, 5000, 1 << 33}).Draw(t, "step")
				for range rapid.IntRange(1, 20).Draw(t, "count") {
					before, offset := l.size(), l.horizon+step
					if growth := l.add(offset); before+growth != l.size() || growth > widestStep {
						t.Fatalf("the size went from %d to %d, and add said %d", before, l.size(), growth)
					}
					open[offset] = true
				}
			},
			"finish": func(t *rapid.T) {
				done := rapid.SliceOf(rapid.SampledFrom(append(l.unfinished(), 0))).Draw(t, "done")
				before := l.size()
				l.finish(done)
				require.LessOrEqual(t, l.size(), before)
				maps.DeleteFunc(open, func(offset int64, _ bool) bool { return slices.Contains(done, offset) })
			},
			"": func(t *rapid.T) {
				require.Equal(t, slices.Sorted(maps.Keys(open)), l.unfinished())
				limit := rapid.SampledFrom([]int{1, 60, 200, 30_000}).Draw(t, "limit")
				metadata := l.encode(limit)
				require.LessOrEqual(t, len(metadata), limit)
				read, err := decodeLedger(l.offset(), metadata)
				require.NoError(t, err)
				for offset := range open {
					if read.next(offset) != offset {
						t.Fatalf("the unfinished offset %d would be skipped", offset)
					}
				}
				if l.size() <= wordBudget(limit) {
					require.Equal(t, l.horizon, read.horizon)
					require.Equal(t, l.unfinished(), read.unfinished())
				}
			},
		})
	})
}

const formatOne = "lull:1:6wevtwUCKy2AAQAA/wAAAAAA+VUQIdPgVQ"

var formatOneOffsets = []int64{1003, 1005, 2000, 2001, 2002, 2003, 2004, 2005, 2006, 2007, 90_000}

func TestMetadataOfFormatOneIsRead(t *testing.T) {
	l, err := decodeLedger(1003, formatOne)
	require.NoError(t, err)
	require.Equal(t, formatOneOffsets, l.unfinished())
	require.EqualValues(t, 90_010, l.horizon)
}

func TestDamagedMetadataSkipsNothing(t *testing.T) {
	for i := len(metadataHead); i < len(formatOne)-1; i++ {
		for _, damaged := range []string{formatOne[:i], formatOne[:i] + "/" + formatOne[i+1:]} {
			if l, err := decodeLedger(1003, damaged); damaged != formatOne {
				require.NoError(t, err)
				require.Equal(t, &ledger{horizon: 1003}, l, damaged)
			}
		}
	}
}

func FuzzMetadata(f *testing.F) {
	body, _ := metadataText.DecodeString(formatOne[len(metadataHead):])
	f.Add(int64(1003), formatOne, body[:len(body)-4])
	f.Add(int64(-1), "lull:2:", []byte{0, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f, 1, 0})
	f.Fuzz(func(t *testing.T, offset int64, metadata string, body []byte) {
		fromText, _ := decodeLedger(offset, metadata)
		for _, l := range []*ledger{fromText, decodeBody(offset, body)} { // the second gets past the checksum
			if l == nil || offset < 0 {
				continue
			}
			require.Equal(t, offset, l.offset())
			again, err := decodeLedger(offset, l.encode(1<<30))
			require.NoError(t, err)
			require.Equal(t, l, again)
		}
	})
}
