//go:build unix && !race

package model_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/supervisor/model"
)

// processorTime stands in for the wall clock, which would also measure the machine's other work.
func processorTime(t *testing.T) time.Duration {
	var usage syscall.Rusage
	require.NoError(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func TestAnHourAtTwoThousandASecondTakesUnderFiveSeconds(t *testing.T) {
	began := processorTime(t)
	r := simulate(t, "duration: 1h\nload: {rate: 2000, keys: 10000, service: exp:5ms}\n"+scenario("{type: down, at: 10m, for: 40s}"))
	assert.Less(t, processorTime(t)-began, 5*time.Second)
	assert.InDelta(t, 7_200_000, r.Handled, 100)
}

func TestARunOfNothingButRetriesIsCutShort(t *testing.T) {
	m := parse(t, "load: {rate: 1, keys: 1, service: 0s}\npolicies: {p: {backoff: {min: 1ns, max: 1ns}}}\n"+scenario("{type: down, error: unavailable}"))
	_, err := m.Simulate(t.Context(), model.Run{})
	assert.ErrorContains(t, err, "far too short")
}
