package storebench

import (
	"cmp"
	"context"
	cryptorand "crypto/rand"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lull-go/lull/bench"
)

// service is an engine: a bank that takes only deposits.
type service interface {
	// deposit returns the balance, once it is durable.
	deposit(ctx context.Context, key, requestID string, d deposit) (int64, error)
	// stored returns the balance that the store holds.
	stored(ctx context.Context, key string) (int64, error)
	close() error
}

// load is callers who each wait for one deposit of 1 before they send the next. It ends after so
// many commands or so long, whichever is first.
type load struct {
	keys, callers, commands int
	duration                time.Duration
}

// told is what a key's callers were told. Its balances must be 1 to n, each once.
type told struct {
	key    string
	n, sum atomic.Int64
}

// run measures the load after one command to every key.
func (l load) run(ctx context.Context, s service) (bench.Sample, error) {
	const idLength = 32
	random := make([]byte, (l.keys+l.commands)*idLength/2)
	cryptorand.Read(random)
	ids := hex.EncodeToString(random)
	accounts := make([]told, l.keys)
	for i := range accounts {
		accounts[i].key = fmt.Sprint(ids[:8], "-", i) // a server keeps those of earlier runs
	}
	send := func(t *told, n int) error {
		balance, err := s.deposit(ctx, t.key, ids[n*idLength:][:idLength], deposit{1})
		t.n.Add(1)
		t.sum.Add(balance)
		return err
	}
	if _, err := l.spread(l.keys, time.Hour, func(n int) error { return send(&accounts[n], n) }); err != nil {
		return bench.Sample{}, err
	}

	latencies := bench.NewLatencies()
	sample, err := bench.Measure(ctx, func() (int, error) {
		return l.spread(l.commands, l.duration, func(n int) error {
			began := time.Now()
			err := send(&accounts[rand.N(l.keys)], l.keys+n)
			latencies.Record(time.Since(began))
			return err
		})
	})
	if err != nil {
		return sample, err
	}
	latencies.Drain(sample.Figures)

	for i := range accounts {
		n := accounts[i].n.Load()
		stored, err := s.stored(ctx, accounts[i].key)
		if err != nil {
			return sample, err
		}
		sample.Faults.Lost += max(n-stored, 0)
		if stored > n || accounts[i].sum.Load() != n*(n+1)/2 {
			sample.Faults.Misordered++
		}
	}
	return sample, nil
}

// spread has the callers do each number below most, until the time is up or one of them fails.
func (l load) spread(most int, within time.Duration, do func(n int) error) (done int, _ error) {
	var next atomic.Int64
	var over atomic.Bool
	defer time.AfterFunc(within, func() { over.Store(true) }).Stop()
	var callers sync.WaitGroup
	errs := make([]error, l.callers)
	for i := range errs {
		callers.Go(func() {
			for n := int(next.Add(1)); n <= most; n = int(next.Add(1)) {
				if errs[i] = do(n - 1); errs[i] != nil {
					over.Store(true)
				}
				if over.Load() {
					return
				}
			}
		})
	}
	callers.Wait()
	return min(int(next.Load()), most), cmp.Or(errs...)
}
