// Package loadtest drives a ledger over HTTP and keeps its own books of what was acknowledged, so
// that it can tell if a stop or a crash has lost or repeated a command.
package loadtest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// clients is how many requests are in flight at once.
const clients = 128

// Load is a fixed series of deposits and withdrawals, on accounts that must be new, and the answers
// so far. Make one call of Send, Repeat or Check at a time.
type Load struct {
	commands int

	mu       sync.Mutex
	next     int   // the first command that has never been sent
	repeats  []int // commands that got no answer in an earlier Send
	failed   []int // commands that have got none in the latest
	expected []statement
	tally    Tally
}

// Tally counts a load's commands by their answer.
type Tally struct {
	Accepted   int // 200
	Rejected   int // 409, for a withdrawal
	Unanswered int // 503, or a connection that failed: the next Send repeats them
}

// Answered counts the commands that have their final answer.
func (t Tally) Answered() int { return t.Accepted + t.Rejected }

// New returns a load that has sent nothing yet.
func New(commands, accounts int) *Load {
	return &Load{commands: commands, expected: make([]statement, accounts)}
}

// Tally returns the counts so far.
func (l *Load) Tally() Tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	tally := l.tally
	tally.Unanswered = len(l.repeats) + len(l.failed)
	return tally
}

// Send sends the commands that have no answer yet to the ledger at url, each always under the same
// Idempotency-Key. It returns when none is left, or when every client has found the ledger gone. An
// answer that a ledger must not give is an error.
//
// After each answer it calls progress, one call at a time, with the number answered so far.
func (l *Load) Send(ctx context.Context, url string, progress func(answered int)) error {
	return l.send(ctx, url, true, progress)
}

// Repeat is Send for only those commands that were sent before and got no answer.
func (l *Load) Repeat(ctx context.Context, url string) error {
	return l.send(ctx, url, false, func(int) {})
}

func (l *Load) send(ctx context.Context, url string, fresh bool, progress func(int)) error {
	l.mu.Lock()
	l.repeats, l.failed = append(l.repeats, l.failed...), nil
	l.mu.Unlock()

	client := newClient()
	defer client.CloseIdleConnections()
	group, ctx := errgroup.WithContext(ctx)
	for range clients {
		group.Go(func() error {
			for n, ok := l.take(fresh); ok; n, ok = l.take(fresh) {
				c := l.command(n)
				status, body, err := c.post(ctx, client, url)
				if err != nil || status == http.StatusServiceUnavailable {
					l.putBack(n)
					break
				}
				if status != http.StatusOK && (status != http.StatusConflict || c.change > 0) {
					return fmt.Errorf("command %d was answered with %d: %s", n, status, body)
				}
				l.book(c, status == http.StatusOK, progress)
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

func (l *Load) take(fresh bool) (n int, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last := len(l.repeats) - 1; last >= 0 {
		n, l.repeats = l.repeats[last], l.repeats[:last]
		return n, true
	}
	if !fresh || l.next == l.commands {
		return 0, false
	}
	l.next++
	return l.next - 1, true
}

func (l *Load) putBack(n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failed = append(l.failed, n)
}

func (l *Load) book(c command, accepted bool, progress func(int)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if accepted {
		l.tally.Accepted++
		l.expected[c.account].Balance += c.change
		l.expected[c.account].Version++
	} else {
		l.tally.Rejected++
	}
	progress(l.tally.Answered())
}

type command struct {
	n, account int
	change     int64
}

// command returns the nth command, which is the same every time. A third are withdrawals.
func (l *Load) command(n int) command {
	random := rand.New(rand.NewPCG(uint64(n), 1))
	c := command{n: n, account: n % len(l.expected), change: 1 + random.Int64N(1000)}
	if random.IntN(3) == 0 {
		c.change = -c.change
	}
	return c
}

func (c command) post(ctx context.Context, client *http.Client, url string) (status int, body []byte, err error) {
	operation, amount := "/deposit", c.change
	if amount < 0 {
		operation, amount = "/withdraw", -amount
	}
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, accountURL(url, c.account)+operation,
		strings.NewReader(fmt.Sprintf(`{"amount": %d}`, amount)))
	if err != nil {
		return 0, nil, err
	}
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Idempotency-Key", fmt.Sprint("command-", c.n))
	return do(client, r)
}
