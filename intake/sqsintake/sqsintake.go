// Package sqsintake feeds the messages of an Amazon SQS queue to actors or aggregates.
//
// A message stays hidden from other consumers from its receipt until it is deleted, however long it
// waits in a mailbox, so a backlog adds nothing to receive counts. On a FIFO queue the key is the
// message group, and groups run in parallel. A standard queue promises neither order nor single
// delivery; there a key only keeps its messages from running at once in this process.
package sqsintake

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/internal/sqswire"
	"github.com/lull-go/lull/supervisor"
)

// Client is the part of [sqs.Client] that an intake uses.
type Client interface {
	GetQueueUrl(context.Context, *sqs.GetQueueUrlInput, ...func(*sqs.Options)) (*sqs.GetQueueUrlOutput, error)
	GetQueueAttributes(context.Context, *sqs.GetQueueAttributesInput, ...func(*sqs.Options)) (*sqs.GetQueueAttributesOutput, error)
	ReceiveMessage(context.Context, *sqs.ReceiveMessageInput, ...func(*sqs.Options)) (*sqs.ReceiveMessageOutput, error)
	DeleteMessageBatch(context.Context, *sqs.DeleteMessageBatchInput, ...func(*sqs.Options)) (*sqs.DeleteMessageBatchOutput, error)
	ChangeMessageVisibilityBatch(context.Context, *sqs.ChangeMessageVisibilityBatchInput, ...func(*sqs.Options)) (*sqs.ChangeMessageVisibilityBatchOutput, error)
}

// Config holds an intake's settings. Client and Queue are required. SQS counts in whole seconds.
type Config struct {
	// Client is never closed by the intake. See package awsclient for one that the runtime owns.
	Client Client
	// Queue is the queue's name or URL. Start-up fails if it does not exist.
	Queue string
	// Name tells apart intakes on queues of one name. Default "sqs " and the queue's name.
	Name string

	// KeyAttribute is the attribute that holds the key on a standard queue. Default "key".
	KeyAttribute string
	// Key, in place of KeyAttribute, works out the key from a record's value or headers. It is
	// called concurrently.
	Key func(*intake.Record) string

	// Visibility is how long a message is hidden at a time, up to 1 h, and so about how long it waits
	// after a crash. It takes the place of the queue's own timeout. Default 30 s.
	Visibility time.Duration
	// Wait is the length of a long poll, up to 20 s. A stop lets an open one return, so a longer wait
	// makes an idle queue cheaper and a stop slower. Default 2 s.
	Wait time.Duration
	// Receivers bounds the polls that are open at once. Their number grows while polls come back full,
	// and an idle queue gets one. A FIFO queue's consumers share 300 polls a second, unless it is set
	// for high throughput. Default 8, but 1 on a FIFO queue.
	Receivers int

	// ReleaseInterrupted makes a message whose handler a force has interrupted visible again after
	// ReleaseDelay. By default it waits out its visibility, as the handler may still be running.
	ReleaseInterrupted bool
	// ReleaseDelay is up to 1 h, and needs ReleaseInterrupted. Default none.
	ReleaseDelay time.Duration

	// Intake holds the settings of every intake. MaxRecords is lower here, because what one process
	// holds no other can take. Up to nine messages may wait for room beyond it, and what the open polls
	// bring may wait beyond MaxBytes. Default: MaxRecords is 1,024.
	Intake intake.Config
}

func (c Config) resolve(check *settings.Check) (Config, sqswire.Queue) {
	queue := sqswire.Queue{Address: c.Queue, KeyAttribute: c.KeyAttribute}
	queue.Check(check, c.Client)
	check.Require(c.Key == nil || c.KeyAttribute == "", "Key and KeyAttribute are both set: choose one")
	check.Require(!queue.FIFO() || c.Key == nil && c.KeyAttribute == "", "Key or KeyAttribute is set, but a FIFO queue's key is the message group")
	check.Require(c.ReleaseInterrupted || c.ReleaseDelay == 0, "ReleaseDelay needs ReleaseInterrupted")
	if c.Key == nil {
		queue.KeyAttribute = cmp.Or(c.KeyAttribute, sqswire.DefaultKeyAttribute)
	}
	inSeconds := func(name string, field *time.Duration, fallback, most time.Duration) {
		settings.Default(check, name, field, fallback)
		check.Require(*field%time.Second == 0 && *field <= most, "%s is %v: it must be whole seconds, and at most %v", name, *field, most)
	}
	inSeconds("Visibility", &c.Visibility, 30*time.Second, time.Hour)
	inSeconds("Wait", &c.Wait, 2*time.Second, 20*time.Second)
	inSeconds("ReleaseDelay", &c.ReleaseDelay, 0, time.Hour)
	if queue.FIFO() {
		c.Receivers = cmp.Or(c.Receivers, 1)
	}
	settings.Default(check, "Receivers", &c.Receivers, 8)
	c.Name = cmp.Or(c.Name, "sqs "+queue.Name())
	c.Intake.MaxRecords = cmp.Or(c.Intake.MaxRecords, 1024)
	return c, queue
}

// New registers an intake with the root. Create it after the route's target, so that it stops
// first. Mistakes in the configuration come back from the root's Start.
func New(root *supervisor.Root, cfg Config, route intake.Route) *intake.Intake {
	s := &source{}
	s.cfg, s.queue = cfg.resolve(&s.check)
	s.logger = root.Logger().With("intake", s.cfg.Name)
	return intake.New(root, s, route, s.cfg.Intake)
}

type source struct {
	cfg    Config
	check  settings.Check
	logger *slog.Logger
	queue  sqswire.Queue
	url    string // set by Open
}

func (s *source) Validate() error { return s.check.Err() }

func (s *source) Traits() intake.Traits {
	linger := 100 * time.Millisecond
	if s.queue.FIFO() {
		linger = 10 * time.Millisecond // SQS gives no more of a group until what it gave is deleted
	}
	return intake.Traits{Name: s.cfg.Name, System: "aws.sqs", Destination: s.queue.Name(), Durable: true, Linger: linger}
}

func (s *source) Open(ctx context.Context) (err error) {
	s.url, err = s.queue.Find(ctx, s.cfg.Client)
	return err
}

func (s *source) Serve(ctx context.Context, feed *intake.Feed) error {
	r := &reader{
		source: s, receipts: newReceipts(s.queue.FIFO()), patient: feed.Patient(),
		changing: make(chan struct{}, 1), polled: make(chan poll, s.cfg.Receivers), width: 1,
	}
	extending, finish := context.WithCancel(feed.Patient())
	var extender sync.WaitGroup
	extender.Go(func() { r.keepHidden(extending) })
	defer extender.Wait()
	defer finish()

	feed.Consume(ctx, s.cfg.Name, r)
	r.releaseStragglers(feed.Settling())
	return nil
}

// reader is the queue while it is served.
type reader struct {
	*source
	*receipts
	patient context.Context
	// changing is held during a round of visibility changes. An extension that landed after a
	// release would hide the message again.
	changing chan struct{}

	// These belong to the caller of Fetch.
	polled      chan poll
	open, width int // polls that have not been collected, and how many there should be
}

func seconds(d time.Duration) int32 { return int32(d / time.Second) }
