package mailbox_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/mailbox"
)

func TestABudgetIsNeverOverspentAndIsMostlyUsable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.SampledFrom([]int{1, 7, 2048, 9000}).Draw(t, "limit")
		budget := mailbox.NewBudget(limit)
		var purses [mailbox.Shards]mailbox.Purse
		var held [mailbox.Shards]int
		spent := 0
		for range 10 {
			stride, n := rapid.IntRange(0, 3).Draw(t, "stride"), rapid.IntRange(0, limit+1).Draw(t, "messages")
			taking := rapid.Bool().Draw(t, "taking")
			for i := range n {
				switch shard := i * stride % mailbox.Shards; {
				case !taking && held[shard] > 0:
					budget.Give(&purses[shard], 1)
					held[shard]--
					spent--
				case !taking:
				case budget.Take(&purses[shard], 0):
					held[shard]++
					spent++
				case spent < limit*7/8:
					t.Fatalf("refused with only %d spent", spent)
				}
			}
			require.LessOrEqual(t, spent, limit)
		}
	})
}

func TestAnOverdraftIsBoundedAndRepaidBeforeSendersWake(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		budget := mailbox.NewBudget(1)
		var purse mailbox.Purse
		require.True(t, budget.Take(&purse, 0))
		require.True(t, budget.Take(&purse, 1))
		require.False(t, budget.Take(&purse, 1))

		woken := make(chan error, 1)
		go func() { woken <- budget.Wait(t.Context()) }()
		budget.Give(&purse, 1)
		synctest.Wait()
		require.Empty(t, woken)
		budget.Give(&purse, 1)
		require.NoError(t, <-woken)

		require.True(t, budget.Take(&purse, 0))
		time.AfterFunc(time.Second, budget.Close)
		require.NoError(t, budget.Wait(t.Context()))
	})
}

func TestALineWakesInOrderAndPassesOverThoseWhoLeft(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var line mailbox.Line
		woken := make(chan int, 3)
		impatient, cancel := context.WithCancel(t.Context())
		for i, ctx := range []context.Context{impatient, t.Context(), t.Context()} {
			go func() {
				mu.Lock()
				defer mu.Unlock()
				if line.Wait(ctx, &mu) == nil {
					woken <- i
				}
			}()
			synctest.Wait()
		}
		cancel()
		for want := 1; want <= 2; want++ {
			synctest.Wait()
			require.Empty(t, woken)
			mu.Lock()
			line.Wake(1)
			mu.Unlock()
			require.Equal(t, want, <-woken)
		}
	})
}
