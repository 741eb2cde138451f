//go:build integration

package chaos_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/integration/chaos/setup"
	"github.com/lull-go/lull/integration/internal/process"
)

// node is one of the three places in which the service runs. It keeps its ports through restarts.
type node struct {
	*process.Process
	t             *testing.T
	cfg           setup.Config
	client        *http.Client
	broker, store *link
}

func (n *node) String() string { return fmt.Sprint("process ", n.cfg.Node) }

func (n *node) launch() {
	argument, err := json.Marshal(n.cfg)
	require.NoError(n.t, err)
	n.Process = process.Start(n.t, process.Build(n.t, "integration/chaos/service"), string(argument))
}

func (n *node) awaitReady() { n.Await(`(?m)^ready$`) }

func (n *node) start() {
	n.launch()
	n.awaitReady()
}

func (n *node) kill() {
	n.Signal(os.Kill)
	require.Equal(n.t, -1, n.Wait(), "%s had already ended", n)
}

// terminate reports whether the stop was clean. One that is not must still end, with its report.
func (n *node) terminate() (clean bool) {
	n.Signal(syscall.SIGTERM)
	code := n.Wait()
	require.Contains(n.t, []int{0, 1}, code, "the exit code of %s", n)
	require.Regexp(n.t, `(?m)^stop: `, n.Output())
	return code == 0
}

// call returns the body of a response of 200. It may be used on any goroutine.
func (n *node) call(ctx context.Context, timeout time.Duration, method, path string, body []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, "http://"+n.cfg.Listen+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := n.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close() //nolint:errcheck // it is only read
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s: %s", n, response.Status, bytes.TrimSpace(answer))
	}
	return answer, err
}

// lines follows a file to which the processes append a line of JSON at a time.
type lines[T any] struct {
	t      *testing.T
	file   *os.File
	unread bytes.Buffer
	values []T
}

func newLines[T any](t *testing.T) *lines[T] {
	file, err := os.Create(filepath.Join(t.TempDir(), "lines.jsonl"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, file.Close()) })
	return &lines[T]{t: t, file: file}
}

// all returns every whole line so far.
func (l *lines[T]) all() []T {
	_, err := l.unread.ReadFrom(l.file)
	require.NoError(l.t, err)
	for line := range bytes.Lines(l.unread.Next(bytes.LastIndexByte(l.unread.Bytes(), '\n') + 1)) {
		var value T
		require.NoError(l.t, json.Unmarshal(line, &value))
		l.values = append(l.values, value)
	}
	return l.values
}
