//go:build integration

package ledger_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/integration/internal/servers"
)

func TestEachStoreKeepsTheBooksThroughARestart(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB, ...servers.Option) *servers.Server{
		"postgres": servers.Postgres, "mongodb": servers.Mongo, "redis": servers.Redis,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url, data := start(t, servers.Private()).URL, t.TempDir()
			first := serve(t, data, "--store", url)
			ts := openAccounts(first)
			ts.interrupt(first, 20, syscall.SIGTERM)
			first.requireNothingLost()
			assert.NoFileExists(t, filepath.Join(data, "ledger.db"))

			second := serve(t, t.TempDir(), "--store", url)
			ts.settle(second)
			second.stop()
		})
	}
}

// call adds to a balance, or takes from it, or with a change of 0 reads it.
type call struct {
	account string
	change  int64
}

// oneAccount is an account that takes one call at a time. Its state is its answer to a read.
var oneAccount = porcupine.Model{
	Init: func() any { return reply{Code: http.StatusNotFound} },
	Step: func(state, input, output any) (bool, any) {
		now, change := state.(reply), input.(call).change
		switch {
		case now.Balance+change < 0:
			return output == reply{Code: http.StatusConflict}, now
		case change != 0:
			now = reply{Code: http.StatusOK, Balance: now.Balance + change, Version: now.Version + 1}
		}
		return output == now, now
	},
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		byAccount := map[string][]porcupine.Operation{}
		for _, op := range history {
			account := op.Input.(call).account
			byAccount[account] = append(byAccount[account], op)
		}
		return slices.Collect(maps.Values(byAccount))
	},
}

func (l ledger) call(c call, key string) reply {
	switch path := "/accounts/" + c.account; {
	case c.change > 0:
		return l.ask(path+"/deposit", amount(c.change), key)
	case c.change < 0:
		return l.ask(path+"/withdraw", amount(-c.change), key)
	default:
		return l.get(path)
	}
}

func TestTwoProcessesOnOnePostgreSQLDatabaseAreLinearizable(t *testing.T) {
	t.Parallel()
	const clients, calls = 8, 100
	url := servers.Postgres(t, servers.Private()).URL
	pair := []ledger{serve(t, t.TempDir(), "--store", url), serve(t, t.TempDir(), "--store", url)}

	history, began := make([]porcupine.Operation, clients*calls), time.Now()
	var group sync.WaitGroup
	for id := range clients {
		group.Go(func() {
			random := rand.New(rand.NewPCG(uint64(id), 2))
			for n := id * calls; n < (id+1)*calls; n++ {
				// Withdrawals outweigh deposits, so balances stay low and stale state would show.
				c := call{holder(random.IntN(3)), []int64{0, 0, 2, 3, -1, -3, -5}[random.IntN(7)]}
				op := porcupine.Operation{ClientId: id, Input: c, Call: int64(time.Since(began))}
				op.Output = pair[random.IntN(2)].call(c, fmt.Sprint(n))
				op.Return = int64(time.Since(began))
				history[n] = op
			}
		})
	}
	group.Wait()
	require.Equal(t, porcupine.Ok, porcupine.CheckOperationsTimeout(oneAccount, history, patience))

	rejected, balance := 0, int64(0)
	for _, op := range history {
		if op.Output.(reply).Code == http.StatusConflict {
			rejected++
		} else {
			balance += op.Input.(call).change
		}
	}
	assert.Positive(t, rejected)
	for _, l := range pair {
		assert.Equal(t, reply{Code: http.StatusOK, Accounts: 3, Balance: balance}, l.get("/totals"))
		l.stop()
	}
}
