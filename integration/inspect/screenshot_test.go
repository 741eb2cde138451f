//go:build integration

package inspect_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/internal/inspecttest"
	"github.com/lull-go/lull/resources/deadletter"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/inspect"
	"github.com/lull-go/lull/supervisor/policy"
)

var screenshot = flag.String("screenshot", "", "where to save a picture of the page, as for docs/inspect.png")

// payments is a source of three partitions of made-up records, a few of them bad.
type payments struct{}

func (payments) Traits() intake.Traits      { return intake.Traits{Name: "payments", Durable: true} }
func (payments) Open(context.Context) error { return nil }

func (payments) Serve(ctx context.Context, feed *intake.Feed) error {
	var parts sync.WaitGroup
	for n := range 3 {
		p := &partition{name: "payments/" + strconv.Itoa(n), index: n, keys: rand.NewZipf(rand.New(rand.NewPCG(uint64(n), 0)), 1.1, 4, 50_000)}
		parts.Go(func() { feed.Consume(ctx, p.name, p) })
	}
	parts.Wait()
	return nil
}

type partition struct {
	name  string
	index int
	keys  *rand.Zipf
	next  int64
}

func (p *partition) Lag() int64                                { return int64(40 + 55*p.index) }
func (*partition) Settle(context.Context, *intake.Batch) error { return nil }

func (p *partition) Fetch(ctx context.Context, _ intake.Room) (records []intake.Record, _ error) {
	select {
	case <-time.After(50 * time.Millisecond):
	case <-ctx.Done():
	}
	for range 50 {
		key, value := 3*int(p.keys.Uint64())+p.index+1000, `{"type":"deposit"}`
		if p.next++; p.next == int64(117+61*p.index) {
			key, value = 1090+p.index, []string{`{"type":"chargeback"}`, `{"type":`, `{"type":"refund"}`}[p.index]
		}
		records = append(records, intake.Record{Key: fmt.Sprint("acct-", key), Value: []byte(value), Stream: p.name, Offset: p.next})
	}
	return records, nil
}

func TestEveryPanelOfABusyServiceIsFilled(t *testing.T) {
	type command struct{ Type string }
	root := supervisor.New(supervisor.Config{Logger: slog.New(slog.DiscardHandler)})
	send := actors.Func[string, struct{}](func(context.Context, string) (struct{}, error) { return struct{}{}, nil })
	receipts := actors.New(root, "receipt", func(string) actors.Func[string, struct{}] { return send }, actors.Config{})
	handle := actors.Func[command, struct{}](func(ctx context.Context, c command) (struct{}, error) {
		switch c.Type {
		case "chargeback":
			return struct{}{}, fmt.Errorf("%w: %s", policy.ErrUnknownType, c.Type)
		case "refund":
			return struct{}{}, policy.Unavailable(errors.New("the card network timed out"))
		}
		return struct{}{}, receipts.Tell(ctx, strconv.Itoa(rand.IntN(5000)), c.Type)
	})
	accounts := actors.New(root, "account", func(string) actors.Func[command, struct{}] { return handle }, actors.Config{
		DeadLetters: deadletter.OpenFile(root, filepath.Join(t.TempDir(), "letters.jsonl")),
		Policy:      policy.Policy{Backoff: policy.Backoff{Min: time.Minute, Max: time.Hour}},
	})
	intake.New(root, payments{}, intake.To(accounts, intake.JSON[command]), intake.Config{})
	server := inspect.Listen(root, "127.0.0.1:0", inspect.New(root, inspect.Config{Token: inspecttest.Token}))
	require.NoError(t, root.Start(t.Context()))
	t.Cleanup(func() { _, _ = root.Force() })

	b := open(t, "http://"+server.Addr().String())
	b.unlock()
	for selector, text := range map[string]string{
		"#stuck .tag": "parked", "#stuck .error": "timed out", "#letters .error": "not JSON", "#kinds td": "receipt", "#hottest .key": "acct-",
		"#intakes td": "payments/2", "#total-lag": "285", "#tree": "└─ intake payments", "#events .tag": "dead-letter",
	} {
		b.sees(selector, text)
	}
	run(b, chromedp.Poll[bool](`document.getElementById("trend").points.length >= 8`, chromedp.WithPollingInterval(time.Second), chromedp.WithPollingTimeout(time.Minute)))
	assert.False(t, run(b, chromedp.Evaluate[bool](`[...document.querySelectorAll("html, section")].some((e) => e.scrollWidth > e.clientWidth)`)),
		"nothing is too wide for a laptop")
	if *screenshot != "" {
		require.NoError(t, os.WriteFile(*screenshot, run(b, chromedp.FullScreenshot(100)), 0o644))
	}
}
