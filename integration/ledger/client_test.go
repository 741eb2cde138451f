//go:build integration

package ledger_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/sqlstore"
	"github.com/lull-go/lull/supervisor"
)

// patience bounds every wait. It is long enough for a loaded machine under the race detector.
const patience = 3 * time.Minute

var client = &http.Client{Timeout: patience, Transport: &http.Transport{MaxIdleConnsPerHost: 32}}

// reply holds the fields of any of the ledger's answers.
type reply struct {
	Code                       int
	Balance, Version, Accounts int64
	Status                     string
}

// try makes one request: a POST under an Idempotency-Key if there is a body, or else a GET.
func (l ledger) try(path, body, key string) (r reply, err error) {
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(l.t.Context(), method, l.url+path, strings.NewReader(body))
	if err != nil {
		return r, err
	}
	request.Header.Set("Idempotency-Key", key)
	response, err := client.Do(request)
	if err != nil {
		return r, err
	}
	defer response.Body.Close() //nolint:errcheck // only read
	r.Code = response.StatusCode
	err = json.NewDecoder(response.Body).Decode(&r)
	return r, err
}

// ask repeats a request for as long as the ledger is overloaded. Any goroutine may call it.
func (l ledger) ask(path, body, key string) reply {
	for deadline := time.Now().Add(patience); ; {
		r, err := l.try(path, body, key)
		if r.Code != http.StatusServiceUnavailable || time.Now().After(deadline) {
			assert.NoError(l.t, err)
			return r
		}
	}
}

func (l ledger) get(path string) reply { return l.ask(path, "", "") }

func amount(n int64) string { return fmt.Sprintf(`{"amount": %d}`, n) }

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	tick := time.Tick(25 * time.Millisecond)
	for deadline := time.Now().Add(patience); !holds(); <-tick {
		require.False(t, t.Failed() || time.Now().After(deadline), "gave up waiting until %s", what)
	}
}

// event is an event of an account or a transfer, as it is stored.
type event struct {
	eventstore.Stream
	Name, Correlation, Status string
	Amount                    int64
	time                      time.Time
}

// stored returns the events in the SQLite database of a ledger that has gone, in the log's order.
func stored(t *testing.T, data string) (events []event) {
	t.Helper()
	root := supervisor.New(supervisor.Config{QuietPeriod: supervisor.NoQuietPeriod})
	store := sqlstore.OpenSQLite(root, filepath.Join(data, "ledger.db"))
	require.NoError(t, root.Start(t.Context()))
	defer func() {
		_, err := root.Stop(context.Background())
		require.NoError(t, err)
	}()
	for at := eventstore.Position(""); ; {
		entries, err := store.ReadLog(t.Context(), at, 1000)
		require.NoError(t, err)
		if len(entries) == 0 {
			return events
		}
		for _, entry := range entries {
			commit, err := entry.Decode()
			require.NoError(t, err)
			for _, encoded := range commit.Events {
				e := event{Stream: entry.Stream, Name: encoded.Name, Correlation: commit.Correlation, time: commit.Time()}
				require.NoError(t, json.Unmarshal(encoded.Data(), &e))
				events = append(events, e)
			}
			at = entry.Position
		}
	}
}
