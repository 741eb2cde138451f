package actors

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
)

func TestShardsAndCellsShareNoCacheLine(t *testing.T) {
	assert.Zero(t, unsafe.Sizeof(shard[string, int]{})%64)
	assert.Zero(t, unsafe.Sizeof(cell[string, int]{})%64)
}
