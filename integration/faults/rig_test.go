//go:build integration

package faults_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/integration/internal/process"
	"github.com/lull-go/lull/integration/internal/servers"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/sqlstore"
	"github.com/lull-go/lull/supervisor"
)

// patience bounds every wait. It is long enough for a loaded machine under the race detector.
func patience() time.Duration { return sized(3*time.Minute, 15*time.Minute) }

// perKey is how many commands a key gets before it goes quiet for good.
const perKey = 4

// keyOf returns the key of command n. Sixteen keys take turns, and then the next sixteen.
func keyOf(n int) string { return fmt.Sprintf("%d-%d", n/(16*perKey), n%16) }

// histories returns each key's commands, of those numbered below n.
func histories(n int) map[string][]int {
	all := map[string][]int{}
	for i := range n {
		all[keyOf(i)] = append(all[keyOf(i)], i)
	}
	return all
}

// rig is a data folder and a stream, which outlive the processes that serve them.
type rig struct {
	setup
	t      *testing.T
	client *http.Client
	redis  *redis.Client
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{setup: setup{Data: t.TempDir()}, t: t}
	r.client = &http.Client{Timeout: patience(), Transport: &http.Transport{MaxIdleConnsPerHost: 1 << 14}}
	t.Cleanup(r.client.CloseIdleConnections)
	return r
}

func (r *rig) withBroker() *rig {
	r.Redis, r.Stream = servers.Redis(r.t).URL, servers.Name()
	options, err := redis.ParseURL(r.Redis)
	require.NoError(r.t, err)
	options.ReadTimeout, options.MaxRetries = patience(), -1
	r.redis = redis.NewClient(options)
	r.t.Cleanup(func() { require.NoError(r.t, r.redis.Close()) })
	return r
}

func (r *rig) path(file string) string { return filepath.Join(r.Data, file) }

func (r *rig) launch() *process.Process {
	self, err := os.Executable()
	require.NoError(r.t, err)
	argument, err := json.Marshal(r.setup)
	require.NoError(r.t, err)
	return process.Start(r.t, self, "serve", string(argument))
}

// refusal returns the error of a service that must fail without ever being ready.
func (r *rig) refusal() string {
	p := r.launch()
	require.Equal(r.t, 1, p.Wait())
	require.NotContains(r.t, p.Output(), "listening on")
	return p.Await(`error: (.*)`)
}

// publish adds an entry to the stream for each of the commands numbered from up to to.
func (r *rig) publish(from, to int, value func(n int) string) {
	pipe := r.redis.Pipeline()
	for n := from; n < to; n++ {
		pipe.XAdd(r.t.Context(), &redis.XAddArgs{Stream: r.Stream, Values: []string{"key", keyOf(n), "value", value(n)}})
	}
	_, err := pipe.Exec(r.t.Context())
	require.NoError(r.t, err)
}

func plain(n int) string { return fmt.Sprintf(`{"N":%d}`, n) }

// backlog counts the entries that the service holds unacknowledged, and those it has not read.
func (r *rig) backlog() (held, unread int) {
	groups, err := r.redis.XInfoGroups(r.t.Context(), r.Stream).Result()
	require.NoError(r.t, err)
	return int(groups[0].Pending), int(groups[0].Lag)
}

func (r *rig) awaitDrained() {
	r.eventually("every entry is acknowledged", func() bool { held, unread := r.backlog(); return held == 0 && unread == 0 })
}

func (r *rig) eventually(what string, holds func() bool) {
	r.t.Helper()
	tick := time.Tick(25 * time.Millisecond)
	for deadline := time.Now().Add(patience()); !holds(); <-tick {
		require.False(r.t, time.Now().After(deadline), "gave up waiting until %s", what)
	}
}

// stored returns each key's commands, from the database of a service that has gone.
func (r *rig) stored() map[string][]int {
	root := supervisor.New(supervisor.Config{QuietPeriod: supervisor.NoQuietPeriod})
	store := sqlstore.OpenSQLite(root, r.path(databaseFile))
	require.NoError(r.t, root.Start(r.t.Context()))
	defer func() {
		_, err := root.Stop(context.Background())
		require.NoError(r.t, err)
	}()
	all := map[string][]int{}
	for at := eventstore.Position(""); ; {
		entries, err := store.ReadLog(r.t.Context(), at, 1000)
		require.NoError(r.t, err)
		if len(entries) == 0 {
			return all
		}
		for _, entry := range entries {
			commit, err := entry.Decode()
			require.NoError(r.t, err)
			var e counted
			require.NoError(r.t, json.Unmarshal(commit.Events[0].Data(), &e))
			all[entry.Stream.Key], at = append(all[entry.Stream.Key], e.N), entry.Position
		}
	}
}

// service is a process that is ready.
type service struct {
	*rig
	*process.Process
	url string
}

func (r *rig) start() service {
	p := r.launch()
	return service{r, p, "http://" + p.Await(`listening on (\S+)\n`)}
}

// stop requires a clean stop.
func (s service) stop() {
	s.t.Helper()
	s.client.CloseIdleConnections()
	s.Signal(syscall.SIGTERM)
	require.Zero(s.t, s.Wait())
	require.Regexp(s.t, `(?s)stop: clean in .*lost 0\n`, s.Output())
}

// errRefused is a 503, as opposed to no answer at all.
var errRefused = errors.New("refused")

func call[T any](s service, method, path string) (answer T, err error) {
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, nil)
	if err != nil {
		return answer, err
	}
	response, err := s.client.Do(request)
	if err != nil {
		return answer, err
	}
	body, err := io.ReadAll(response.Body)
	if err = errors.Join(err, response.Body.Close()); err != nil {
		return answer, err
	}
	if response.StatusCode == http.StatusServiceUnavailable {
		return answer, fmt.Errorf("%w: %s", errRefused, body)
	}
	err = json.Unmarshal(body, &answer)
	return answer, err
}

func must[T any](s service, method, path string) T {
	s.t.Helper()
	answer, err := call[T](s, method, path)
	require.NoError(s.t, err)
	return answer
}

// ask sends command n over HTTP. Any goroutine may call it.
func (s service) ask(n int) error {
	_, err := call[int](s, http.MethodPost, fmt.Sprintf("/keys/%s/%d", keyOf(n), n))
	return err
}

// askAll requires the commands numbered from up to to to be acknowledged.
func (s service) askAll(from, to int) {
	s.t.Helper()
	for n := from; n < to; n++ {
		require.NoError(s.t, s.ask(n))
	}
}

func (s service) total() int   { return must[int](s, http.MethodGet, "/total") }
func (s service) usage() usage { return must[usage](s, http.MethodGet, "/usage") }
