package storetest_test

import (
	"testing"

	"github.com/lull-go/lull/resources/eventstore/memstore"
	"github.com/lull-go/lull/resources/eventstore/storetest"
)

// A driver's test makes an empty database, and hands the suite the function that opens it.
func ExampleLogStore() {
	_ = func(t *testing.T) {
		database := new(memstore.Database)
		storetest.LogStore(t, database.Open, storetest.Config{})
	}
}
