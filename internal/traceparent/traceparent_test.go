package traceparent_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"

	"github.com/lull-go/lull/internal/traceparent"
)

func TestATraceComesBackAsItWent(t *testing.T) {
	const value = "00-0102030405060708090a0b0c0d0e0f10-0102030405060708-01"
	ctx := traceparent.Into(t.Context(), value)
	require.True(t, trace.SpanContextFromContext(ctx).IsRemote())
	require.Equal(t, value, traceparent.Of(ctx))
	require.Equal(t, value, traceparent.Of(traceparent.Into(ctx, "nonsense")))
}

func TestNoTraceIsTheEmptyString(t *testing.T) {
	require.Empty(t, traceparent.Of(t.Context()))
	require.Empty(t, traceparent.Of(traceparent.Into(t.Context(), "")))
}

func FuzzInto(f *testing.F) {
	f.Add("00-0102030405060708090a0b0c0d0e0f10-0102030405060708-01")
	f.Add("01-0102030405060708090a0b0c0d0e0f10-0102030405060708-ff-more")
	f.Fuzz(func(t *testing.T, value string) {
		if kept := traceparent.Of(traceparent.Into(t.Context(), value)); kept != "" {
			require.Regexp(t, `^00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`, kept)
			require.Contains(t, value, kept[3:52])
			require.Equal(t, kept, traceparent.Of(traceparent.Into(t.Context(), kept)))
		}
	})
}
