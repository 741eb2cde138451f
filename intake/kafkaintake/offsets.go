package kafkaintake

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/listoffsets"
	"github.com/segmentio/kafka-go/protocol/offsetcommit"
	"github.com/segmentio/kafka-go/protocol/offsetfetch"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/internal/kafkaclient"
)

// commit is what a group stores for a partition.
type commit struct {
	offset   int64
	metadata string
}

var errUnanswered = errors.New("the broker's answer left the partition out")

// committed returns the group's ledger of each partition. Its horizon is negative if there is none.
func (s *source) committed(ctx context.Context, topic string, partitions ...int) (ledgers []*ledger, err error) {
	response, err := kafkaclient.Call[*offsetfetch.Response](ctx, s.client, s.cfg.RequestTimeout, &offsetfetch.Request{
		GroupID: s.cfg.Group, Topics: []offsetfetch.RequestTopic{{Name: topic, PartitionIndexes: narrow(partitions)}},
	})
	if err != nil {
		return nil, err
	}
	if err := kafkaclient.Refusal(response.ErrorCode); err != nil {
		return nil, err
	}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			l, err := decodeLedger(p.CommittedOffset, p.Metadata)
			if err := errors.Join(kafkaclient.Refusal(p.ErrorCode), err); err != nil {
				return nil, fmt.Errorf("%s/%d: %w", topic, p.PartitionIndex, err)
			}
			ledgers = append(ledgers, l)
		}
	}
	if len(ledgers) != len(partitions) {
		return nil, errUnanswered
	}
	return ledgers, nil
}

// resume takes up the last owner's ledger.
func (p *partition) resume(ctx context.Context) error {
	ledgers, err := p.committed(ctx, p.topic, int(p.index))
	if err != nil {
		return err
	}
	l := ledgers[0]
	if l.horizon < 0 {
		if l.horizon, err = p.boundary(ctx, kafka.FirstOffset); err != nil {
			return err
		}
	}
	p.adopt(l)
	return nil
}

func (p *partition) adopt(l *ledger) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ledger, p.position = l, l.offset()
}

// boundary returns the log's first offset, or the one after its last.
func (p *partition) boundary(ctx context.Context, which int64) (int64, error) {
	response, err := kafkaclient.Call[*listoffsets.Response](ctx, p.client, p.cfg.RequestTimeout, &listoffsets.Request{
		ReplicaID: -1,
		Topics: []listoffsets.RequestTopic{{Topic: p.topic, Partitions: []listoffsets.RequestPartition{{
			Partition: p.index, CurrentLeaderEpoch: -1, Timestamp: which,
		}}}},
	})
	if err != nil {
		return 0, err
	}
	if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return 0, errUnanswered
	}
	answer := response.Topics[0].Partitions[0]
	return answer.Offset, kafkaclient.Refusal(answer.ErrorCode)
}

// relocate finds a position that is in the log again, and reports what that means.
func (p *partition) relocate(ctx context.Context) error {
	first, err := p.boundary(ctx, kafka.FirstOffset)
	if err != nil {
		return err
	}
	if from := p.position; from < first {
		p.logger.Error("records were lost to retention before they were handled",
			"partition", p.name, "from", from, "to", first, "offsets", p.passTo(first))
		return p.commitIfIdle()
	}
	// The log is shorter than it was, so its offsets will be used again. The records that are out
	// must end first, or they would be taken for their successors.
	end, err := p.boundary(ctx, kafka.LastOffset)
	if err != nil {
		return err
	}
	for !p.idle() && ctx.Err() == nil {
		p.awaitSettled(ctx)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	p.logger.Error("the log ends before the group's offset, so it was truncated or made anew, and is read from its start",
		"partition", p.name, "offset", p.position, "end", end)
	p.adopt(&ledger{horizon: first})
	return p.commitIfIdle()
}

// commitIfIdle commits past markers and gaps when no Settle is coming that would. It also gives a
// new group its first offset, without which a loss to retention could not be known.
func (p *partition) commitIfIdle() error {
	if !p.idle() {
		return nil
	}
	// A suspension must not cut it short, or it could arrive after a later one. At the term's end
	// there is no later one, as no record is out.
	return p.commit(p.term)
}

// commit stores the ledger as it is now, unless that has been done.
func (p *partition) commit(ctx context.Context) error {
	p.committing.Lock()
	defer p.committing.Unlock()
	for {
		limit := p.maxMetadata.Load()
		p.mu.Lock()
		next := commit{p.ledger.offset(), p.ledger.encode(int(limit))}
		p.mu.Unlock()
		if p.stored != nil && *p.stored == next {
			return nil
		}
		p.stored = nil
		switch err := p.store(ctx, next); {
		case err == nil:
			p.stored = &next
			return nil
		case errors.Is(err, kafka.OffsetMetadataTooLarge) && next.metadata != "":
			p.maxMetadata.CompareAndSwap(limit, int64(len(next.metadata)/2))
			p.logger.Warn("the broker takes less metadata than MaxMetadata, so less is used", "refused", len(next.metadata))
		case deposed(err):
			p.end()
			return fmt.Errorf("%w: %w", intake.ErrTermOver, err)
		case kafkaclient.TimedOut(err):
			p.end() // it may yet arrive and undo later commits, unless the generation is over by then
			return err
		default:
			return err
		}
	}
}

func (p *partition) store(ctx context.Context, c commit) error {
	response, err := kafkaclient.Call[*offsetcommit.Response](ctx, p.client, p.cfg.RequestTimeout, &offsetcommit.Request{
		GroupID: p.cfg.Group, GenerationID: p.id, MemberID: p.member, RetentionTimeMs: -1,
		Topics: []offsetcommit.RequestTopic{{Name: p.topic, Partitions: []offsetcommit.RequestPartition{{
			PartitionIndex: p.index, CommittedOffset: c.offset, CommittedMetadata: c.metadata,
			CommittedLeaderEpoch: -1, CommitTimestamp: time.Now().UnixMilli(),
		}}}},
	})
	if err != nil {
		return err
	}
	if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return errUnanswered
	}
	return kafkaclient.Refusal(response.Topics[0].Partitions[0].ErrorCode)
}
