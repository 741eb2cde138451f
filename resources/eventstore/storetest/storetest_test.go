package storetest

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// caught lists, for each check, faults of the broken driver that it must notice.
var caught = map[string][]string{
	"AppendsAreLoadedInOrderAfterReopening":        {"forgets on reopening"},
	"GapsAndStaleAppendsAreRefused":                {"allows gaps"},
	"ARepeatedRequestIDIsRefused":                  {"allows a repeated id"},
	"RecordsAreFoundByRequestID":                   {"finds 100 at most"},
	"AnAppendIsAllOrNothing":                       {"stores record by record"},
	"AConflictFailsNoOtherKey":                     {"fails a batch for one conflict"},
	"OneRacingWriterWinsEachNumber":                {"confirms the loser of a race"},
	"OneRacingWriterWinsARequestID":                {"allows a repeated id"},
	"AnInterruptedAppendExistsOnceAfterARetry":     {"calls a stored write not written"},
	"ALongStreamIsLoadedInPages":                   {"loads 100 at most"},
	"TheSizeLimitsCanBeReachedButNotPassed":        {"cuts large bodies"},
	"KindsAndKeysHoldAnyBytes":                     {"folds the case of keys", "trims keys", "cuts keys at 512 bytes", "joins kind and key"},
	"RequestIDsHoldAnyBytes":                       {"mends invalid UTF-8 in ids"},
	"BodiesComeBackByteForByte":                    {"compacts JSON"},
	"ASnapshotNeverGoesBack":                       {"keeps the last snapshot"},
	"EachStreamHasItsOwnSnapshot":                  {"trims keys", "joins kind and key"},
	"SnapshotsComeBackByteForByte":                 {"keeps snapshots as text"},
	"ANewLogIsEmpty":                               {"has a head when empty"},
	"TheLogHoldsEachStoredRecordOnce":              {"stores record by record", "pads no position"},
	"AFollowerSkipsNothingWhileWritersCommit":      {"passes over a late commit"},
	"TheHeadCoversEveryConfirmedAppend":            {"has a stale head"},
	"AClaimKeepsOthersOutForItsTerm":               {"renews nothing"},
	"OneRacingRunnerWinsAClaim":                    {"grants a second claim"},
	"OnlyTheLatestOwnerSavesACheckpoint":           {"lets a former owner save"},
	"RewindEmptiesTheCheckpointAndFencesTheRunner": {"frees the claim on a rewind"},
	"SubscriptionsHaveAnyNames":                    {"folds the case of subscriptions"},
	"TimersComeSoonestFirst":                       {"keeps timers to the second"},
	"TimersAreReplacedAndDeletedByID":              {"deletes no timer"},
}

func TestEveryCheckFailsABrokenDriverAndPassesASoundOne(t *testing.T) {
	prove(t, streamChecks)
	prove(t, snapshotChecks)
	prove(t, logChecks)
}

func prove[S any](t *testing.T, checks []check[S]) {
	for _, c := range checks {
		t.Run(c.promise, func(t *testing.T) {
			t.Parallel()
			fakeclock.Test(t, func(t *testing.T) { c.run(newRig(t, Config{Slow: true}, opener[S](""))) })
			require.NotEmpty(t, caught[c.promise])
			for _, fault := range caught[c.promise] {
				fakeclock.Test(t, func(t *testing.T) {
					v := &verdict{TB: t}
					r := newRig(v, Config{}, opener[S](fault))
					r.patience = 5 * time.Second
					var running sync.WaitGroup
					running.Go(func() { c.run(r) })
					running.Wait()
					require.True(t, v.failed.Load(), "the check passed a driver that %s", fault)
				})
			}
		})
	}
}

func opener[S any](fault string) func(*supervisor.Root) S {
	driver := &broken{fault: fault}
	return func(root *supervisor.Root) S {
		if fault == "forgets on reopening" {
			driver = new(broken)
		}
		return eventstore.NewWithLog(root, "broken", driver, eventstore.Limits{}).(S)
	}
}

// verdict notes a check's failure without failing the test.
type verdict struct {
	testing.TB
	failed atomic.Bool
}

func (v *verdict) Errorf(string, ...any) { v.failed.Store(true) }

func (v *verdict) FailNow() { runtime.Goexit() }
