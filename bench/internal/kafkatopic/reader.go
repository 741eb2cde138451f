package kafkatopic

import (
	"context"
	"errors"
	"hash/maphash"
	"sync"
	"time"

	"github.com/segmentio/kafka-go"
)

// CommitInterval is the intake's default, so that every engine waits alike for its last commit.
const CommitInterval = 100 * time.Millisecond

// The names of the peers.
const (
	Loop  = "reader"       // a kafka.Reader loop
	Lanes = "reader-lanes" // that loop, feeding 64 channels by key
)

// WithReader runs a peer until during returns. It commits what it has read, whether or not that has
// been handled, which is the fastest that it can be written. Decode runs in the loop, so that the
// lanes carry only what handle needs.
func WithReader[M any](ctx context.Context, k *Topic, group, peer string, decode func(kafka.Message) M, handle func(M), during func() error) error {
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers: k.brokers, Topic: k.name, GroupID: k.group(group),
		CommitInterval: CommitInterval, QueueCapacity: 1024, MaxBytes: 1 << 20, MaxWait: 250 * time.Millisecond,
	})
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	var lanes []chan M
	if peer == Lanes {
		lanes = make([]chan M, 64)
	}
	for i := range lanes {
		lanes[i] = make(chan M, 256)
		running.Go(func() {
			for m := range lanes[i] {
				handle(m)
			}
		})
	}
	var readErr error
	running.Go(func() {
		readErr = readInto(ctx, reader, lanes, decode, handle)
		for _, lane := range lanes {
			close(lane)
		}
	})
	err := during()
	stop()
	running.Wait()
	if errors.Is(readErr, context.Canceled) {
		readErr = nil
	}
	return errors.Join(err, readErr, reader.Close())
}

func readInto[M any](ctx context.Context, reader *kafka.Reader, lanes []chan M, decode func(kafka.Message) M, handle func(M)) error {
	for seed := maphash.MakeSeed(); ; {
		m, err := reader.ReadMessage(ctx)
		switch {
		case err != nil:
			return err
		case lanes == nil:
			handle(decode(m))
		default:
			lanes[maphash.Bytes(seed, m.Key)%uint64(len(lanes))] <- decode(m)
		}
	}
}
