package intake_test

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/internal/fakebroker"
	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is a service on a queue whose terms and faults a test controls. A record's value is its key's
// letter and a number, such as "a1", and a value that begins with "-" has no key.
type rig struct {
	*fakebroker.Queue
	t      *testing.T
	root   *supervisor.Root
	intake *intake.Intake

	// Set before start.
	traits      intake.Traits
	cfg         intake.Config
	kind        actors.Config
	handle      func(ctx context.Context, value string) error
	decode      func(*intake.Record) (string, error)
	serveFault  func() error
	fetchFault  func() error
	settleFault func(*intake.Batch) error

	mu                      sync.Mutex
	revoke                  context.CancelFunc
	terms, settles          int
	handled                 []string
	done, back, interrupted []string
	log                     strings.Builder
}

// bubble runs a test on a virtual clock.
func bubble(t *testing.T, test func(*testing.T, *rig)) {
	fakeclock.Test(t, func(t *testing.T) {
		r := newRig(t, new(fakebroker.Queue))
		defer func() { _, _ = r.root.Force() }()
		test(t, r)
	})
}

func newRig(t *testing.T, queue *fakebroker.Queue) *rig {
	r := &rig{Queue: queue, t: t, traits: queue.Traits()}
	r.root = supervisor.New(supervisor.Config{Logger: slog.New(slog.NewTextHandler(r, nil))})
	r.decode = func(record *intake.Record) (string, error) { return string(record.Value), nil }
	return r
}

func (r *rig) start() {
	kind := actors.New(r.root, "test", func(string) *rig { return r }, r.kind)
	r.intake = intake.New(r.root, r, intake.To(kind, r.decode), r.cfg)
	require.NoError(r.t, r.root.Start(context.Background()))
	synctest.Wait()
}

func (r *rig) stop() shutdown.Report {
	report, err := r.root.Stop(context.Background())
	require.NoError(r.t, err)
	return report
}

func (r *rig) publish(values ...string) {
	var messages []producer.Message
	for _, value := range values {
		messages = append(messages, producer.Message{Key: strings.TrimPrefix(value[:1], "-"), Value: []byte(value)})
	}
	require.NoError(r.t, r.Publish(context.Background(), messages))
	synctest.Wait()
}

// reassign ends the term. The next begins when it has drained.
func (r *rig) reassign() {
	r.locked(func() { r.revoke() })
	synctest.Wait()
}

func (r *rig) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

// see returns a copy of one of the rig's lists.
func (r *rig) see(list *[]string) (values []string) {
	r.locked(func() { values = slices.Clone(*list) })
	return values
}

func (r *rig) logged(text string) (times int) {
	r.locked(func() { times = strings.Count(r.log.String(), text) })
	return times
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) Receive(ctx context.Context, value string) (_ struct{}, err error) {
	if r.handle != nil {
		err = r.handle(ctx, value)
	}
	if err == nil {
		r.locked(func() { r.handled = append(r.handled, value) })
	}
	return struct{}{}, err
}

func (r *rig) Traits() intake.Traits { return r.traits }

func (r *rig) Serve(ctx context.Context, feed *intake.Feed) error {
	for ctx.Err() == nil {
		if r.serveFault != nil {
			if err := r.serveFault(); err != nil {
				return err
			}
		}
		term, revoke := context.WithCancel(ctx)
		r.locked(func() { r.revoke, r.terms = revoke, r.terms+1 })
		feed.Consume(term, "part", faulty{r, r.Reader()})
		revoke()
	}
	return nil
}

type faulty struct {
	*rig
	reader intake.Reader
}

func (f faulty) Fetch(ctx context.Context, room intake.Room) ([]intake.Record, error) {
	if f.fetchFault != nil {
		if err := f.fetchFault(); err != nil {
			return nil, err
		}
	}
	return f.reader.Fetch(ctx, intake.Room{Records: room.Records + 2}) // more than it was asked for
}

func (f faulty) Settle(ctx context.Context, batch *intake.Batch) error {
	if f.settleFault != nil {
		if err := f.settleFault(batch); err != nil {
			return err
		}
	}
	f.locked(func() {
		f.settles++
		for list, records := range map[*[]string][]*intake.Record{&f.done: batch.Done, &f.back: batch.Back, &f.interrupted: batch.Interrupted} {
			for _, record := range records {
				*list = append(*list, string(record.Value))
			}
		}
	})
	return f.reader.Settle(ctx, batch)
}

// during returns a fault that lasts for a time from now.
func during(d time.Duration, err error) func() error {
	end := time.Now().Add(d)
	return func() error {
		if time.Now().Before(end) {
			return err
		}
		return nil
	}
}

// slow returns a handler that takes a time over one value, unless it is forced.
func slow(value string, d time.Duration) func(context.Context, string) error {
	return func(ctx context.Context, v string) error {
		if v == value {
			select {
			case <-time.After(d):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	}
}

// on returns a handler that meets one value with a fault.
func on(value string, fault func() error) func(context.Context, string) error {
	return func(_ context.Context, v string) error {
		if v == value {
			return fault()
		}
		return nil
	}
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}
