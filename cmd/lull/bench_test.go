package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// lull runs a command line and returns its output.
func lull(t *testing.T, args ...string) (string, error) {
	t.Helper()
	var out strings.Builder
	command, err := newParser(t.Context(), &out).Parse(args)
	if err == nil {
		err = command.Run()
	}
	return out.String(), err
}

func TestBenchPrintsARowForEachEngine(t *testing.T) {
	out, err := lull(t, "bench", "--workload", "hot", "--json", "--runs", "1", "--duration", "1ms")
	require.NoError(t, err)
	type row struct{ Workload, Engine string }
	var rows []row
	require.NoError(t, json.Unmarshal([]byte(out), &rows))
	require.Equal(t, []row{{"hot", "lull"}, {"hot", "protoactor"}, {"hot", "goroutine"}, {"hot", "lanes"}}, rows)
}
