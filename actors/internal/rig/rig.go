// Package rig is what the tests of projections, sagas and the relay share: runtimes that stand in
// for processes, each with a link of its own to one database.
package rig

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/memstore"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

// Amount is an account's command and its event. A negative one is a withdrawal.
type Amount int

// ErrOverdrawn rejects a withdrawal of more than the balance.
var ErrOverdrawn = errors.New("overdrawn")

// Accounts is a kind whose state is a balance, and whose commands make an event of each amount.
type Accounts = aggregate.Kind[Amount, []Amount, Amount]

// NewAccounts registers a kind of account.
func NewAccounts(root *supervisor.Root, name string, store eventstore.Store) *Accounts {
	return aggregate.New(root, name, store, aggregate.Behavior[Amount, []Amount, Amount]{
		Decide: func(_ aggregate.Meta, balance Amount, amounts []Amount) ([]Amount, error) {
			if balance+amounts[0] < 0 {
				return nil, ErrOverdrawn
			}
			return amounts, nil
		},
		Evolve: func(balance, amount Amount) Amount { return balance + amount },
		Events: []Amount{0},
	})
}

// NewRoot returns a silent root, which is forced when the test ends.
func NewRoot(t *testing.T) *supervisor.Root {
	t.Helper()
	root := supervisor.New(supervisor.Config{Logger: slog.New(slog.DiscardHandler)})
	t.Cleanup(func() { _, _ = root.Force() })
	return root
}

// Process is a runtime with accounts.
type Process struct {
	Root     *supervisor.Root
	Store    eventstore.LogStore
	Link     *Link
	Accounts *Accounts

	t *testing.T
}

// New returns a process that has not started.
func New(t *testing.T, db *memstore.Database) *Process {
	t.Helper()
	p := &Process{Root: NewRoot(t), Link: &Link{Database: db}, t: t}
	p.Store = eventstore.NewWithLog(p.Root, "memory", p.Link, eventstore.Limits{})
	p.Accounts = NewAccounts(p.Root, "account", p.Store)
	return p
}

// Start starts the process.
func (p *Process) Start() *Process {
	require.NoError(p.t, p.Root.Start(p.t.Context()))
	return p
}

// Stop stops the process, which must be clean and take less than within.
func (p *Process) Stop(within time.Duration) shutdown.Report {
	p.t.Helper()
	report, err := p.Root.Stop(p.t.Context())
	require.NoError(p.t, err)
	require.Equal(p.t, shutdown.Clean, report.Outcome)
	require.Less(p.t, report.Duration, within)
	return report
}

// Crash ends the process with no last word to the database.
func (p *Process) Crash() {
	p.Link.Down.Store(true)
	_, _ = p.Root.Force()
}

// Add gives an account one command.
func (p *Process) Add(key string, amounts ...Amount) {
	p.t.Helper()
	_, err := p.Accounts.Ask(p.t.Context(), key, amounts)
	require.NoError(p.t, err)
}

// Balance reads an account.
func (p *Process) Balance(key string) Amount {
	p.t.Helper()
	result, err := p.Accounts.Read(p.t.Context(), key)
	require.NoError(p.t, err)
	return result.State
}

// Flood adds to an account every millisecond, until stop is called.
func (p *Process) Flood(key string) (stop func()) {
	ctx, cancel := context.WithCancel(p.t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
			_, _ = p.Accounts.Ask(context.WithoutCancel(ctx), key, []Amount{1})
		}
	}()
	return func() { cancel(); <-done }
}

// Link is one process's way to the database, with faults to switch on.
type Link struct {
	*memstore.Database
	// Down fails appends, and what a subscription asks of the log.
	Down atomic.Bool
	// Forgetful drops the checkpoints that it is given, so that the next runner replays.
	Forgetful atomic.Bool
	// HeldBack hides the log from readers, as an open transaction may.
	HeldBack atomic.Bool
	// Stall is how long the next claim takes to reach the database, whatever its deadline.
	Stall atomic.Int64
	// Read counts the entries that have been read.
	Read atomic.Int64
	// Latency delays each of the calls that Down fails. Set it before start-up.
	Latency time.Duration
}

func through[T any](l *Link, call func() (T, error)) (none T, _ error) {
	if time.Sleep(l.Latency); l.Down.Load() {
		return none, errors.New("the link is down")
	}
	return call()
}

// Append implements [eventstore.Driver].
func (l *Link) Append(ctx context.Context, batch []eventstore.Append, results []error) error {
	_, err := through(l, func() (bool, error) { return true, l.Database.Append(ctx, batch, results) })
	return err
}

// ReadLog implements [eventstore.Log].
func (l *Link) ReadLog(ctx context.Context, after eventstore.Position, limit int) ([]eventstore.Entry, error) {
	if l.HeldBack.Load() {
		return nil, nil
	}
	entries, err := through(l, func() ([]eventstore.Entry, error) { return l.Database.ReadLog(ctx, after, limit) })
	l.Read.Add(int64(len(entries)))
	return entries, err
}

// Head implements [eventstore.Log].
func (l *Link) Head(ctx context.Context) (eventstore.Position, error) {
	return through(l, func() (eventstore.Position, error) { return l.Database.Head(ctx) })
}

// Claim implements [eventstore.Log].
func (l *Link) Claim(ctx context.Context, name, owner string, term time.Duration) (eventstore.Position, error) {
	if stall := l.Stall.Swap(0); stall > 0 {
		time.Sleep(time.Duration(stall))
		ctx = context.WithoutCancel(ctx)
	}
	return through(l, func() (eventstore.Position, error) { return l.Database.Claim(ctx, name, owner, term) })
}

// SaveCheckpoint implements [eventstore.Log].
func (l *Link) SaveCheckpoint(ctx context.Context, name, owner string, at eventstore.Position) error {
	if l.Forgetful.Load() {
		return nil
	}
	_, err := through(l, func() (bool, error) { return true, l.Database.SaveCheckpoint(ctx, name, owner, at) })
	return err
}
