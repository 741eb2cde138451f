package diff_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/lull-go/lull/internal/diff"
)

type order struct {
	lines []string
	due   time.Time
	Note  *wrapperspb.StringValue
}

func TestADifferenceIsShownByField(t *testing.T) {
	text := diff.Of(order{lines: []string{"nuts"}}, order{lines: []string{"bolts"}})
	require.Regexp(t, `(?m)^-.*lines:.*"nuts"`, text)
	require.Regexp(t, `(?m)^\+.*lines:.*"bolts"`, text)
}

func TestWhatEncodingChangesIsNoDifference(t *testing.T) {
	now, used := time.Now(), wrapperspb.String("fragile")
	require.Contains(t, used.String(), "fragile") // which fills in its bookkeeping
	require.Empty(t, diff.Of(order{nil, now, wrapperspb.String("fragile")}, order{[]string{}, now.UTC(), used}))
}
