package supervisor_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/internal/admission"
	"github.com/lull-go/lull/internal/host"
	"github.com/lull-go/lull/shutdown"
)

func TestAStopThatLostWorkReturnsAnError(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := started(t, nil)
		host.Gate(r.Root).Count(admission.Ends{Finished: 100}) // before the stop, so not in its report
		r.beginStop()
		host.Gate(r.Root).Count(admission.Ends{Finished: 3, HandedBack: 2, Lost: 1})
		report, err := r.Stop(background)
		require.ErrorIs(t, err, shutdown.ErrLost)
		require.Equal(t, shutdown.Failed, report.Outcome)
		require.Equal(t, []int{3, 2, 1}, []int{report.Finished, report.HandedBack, report.Lost})
	})
}

func TestTheReportNamesAThousandKeysAndEveryResourceOnce(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := started(t, nil)
		r.beginStop()
		for i := range 1200 {
			r.Abandon(shutdown.Unfinished{Part: shutdown.Key, Name: strconv.Itoa(i)})
		}
		client := shutdown.Unfinished{Part: shutdown.Resource, Name: "client"}
		r.Abandon(client)
		r.Abandon(client)
		report := r.stopCleanly(t)
		require.Equal(t, []shutdown.Unfinished{client}, report.Unfinished[1000:])
		require.Equal(t, 200, report.Unlisted)
	})
}
