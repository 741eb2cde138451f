package kafkaintake_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/kafkaintake"
	"github.com/lull-go/lull/internal/kafkaclient/kafkatest"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

const (
	topic = kafkatest.Topic
	group = "billing"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var brisk = policy.Backoff{Min: 5 * time.Millisecond, Max: 50 * time.Millisecond}

func configFor(cluster *kfake.Cluster) kafkaintake.Config {
	return kafkaintake.Config{
		Brokers: cluster.ListenAddrs(), Topics: []string{topic}, Group: group,
		HeartbeatInterval: 30 * time.Millisecond, CommitInterval: 5 * time.Millisecond, Intake: intake.Config{Backoff: brisk},
	}
}

// rig is a cluster, and what the members of one group on it have handled and logged.
type rig struct {
	*kfake.Cluster
	t    *testing.T
	peer *kgo.Client

	mu      sync.Mutex
	changed chan struct{}
	handled []intake.Record
	logs    strings.Builder
}

func newRig(t *testing.T, partitions int32, opts ...kfake.Opt) *rig {
	t.Parallel()
	cluster := kafkatest.Cluster(t, partitions, opts...)
	return &rig{Cluster: cluster, t: t, peer: kafkatest.Peer(t, cluster.ListenAddrs()), changed: make(chan struct{})}
}

func (r *rig) change(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
	close(r.changed)
	r.changed = make(chan struct{})
}

func (r *rig) await(what string, done func() bool) {
	r.t.Helper()
	for patience := kafkatest.Patience(r.t); ; {
		r.mu.Lock()
		ok, changed, handled, logs := done(), r.changed, len(r.handled), r.logs.String()
		r.mu.Unlock()
		if ok {
			return
		}
		select {
		case <-changed:
		case <-patience.Done():
			r.t.Fatalf("gave up waiting for %s, with %d handled; logs:\n%s", what, handled, logs)
		}
	}
}

func (r *rig) Write(line []byte) (int, error) {
	r.change(func() { r.logs.Write(line) })
	return len(line), nil
}

func (r *rig) awaitLog(text string) {
	r.t.Helper()
	r.await("the log line "+text, func() bool { return strings.Contains(r.logs.String(), text) })
}

func (r *rig) awaitHandled(n int) []intake.Record {
	r.t.Helper()
	r.await(fmt.Sprint(n, " records"), func() bool { return len(r.handled) >= n })
	return r.records()
}

func (r *rig) records() []intake.Record {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.handled)
}

func offsetsOf(records []intake.Record) (offsets []int64) {
	for _, r := range records {
		offsets = append(offsets, r.Offset)
	}
	return offsets
}

func span(from, to int64) (offsets []int64) {
	for ; from < to; from++ {
		offsets = append(offsets, from)
	}
	return offsets
}

func (r *rig) awaitGroup(done func(*kfake.GroupInfo) bool) *kfake.GroupInfo {
	r.t.Helper()
	info, err := r.WaitGroupInfo(kafkatest.Patience(r.t), group, func(g *kfake.GroupInfo) bool { return g != nil && done(g) })
	require.NoError(r.t, err, "the group is %+v", r.GroupInfo(group))
	return info
}

func (r *rig) awaitMembers(n int) *kfake.GroupInfo {
	r.t.Helper()
	return r.awaitGroup(func(g *kfake.GroupInfo) bool { return g.State == "Stable" && len(g.Members) == n })
}

// awaitCommit and commit look at partition 0.
func (r *rig) awaitCommit(offset int64) {
	r.t.Helper()
	r.awaitGroup(func(g *kfake.GroupInfo) bool { c, ok := g.Commits[topic][0]; return ok && c.Offset == offset })
}

func (r *rig) commit() kfake.GroupCommit { return r.GroupInfo(group).Commits[topic][0] }

// numbered returns records whose values count up from first.
func numbered(first, n int, key func(i int) string) (records []*kgo.Record) {
	for i := first; i < first+n; i++ {
		records = append(records, kgo.KeyStringRecord(key(i), strconv.Itoa(i)))
	}
	return records
}

func ownKey(i int) string { return "k" + strconv.Itoa(i) }

func keysOf(keys ...string) []*kgo.Record {
	return numbered(0, len(keys), func(i int) string { return keys[i] })
}

func (r *rig) publish(records []*kgo.Record) {
	r.t.Helper()
	require.NoError(r.t, r.peer.ProduceSync(kafkatest.Patience(r.t), records...).FirstErr())
}

// plan describes a member. A record counts as handled once handle, which is optional, returns nil.
type plan struct {
	handle func(context.Context, intake.Record) error
	tune   func(*kafkaintake.Config)
	kind   func(*supervisor.Root, *actors.Config)
	root   supervisor.Config
}

type member struct {
	*supervisor.Root
	*intake.Intake
	t *testing.T
}

func (r *rig) wire(p plan) member {
	p.root.Logger = slog.New(slog.NewTextHandler(r, nil))
	root := kafkatest.Root(r.t, p.root)
	kindCfg, cfg := actors.Config{Policy: policy.Policy{Backoff: brisk}}, configFor(r.Cluster)
	if p.kind != nil {
		p.kind(root, &kindCfg)
	}
	if p.tune != nil {
		p.tune(&cfg)
	}
	kind := actors.New(root, "order", func(string) actors.Func[intake.Record, struct{}] {
		return func(ctx context.Context, record intake.Record) (_ struct{}, err error) {
			if p.handle != nil {
				err = p.handle(ctx, record)
			}
			if err == nil {
				r.change(func() { r.handled = append(r.handled, record) })
			}
			return struct{}{}, err
		}
	}, kindCfg)
	route := intake.To(kind, func(record *intake.Record) (intake.Record, error) { return *record, nil })
	return member{root, kafkaintake.New(root, cfg, route), r.t}
}

func (r *rig) start(p plan) member {
	r.t.Helper()
	m := r.wire(p)
	require.NoError(r.t, m.Start(kafkatest.Patience(r.t)))
	return m
}

func (m member) stop() shutdown.Report {
	m.t.Helper()
	report, err := m.Stop(kafkatest.Patience(m.t))
	require.NoError(m.t, err, "%v", report)
	return report
}

// poll waits for a state that sends no signal.
func poll(t *testing.T, what string, done func() bool) {
	t.Helper()
	require.Eventually(t, done, 30*time.Second, 2*time.Millisecond, what)
}

// latch holds a handler until it is opened.
type latch struct {
	reached, opened chan struct{}
	reach, open     func()
}

func newLatch(t *testing.T) *latch {
	l := &latch{reached: make(chan struct{}), opened: make(chan struct{})}
	l.reach, l.open = sync.OnceFunc(func() { close(l.reached) }), sync.OnceFunc(func() { close(l.opened) })
	t.Cleanup(l.open)
	return l
}

func (l *latch) hold() {
	l.reach()
	<-l.opened
}

func (l *latch) at(offset int64) func(context.Context, intake.Record) error {
	return func(_ context.Context, r intake.Record) error {
		if r.Offset == offset {
			l.hold()
		}
		return nil
	}
}

func (l *latch) await(t *testing.T) {
	t.Helper()
	select {
	case <-l.reached:
	case <-kafkatest.Patience(t).Done():
		t.Fatal("nothing reached the latch")
	}
}

// beginStop returns once the intake has been suspended.
func (m member) beginStop() {
	go func() { _, _ = m.Stop(context.Background()) }()
	poll(m.t, "the stop begins", func() bool { return m.Phase() != shutdown.Running })
}
