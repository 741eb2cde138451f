package kafkaintake

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/heartbeat"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/internal/kafkaclient"
	"github.com/lull-go/lull/internal/pause"
)

// generation is the time from one rebalance to the next.
type generation struct {
	*source
	id         int32
	member     string
	assigned   map[string][]int32 // this member's partitions
	partitions map[string][]int   // all of them

	term   context.Context
	end    context.CancelFunc
	began  time.Time
	expiry atomic.Int64 // of the session, as a duration since began
}

// run consumes the assigned partitions. It returns when the generation is over and they have been
// drained and committed; heartbeats go on until then.
func (g *generation) run(ctx context.Context, feed *intake.Feed) {
	g.term, g.end = context.WithCancel(ctx)
	defer g.end()
	g.began = time.Now()
	g.expiry.Store(int64(g.cfg.SessionTimeout))
	g.current.Store(g)
	defer g.current.Store(nil)

	var consumers, upkeep sync.WaitGroup
	var readers []*partition
	for topic, ids := range g.assigned {
		for _, id := range ids {
			p := newPartition(g, topic, id)
			readers = append(readers, p)
			consumers.Go(func() { feed.Consume(g.term, p.name, p) })
		}
	}
	beating, stopBeating := context.WithCancel(feed.Settling())
	upkeep.Go(func() { g.keepAlive(beating) })
	upkeep.Go(func() { g.watch(readers) })
	<-g.term.Done()
	consumers.Wait()
	stopBeating()
	upkeep.Wait()
}

// live reports whether the partitions are still this member's. It reads the clock itself, so that
// a process that was paused past its session starts nothing when it wakes.
func (g *generation) live() bool {
	if int64(time.Since(g.began)) > g.expiry.Load() {
		g.end()
	}
	return g.term.Err() == nil
}

func (g *generation) keepAlive(ctx context.Context) {
	for pause.For(ctx, g.cfg.HeartbeatInterval) == nil {
		sent := time.Since(g.began)
		switch err := g.beat(ctx); {
		case err == nil:
			g.expiry.Store(int64(sent + g.cfg.SessionTimeout))
		case deposed(err):
			g.end()
		default:
			g.logger.Debug("a heartbeat failed", "error", err)
			g.live()
		}
	}
}

// deposed reports whether the group has moved on, or is about to.
func deposed(err error) bool {
	return kafkaclient.IsAny(err, kafka.RebalanceInProgress, kafka.IllegalGeneration, kafka.UnknownMemberId)
}

// routedHeartbeat goes to the group's coordinator. The library's own goes to any broker.
type routedHeartbeat heartbeat.Request

func (*routedHeartbeat) ApiKey() protocol.ApiKey { return protocol.Heartbeat } //nolint:revive // kafka-go's name
func (h *routedHeartbeat) Group() string         { return h.GroupID }

func (g *generation) beat(ctx context.Context) error {
	response, err := kafkaclient.Call[*heartbeat.Response](ctx, g.client, g.cfg.SessionTimeout/2, &routedHeartbeat{
		GroupID: g.cfg.Group, GenerationID: g.id, MemberID: g.member,
	})
	if err != nil {
		return err
	}
	// The library reads the two fields in the wrong order, which puts the code in the low half of
	// the throttle time.
	if response.ThrottleTimeMs != 0 {
		return kafkaclient.Refusal(int16(response.ThrottleTimeMs))
	}
	return kafkaclient.Refusal(response.ErrorCode)
}

// watch ends the generation if a topic's partitions change, which no broker announces. It also
// keeps up the lag of partitions that are too full to fetch.
func (g *generation) watch(readers []*partition) {
	for pause.For(g.term, 5*g.cfg.HeartbeatInterval) == nil {
		layout, err := g.client.FreshLayout(g.term, g.cfg.RequestTimeout, g.cfg.Topics)
		if err != nil {
			continue // the fetches report an outage
		}
		for topic, known := range g.partitions {
			if now := len(layout.Partitions(topic)); now > 0 && now != len(known) {
				g.end()
			}
		}
		for _, p := range readers {
			p.refreshLag(g.term)
		}
	}
}
