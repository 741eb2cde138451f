package sqlstore_test

import (
	"path/filepath"
	"testing"

	"go.uber.org/goleak"

	"github.com/lull-go/lull/resources/eventstore/sqlstore"
	"github.com/lull-go/lull/resources/eventstore/storetest"
	"github.com/lull-go/lull/supervisor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestSQLiteConforms(t *testing.T) {
	path := filepath.Join(t.TempDir(), "events.db")
	storetest.LogStore(t, func(root *supervisor.Root) *sqlstore.Store { return sqlstore.OpenSQLite(root, path) }, storetest.Config{})
}
