package intake_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/internal/fakebroker"
	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/supervisor/policy"
)

type step struct {
	Do     string
	Key    string
	Millis int
}

var steps = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
	return step{
		rapid.SampledFrom([]string{"publish", "publish", "publish", "wait", "reassign", "restart", "force", "fail", "outage"}).Draw(t, "do"),
		rapid.SampledFrom([]string{"a", "b", "c", "-"}).Draw(t, "key"),
		rapid.IntRange(0, 300).Draw(t, "millis"),
	}
}), 5, 40)

// Only a force may repeat a record. Nothing may lose one or change a key's order.
func TestRecordsSurviveAnyMixOfFaultsTermsAndStops(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		plan := steps.Draw(rt, "steps")
		cfg := intake.Config{MaxRecords: rapid.IntRange(1, 8).Draw(rt, "records"), MaxBytes: rapid.IntRange(1, 40).Draw(rt, "bytes")}
		linger := time.Duration(rapid.IntRange(0, 2).Draw(rt, "linger")) * 50 * time.Millisecond
		var published, handled []string
		var left []int64
		fakeclock.Test(t, func(t *testing.T) { published, handled, left = play(t, plan, cfg, linger) })

		require.Empty(rt, left)
		if slices.ContainsFunc(plan, func(s step) bool { return s.Do == "force" }) {
			var firsts []string
			for _, value := range handled {
				if !slices.Contains(firsts, value) {
					firsts = append(firsts, value)
				}
			}
			handled = firsts
		}
		require.ElementsMatch(rt, published, handled)
		for _, key := range "abc" {
			other := func(value string) bool { return rune(value[0]) != key }
			require.Equal(rt, slices.DeleteFunc(slices.Clone(published), other), slices.DeleteFunc(slices.Clone(handled), other))
		}
	})
}

func play(t *testing.T, plan []step, cfg intake.Config, linger time.Duration) (published, handled []string, left []int64) {
	var failures, outages atomic.Int32
	spend := func(budget *atomic.Int32) error {
		if n := budget.Load(); n > 0 && budget.CompareAndSwap(n, n-1) {
			return policy.Unavailable(errDown)
		}
		return nil
	}
	queue := new(fakebroker.Queue)
	begin := func() *rig {
		r := newRig(t, queue)
		r.cfg, r.traits.Linger = cfg, linger
		r.fetchFault, r.settleFault = func() error { return spend(&outages) }, func(*intake.Batch) error { return spend(&outages) }
		r.handle = func(ctx context.Context, value string) error {
			if err := slow(value, time.Duration(value[len(value)-1]%4)*40*time.Millisecond)(ctx, value); err != nil {
				return err
			}
			return spend(&failures)
		}
		r.start()
		return r
	}
	r := begin()
	for i, s := range plan {
		switch s.Do {
		case "publish":
			published = append(published, fmt.Sprint(s.Key, i))
			r.publish(published[len(published)-1])
		case "wait":
			time.Sleep(time.Duration(s.Millis) * time.Millisecond)
		case "reassign":
			r.reassign()
		case "fail":
			failures.Store(2)
		case "outage":
			outages.Store(3)
		default:
			if s.Do == "force" {
				_, _ = r.root.Force()
			} else {
				r.stop()
			}
			synctest.Wait()
			handled, r = append(handled, r.see(&r.handled)...), begin()
		}
	}
	pass(time.Minute)
	require.Equal(t, intake.Room{Records: cfg.MaxRecords, Bytes: cfg.MaxBytes}, r.intake.Parts()[0].Room)
	r.stop()
	return published, append(handled, r.handled...), queue.Left()
}
