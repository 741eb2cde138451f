// Package cwlogs sends logs to CloudWatch Logs through a bounded buffer, which a runtime flushes
// after everything that might still log. Logging never waits for the network.
//
// A root needs its logger when it is made, and an owned AWS client needs the root. So a [Buffer] is
// made first, and is attached to the root and the client afterwards.
package cwlogs

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"regexp"
	"sync"

	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/resources/buffering"
	"github.com/lull-go/lull/resources/internal/spool"
	"github.com/lull-go/lull/supervisor"
)

// Config holds a buffer's settings. It needs Group and Stream.
type Config struct {
	// Group is the log group, which must exist.
	Group string
	// Stream is the log stream. It is created if it is missing.
	Stream string
	// Buffer bounds the lines that wait, and says when they are sent.
	Buffer buffering.Config
	// Fallback gets the buffer's own warnings, and lines logged once the last flush has begun.
	// Default [os.Stderr].
	Fallback io.Writer
}

var (
	groupName  = regexp.MustCompile(`^[-.\w/#]{1,512}$`)
	streamName = regexp.MustCompile(`^[^:*]{1,512}$`)
)

// Buffer holds log lines on their way to one stream. It is safe for concurrent use.
type Buffer struct {
	group, stream string
	spool         *spool.Spool[event]
	fallback      io.Writer
}

// New returns a buffer that takes lines at once, and sends none until it is attached.
func New(cfg Config) *Buffer {
	var check settings.Check
	check.Require(groupName.MatchString(cfg.Group), "Group is %q: it must be 1 to 512 letters, digits and . - _ / #", cfg.Group)
	check.Require(streamName.MatchString(cfg.Stream), "Stream is %q: it must be 1 to 512 characters, with no : or *", cfg.Stream)
	if cfg.Fallback == nil {
		cfg.Fallback = os.Stderr
	}
	var mu sync.Mutex
	return &Buffer{
		group: cfg.Group, stream: cfg.Stream,
		fallback: writerFunc(func(line []byte) (int, error) {
			mu.Lock()
			defer mu.Unlock()
			return cfg.Fallback.Write(line)
		}),
		spool: spool.New("cloudwatch logs "+cfg.Group+":"+cfg.Stream, cfg.Buffer, limits, &check),
	}
}

// Handler returns a handler that puts each record in the buffer as a line of JSON. Options may be
// nil. A line of more than 1 MB is cut short.
func (b *Buffer) Handler(options *slog.HandlerOptions) slog.Handler {
	return slog.NewJSONHandler(writerFunc(func(line []byte) (int, error) {
		if b.spool.Add(newEvent(line)) {
			return len(line), nil
		}
		return b.fallback.Write(line)
	}), options)
}

// Attach has the root send the buffer's lines through client, which is never closed. Call it once,
// before Start. Start-up reports the mistakes in the Config, and fails if the stream cannot be made.
func (b *Buffer) Attach(root *supervisor.Root, client Client) {
	var invalid error
	if client == nil {
		invalid = errors.New("the client is nil")
	}
	s := stream{client, b.group, b.stream}
	b.spool.Attach(root, spool.Sink[event]{Open: s.create, Send: s.put, Logger: slog.New(slog.NewJSONHandler(b.fallback, nil))}, invalid)
}

// Close runs the last flush ahead of the runtime's stop, which otherwise does so itself. A flush
// that does not succeed is an error if [buffering.Config.FailStop] is set. If ctx ends first, so
// does the flush, and Close returns the context's error.
func (b *Buffer) Close(ctx context.Context) error { return b.spool.Close(ctx) }

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }
