package shutdown_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/shutdown"
)

func TestAReportShowsWhatWasLeftWithEachNameOnOneLine(t *testing.T) {
	report := shutdown.Report{
		Outcome: shutdown.TimedOut, Duration: 25*time.Second + 1400, LastCall: true, HandedBack: 2, Lost: 1, Unlisted: 7,
		Unfinished: []shutdown.Unfinished{{Part: shutdown.Key, Name: "account/a\nb\x1b", Reason: "still running"}},
	}
	require.Equal(t, `stop: timeout in 25.000001s
  last call was made
  longest gap 0s
  finished 0, handed back 2, lost 1
  unfinished key "account/a\nb\x1b": still running
  and 7 more keys`, report.String())
}
