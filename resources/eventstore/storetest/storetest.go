// Package storetest is the conformance suite for event stores. A driver's test calls one of
// [Store], [LogStore] and [Snapshots] with a function that opens the store on a root.
//
// The database must be empty at first. The suite calls the function many times, on roots that it
// starts and stops itself, and some of them run at once. Every call must open the same data.
package storetest

import (
	"testing"

	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor"
)

// Config holds the suite's settings. The zero value is the defaults.
type Config struct {
	// Slow runs every check with about a tenth of the load, for a server that answers tens of
	// requests a second.
	Slow bool
}

// Store checks appends, reads and snapshots.
func Store[S eventstore.Store](t *testing.T, open func(*supervisor.Root) S, cfg Config) {
	run(t, cfg, streamChecks, func(root *supervisor.Root) eventstore.Store { return open(root) })
	Snapshots(t, open, cfg)
}

// LogStore checks the log, claims, checkpoints and timers, and all that [Store] does.
func LogStore[S eventstore.LogStore](t *testing.T, open func(*supervisor.Root) S, cfg Config) {
	run(t, cfg, logChecks, func(root *supervisor.Root) eventstore.LogStore { return open(root) })
	Store(t, open, cfg)
}

// Snapshots checks a snapshot cache.
func Snapshots[S eventstore.Snapshots](t *testing.T, open func(*supervisor.Root) S, cfg Config) {
	run(t, cfg, snapshotChecks, func(root *supervisor.Root) eventstore.Snapshots { return open(root) })
}

type check[S any] struct {
	promise string
	run     func(*rig[S])
}

func run[S any](t *testing.T, cfg Config, checks []check[S], open func(*supervisor.Root) S) {
	for _, c := range checks {
		t.Run(c.promise, func(t *testing.T) { c.run(newRig(t, cfg, open)) })
	}
}

var streamChecks = []check[eventstore.Store]{
	{"AppendsAreLoadedInOrderAfterReopening", appendsSurviveReopening},
	{"GapsAndStaleAppendsAreRefused", gapsAreRefused},
	{"ARepeatedRequestIDIsRefused", repeatsAreRefused},
	{"RecordsAreFoundByRequestID", recordsAreFound},
	{"AnAppendIsAllOrNothing", appendsAreAtomic},
	{"AConflictFailsNoOtherKey", conflictsFailAlone},
	{"OneRacingWriterWinsEachNumber", oneRacerWins},
	{"OneRacingWriterWinsARequestID", oneRacerWinsARequest},
	{"AnInterruptedAppendExistsOnceAfterARetry", interruptedAppendsExistOnce},
	{"ALongStreamIsLoadedInPages", longStreamsPage},
	{"TheSizeLimitsCanBeReachedButNotPassed", limitsHold},
	{"KindsAndKeysHoldAnyBytes", streamsHoldAnyBytes},
	{"RequestIDsHoldAnyBytes", requestIDsHoldAnyBytes},
	{"BodiesComeBackByteForByte", bodiesAreExact},
}

var snapshotChecks = []check[eventstore.Snapshots]{
	{"ASnapshotNeverGoesBack", snapshotsNeverGoBack},
	{"EachStreamHasItsOwnSnapshot", snapshotsKeepApart},
	{"SnapshotsComeBackByteForByte", snapshotsAreExact},
}

var logChecks = []check[eventstore.LogStore]{
	{"ANewLogIsEmpty", newLogIsEmpty}, // must come first
	{"TheLogHoldsEachStoredRecordOnce", logHoldsStoredRecords},
	{"AFollowerSkipsNothingWhileWritersCommit", followerSkipsNothing},
	{"TheHeadCoversEveryConfirmedAppend", headCoversAppends},
	{"AClaimKeepsOthersOutForItsTerm", claimsExclude},
	{"OneRacingRunnerWinsAClaim", oneClaimWins},
	{"OnlyTheLatestOwnerSavesACheckpoint", checkpointsAreFenced},
	{"RewindEmptiesTheCheckpointAndFencesTheRunner", rewindFences},
	{"SubscriptionsHaveAnyNames", subscriptionsKeepApart},
	{"TimersComeSoonestFirst", timersAreOrdered},
	{"TimersAreReplacedAndDeletedByID", timersAreReplaced},
}
