package sqlstore_test

import (
	"testing"

	"github.com/lull-go/lull/internal/sqltest"
)

func BenchmarkSQLiteAppend(b *testing.B) { sqltest.Benchmark(b, newSQLite) }
