package memstore_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/lull-go/lull/resources/eventstore/memstore"
	"github.com/lull-go/lull/resources/eventstore/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestMemoryConforms(t *testing.T) {
	storetest.LogStore(t, new(memstore.Database).Open, storetest.Config{})
}
