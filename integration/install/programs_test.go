//go:build integration

package install_test

import (
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/lull-go/lull/integration/internal/process"
	"github.com/lull-go/lull/integration/internal/servers"
	"github.com/lull-go/lull/integration/internal/servers/kafkaserver"
)

var (
	mainBlock = regexp.MustCompile("(?ms)^```go\n(package main\n.*?)^```")
	address   = regexp.MustCompile(`"[\w.-]*:\d+"`)
	topic     = regexp.MustCompile(`Topics?: +(?:\[\]string\{)?"([^"]+)"`)
)

// program is a complete program in the docs. Only its addresses differ from the page's.
type program struct {
	name, code string
	listener   string // where it serves HTTP, if it does
}

// programsInTheDocs names each program for its page and its place there, as in README-1.
func programsInTheDocs(t *testing.T) (programs []program) {
	pages := []string{filepath.Join(checkout, "README.md")}
	require.NoError(t, filepath.WalkDir(filepath.Join(checkout, "docs"), func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".md" {
			pages = append(pages, path)
		}
		return err
	}))
	for _, page := range pages {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		name := strings.NewReplacer(checkout+"/", "", "/", "-", ".md", "").Replace(page)
		for i, block := range mainBlock.FindAllStringSubmatch(string(text), -1) {
			programs = append(programs, newProgram(t, fmt.Sprint(name, "-", i+1), block[1]))
		}
	}
	return programs
}

// newProgram moves port 8080 to a free one, and 9092 to a broker that has the program's topics.
func newProgram(t *testing.T, name, code string) program {
	p, broker := program{name: name}, ""
	p.code = address.ReplaceAllStringFunc(code, func(quoted string) string {
		if strings.HasSuffix(quoted, `:8080"`) {
			if p.listener == "" {
				p.listener = "127.0.0.1:" + servers.Port(t)
			}
			return strconv.Quote(p.listener)
		}
		require.True(t, strings.HasSuffix(quoted, `:9092"`), "%s names %s, for which this test has no server", name, quoted)
		if broker == "" {
			var topics []string
			for _, found := range topic.FindAllStringSubmatch(code, -1) {
				topics = append(topics, found[1])
			}
			broker = kafkaserver.Private(t, kfake.SeedTopics(1, topics...)).Brokers[0]
		}
		return strconv.Quote(broker)
	})
	return p
}

// run sees a program to a good end. One that listens is a service, and is stopped once it answers.
func (p program) run(t *testing.T, executable string) {
	var args []string
	if strings.Contains(p.code, "cli.Main(") {
		args = []string{"--workload", "hot", "--runs", "1", "--duration", "1ms"}
	}
	running := process.Start(t, executable, args...)
	if p.listener != "" {
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			conn, err := net.Dial("tcp", p.listener)
			require.NoError(c, err)
			require.NoError(c, conn.Close())
		}, time.Minute, 20*time.Millisecond)
		p.post(t, "/", "") // answered only once start-up is over
		if p.name == "README-1" {
			const likes = "/posts/hello/likes"
			assert.Equal(t, []string{"1\n", "1\n", "2\n"}, []string{p.post(t, likes, "a"), p.post(t, likes, "a"), p.post(t, likes, "b")})
		}
		running.Signal(syscall.SIGTERM)
		running.Await(`stop: clean`)
	}
	assert.Zero(t, running.Wait())
	assert.NotEmpty(t, running.Output())
}

func (p program) post(t *testing.T, path, requestID string) string {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+p.listener+path, nil)
	require.NoError(t, err)
	request.Header.Set("Idempotency-Key", requestID)
	request.Close = true
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	require.NoError(t, err)
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	return string(body)
}
