package settings_test

import (
	"errors"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/internal/settings"
)

func TestAFieldThatIsUnsetOrMistakenGetsItsDefault(t *testing.T) {
	for _, c := range []struct {
		given, want float64
		mistake     bool
	}{{0, 5, false}, {2, 2, false}, {-1, 5, true}, {math.NaN(), 5, true}} {
		var check settings.Check
		field := c.given
		settings.Default(&check, "Rate", &field, 5)
		require.Equal(t, c.want, field)
		require.Equal(t, c.mistake, check.Err() != nil)
	}
}

func TestEachNestedMistakeGetsThePrefixAndStillMatches(t *testing.T) {
	cause := errors.New("no such file")
	var inner, outer settings.Check
	settings.Default(&inner, "Size", new(-1), 5)
	inner.Require(true, "not a mistake")
	inner.Add("Path: ", cause)
	outer.Add("store: ", inner.Err())
	outer.Add("cache: ", nil)
	require.EqualError(t, outer.Err(), "store: Size is -1: it must not be negative\nstore: Path: no such file")
	require.ErrorIs(t, outer.Err(), cause)
}
