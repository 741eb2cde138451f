package saga_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors/internal/rig"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/memstore"
)

const delay = 20*time.Second + 500*time.Microsecond // finer than a store keeps

var clock = script{
	"set":    func(r *reaction, _ *process) { r.After("alarm", delay, "rang") },
	"reset":  func(r *reaction, _ *process) { r.After("alarm", delay, "rang later") },
	"cancel": func(r *reaction, _ *process) { r.Cancel("alarm") },
	"other":  func(r *reaction, _ *process) { r.Cancel("another") },
	"undo":   func(r *reaction, _ *process) { r.After("alarm", delay, "rang"); r.Cancel("alarm") },
	"redo":   func(r *reaction, _ *process) { r.Cancel("alarm"); r.After("alarm", delay, "rang") },
	"tick":   func(r *reaction, _ *process) { r.After("alarm", 300*time.Millisecond, "tick") },
	"hope": func(r *reaction, _ *process) {
		r.Call("ask", func(context.Context, string) (word, error) { return "", errors.New("down") }, failure)
		r.After("alarm", delay, "rang")
	},
}

func TestATimerHoldsNoStopSurvivesRestartsAndFiresOnTimeOnce(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		p := start(t, db, clock)
		p.say("s", "set")
		p.Stop(200 * time.Millisecond)
		start(t, db, clock).Crash()
		p = start(t, db, clock)
		start(t, db, clock)
		time.Sleep(3 * delay)
		p.expect("s", "set", "rang")
		require.GreaterOrEqual(t, p.when("s"), delay)
		require.Less(t, p.when("s"), delay+2*time.Millisecond)
	})
}

func TestATimerThatFellDueWhileNothingRanFiresAtStartUp(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		p := start(t, db, clock)
		p.say("s", "set")
		p.Stop(time.Second)
		time.Sleep(time.Hour)
		p = start(t, db, clock)
		time.Sleep(time.Millisecond)
		p.expect("s", "set", "rang")
	})
}

func TestTheLastWordOnATimerCounts(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		p := start(t, db, clock)
		endings := map[word][]word{"cancel": nil, "undo": nil, "reset": {"rang later"}, "redo": {"rang"}, "other": {"rang"}}
		for second := range endings {
			p.say(string(second), "set")
		}
		time.Sleep(time.Second)
		for second := range endings {
			p.say(string(second), second)
		}
		time.Sleep(2 * delay)
		for second, ending := range endings {
			p.expect(string(second), append([]word{"set", second}, ending...)...)
		}
		require.Greater(t, p.when("reset"), delay+time.Second)
		left, err := db.Timers(t.Context(), "saga story", 1)
		require.NoError(t, err)
		require.Empty(t, left)
	})
}

func TestACancellationCountsHoweverManyEventsCameBetween(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		p := start(t, db, clock)
		p.say("s", "set")
		for range 300 {
			p.say("s", "noise")
		}
		p.say("s", "cancel")
		time.Sleep(2 * delay)
		require.Equal(t, 302, stored(t, db, "s"))
	})
}

func TestATimerThatSetsItselfAgainIsPeriodicAndHoldsNoStop(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		p := start(t, db, clock)
		p.say("s", "tick")
		time.Sleep(3100 * time.Millisecond)
		p.Stop(200 * time.Millisecond)
		require.Equal(t, 11, stored(t, db, "s"))
	})
}

func TestATimerExpiresWhileACallKeepsFailing(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		p := start(t, db, clock)
		p.say("s", "hope")
		time.Sleep(delay + time.Second)
		p.expect("s", "hope", "rang")
	})
}

func TestAStoredTimerKeepsItsFormatAndANewerOneIsKeptUnfired(t *testing.T) {
	rig.Bubble(t, func(t *testing.T, db *memstore.Database) {
		p := start(t, db, clock)
		p.say("s", "set")
		time.Sleep(time.Second)
		timers, err := db.Timers(t.Context(), "saga story", 1)
		require.NoError(t, err)
		require.JSONEq(t, `{"format":1,"key":"cw==","seq":1,"version":1,"name":"YWxhcm0=","crc32":"538d0ce2"}`, string(timers[0].Body))

		timers[0].Body = []byte(`{"format":2,"key":"cw==","seq":1,"version":1,"name":"YWxhcm0="}`)
		require.NoError(t, db.SetTimer(t.Context(), "saga story", timers[0]))
		time.Sleep(2 * delay)
		p.expect("s", "set")
		require.ErrorIs(t, p.stuck(), eventstore.ErrFormat)
	})
}
