//go:build integration

package inspect_test

import (
	"context"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/integration/internal/servers"
	"github.com/lull-go/lull/internal/inspecttest"
)

// browser is a tab of a headless Chromium.
type browser struct {
	t   *testing.T
	tab context.Context
}

func open(t *testing.T, url string) browser {
	const patience = 3 * time.Minute
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(servers.Tool(t, "chromium")), chromedp.StartTimeout(patience), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), // it reaches nothing else
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),                             // as root it does not start with one
	})
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := browser{t, ctx}
	b.do(chromedp.EmulateViewport(1360, 900), chromedp.Navigate(url))
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.tab, steps...))
}

func run[T any](b browser, action chromedp.Action[T]) T {
	b.t.Helper()
	result, err := chromedp.Run(b.tab, action)
	require.NoError(b.t, err)
	return result
}

func (b browser) count(selector string) int {
	b.t.Helper()
	return run(b, chromedp.Evaluate[int]("document.querySelectorAll('"+selector+"').length"))
}

// sees waits until an element that matches has text in it.
func (b browser) sees(selector, text string) {
	b.t.Helper()
	_, err := chromedp.Run(b.tab, chromedp.PollFunction[bool](
		`(selector, text) => [...document.querySelectorAll(selector)].some((e) => e.checkVisibility() && e.textContent.includes(text))`,
		chromedp.WithPollingArgs(selector, text), chromedp.WithPollingInterval(50*time.Millisecond), chromedp.WithPollingTimeout(time.Minute)))
	if err != nil {
		b.t.Fatalf("%s never showed %q: %v\n%s", selector, text, err, run(b, chromedp.Evaluate[string]("document.body.innerText")))
	}
}

func (b browser) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector + ":enabled")))
}

func (b browser) giveToken(token string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.ID("token"), token))
	b.click("#unlock button")
}

func (b browser) unlock() {
	b.t.Helper()
	b.giveToken(inspecttest.Token)
	b.sees("#access", "Unlocked")
}
