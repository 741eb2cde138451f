// Package intaketest is the conformance suite for sources. Every source in this module passes it,
// and [Run] checks one of your own.
package intaketest

import (
	"cmp"
	"context"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/supervisor"
)

// Harness describes a source to the suite. Only NewTopic is required.
type Harness struct {
	// NewTopic makes an empty topic, stream or queue, with a consumer group that has read nothing.
	// Every check makes its own.
	NewTopic func(t testing.TB) Topic
	// Durable says that the topic keeps records while no intake is attached. It adds the checks
	// that restart a service.
	Durable bool
	// Keyless says that the topic takes records with no key.
	Keyless bool
	// Parts is the number of partitions or streams in a topic. Default 1.
	Parts int
	// Traffic is the number of records in the checks under load. A slow server wants about 100.
	// Default 2,000.
	Traffic int
	// Redelivery is how long a forced service's records may take to reach its successor, beyond the
	// suite's usual patience. Default none.
	Redelivery time.Duration
	// Around runs each check. A source within the process can give synctest.Test.
	Around func(*testing.T, func(*testing.T))
	// Lingering names goroutines that outlive a topic, such as those of a shared client. The check
	// for leaks looks at the whole process, so no other test may run in parallel with the suite.
	Lingering []goleak.Option
}

// Topic is one topic, stream or queue.
type Topic struct {
	// Publish returns once the topic has the messages, with each key's in order. They hold only
	// text, and no two are alike. A durable topic must take them with no service running.
	Publish func(ctx context.Context, messages []producer.Message) error
	// Attach registers an intake on the topic. Each call is the next life of one service, in the
	// same group, and comes after the last has stopped.
	Attach func(root *supervisor.Root, route intake.Route, cfg intake.Config)
}

// Run checks a source against the contract of package intake, with a subtest for each promise.
func Run(t *testing.T, h Harness) {
	t.Helper()
	around := h.Around
	if around == nil {
		around = func(t *testing.T, test func(*testing.T)) { test(t) }
	}
	for _, c := range h.checks() {
		t.Run(c.name, func(t *testing.T) { around(t, func(t *testing.T) { c.run(t, h) }) })
	}
}

type check struct {
	name    string
	applies bool
	test    func(*trial)
}

func (h Harness) checks() (checks []check) {
	for _, c := range []check{
		{"NothingIsMissedAfterPrepareOrHandledBeforeStart", true, prepareThenStart},
		{"ANewGroupBeginsAtTheOldestRecord", h.Durable, oldestFirst},
		{"EachKeyKeepsItsOrderWhileKeysRunInParallel", true, orderAndParallelism},
		{"RecordsWithNoKeyWaitForNoOther", h.Keyless, keyless},
		{"HandlersSeeHeadersAndOrigin", true, headersAndOrigin},
		{"DemandIsBoundedInRecords", true, boundedInRecords},
		{"DemandIsBoundedInBytes", true, boundedInBytes},
		{"AFailedRecordIsRetriedAheadOfItsKeyAlone", true, retryInPlace},
		{"ARejectionIsAcknowledgedAndNeverRetried", true, rejection},
		{"AMalformedRecordIsDeadLetteredAtOnce", true, malformed},
		{"ARecordIsDeadLetteredWhenItsAttemptsRunOut", true, attemptsRunOut},
		{"ARecordStaysUntilItsDeadLetterIsStored", h.Durable, sinkFails},
		{"AnUnknownTypeParksItsKeyForANewerRelease", true, unknownType},
		{"ARecordIsAcknowledgedOnlyAfterItsHandlerEnds", h.Durable, acknowledgedAfterTheEnd},
		{"AStopUnderTrafficLosesAndRepeatsNothing", true, stopUnderTraffic},
		{"ABacklogDoesNotTurnAStopIntoAForce", h.Durable, stopWithBacklog},
		{"AFatalFailureHandsBackWhatItInterrupts", h.Durable, fatalFailure},
		{"AForceUnderTrafficLosesNothing", h.Durable, forceUnderTraffic},
		{"AnIdleStopIsPrompt", true, idleStop},
		{"AStopLeavesNoGoroutine", true, func(r *trial) { noLeak(r, (*service).stop) }},
		{"AForceLeavesNoGoroutine", true, func(r *trial) { noLeak(r, (*service).force) }},
	} {
		if c.applies {
			checks = append(checks, c)
		}
	}
	return checks
}

func (c check) run(t testing.TB, h Harness) {
	h.Parts, h.Traffic = cmp.Or(h.Parts, 1), cmp.Or(h.Traffic, 2000)
	r := &trial{TB: t, Harness: h, published: history{}}
	before := goleak.IgnoreCurrent()
	t.Cleanup(func() { // registered first, so it runs after the topic's own
		if r.checkLeaks {
			r.awaitNoGoroutines(before)
		}
		if t.Failed() {
			t.Logf("the service logged:\n%s", r.logged())
		}
	})
	r.topic = h.NewTopic(t)
	c.test(r)
}
