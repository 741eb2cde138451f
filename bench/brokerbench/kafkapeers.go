package brokerbench

import (
	"context"
	"errors"
	"hash/maphash"
	"sync"
	"time"

	"github.com/segmentio/kafka-go"
)

// kafkaCommitInterval is the intake's default, so that every engine waits alike for its last commit.
const kafkaCommitInterval = 100 * time.Millisecond

// withReader runs a bare kafka.Reader loop until during returns. The loop commits what it has read,
// whether or not that has been handled, which is the fastest that it can be written.
func withReader(ctx context.Context, topic *kafkaTopic, group string, inLanes bool, t *tally, during func() error) error {
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers: topic.brokers, Topic: topic.name, GroupID: topic.group(group),
		CommitInterval: kafkaCommitInterval, QueueCapacity: 1024, MaxBytes: 1 << 20, MaxWait: 250 * time.Millisecond,
	})
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	var lanes []chan []byte
	if inLanes {
		lanes = make([]chan []byte, 64)
	}
	for i := range lanes {
		lanes[i] = make(chan []byte, 256)
		running.Go(func() {
			for value := range lanes[i] {
				t.handle(value)
			}
		})
	}
	var readErr error
	running.Go(func() {
		readErr = readInto(ctx, reader, lanes, t)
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

func readInto(ctx context.Context, reader *kafka.Reader, lanes []chan []byte, t *tally) error {
	for seed := maphash.MakeSeed(); ; {
		m, err := reader.ReadMessage(ctx)
		switch {
		case err != nil:
			return err
		case lanes == nil:
			t.handle(m.Value)
		default:
			lanes[maphash.Bytes(seed, m.Key)%uint64(len(lanes))] <- m.Value
		}
	}
}
