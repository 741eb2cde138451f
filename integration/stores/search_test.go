//go:build integration

package stores_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/opensearch-project/opensearch-go/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/integration/internal/servers"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/searchstore"
	"github.com/lull-go/lull/resources/eventstore/storetest"
	"github.com/lull-go/lull/supervisor"
)

// searchIndex is an index on a server, and a client of the test's own.
type searchIndex struct {
	*testing.T
	client searchstore.Client
	name   string
}

func (x searchIndex) start(client searchstore.Client) (eventstore.Store, error) {
	root := supervisor.New(supervisor.Config{QuietPeriod: supervisor.NoQuietPeriod, Logger: slog.New(slog.DiscardHandler)})
	x.Cleanup(func() { _, _ = root.Stop(context.Background()) })
	return searchstore.New(root, client, x.name), root.Start(x.Context())
}

func (x searchIndex) running(client searchstore.Client) eventstore.Store {
	store, err := x.start(client)
	require.NoError(x, err)
	return store
}

func (x searchIndex) request(method, path, body string) {
	request, err := http.NewRequestWithContext(x.Context(), method, "/"+x.name+path, strings.NewReader(body))
	require.NoError(x, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := x.client.Perform(request)
	require.NoError(x, err)
	answer, _ := io.ReadAll(response.Body)
	require.NoError(x, response.Body.Close())
	require.Less(x, response.StatusCode, 300, "%s", answer)
}

func (x searchIndex) holds(store eventstore.Store, want eventstore.Append) {
	x.Helper()
	var ids []string
	for _, r := range want.Records {
		ids = append(ids, r.RequestID)
	}
	found, err := store.Find(x.Context(), want.Stream, ids)
	require.NoError(x, err)
	require.ElementsMatch(x, want.Records, found)
	loaded, err := store.Load(x.Context(), want.Stream, 0, 100)
	require.NoError(x, err)
	require.Equal(x, want.Records, loaded)
}

// bulkTap hands each _bulk request, numbered from 1, to a function that may send it or part of it.
type bulkTap struct {
	searchstore.Client
	count atomic.Int32
	meet  func(n int, lines []string, send func([]string) ([]byte, error)) ([]byte, error)
}

func (b *bulkTap) Perform(r *http.Request) (*http.Response, error) {
	if !strings.HasSuffix(r.URL.Path, "/_bulk") {
		return b.Client.Perform(r)
	}
	body, _ := io.ReadAll(r.Body) // from memory
	answer, err := b.meet(int(b.count.Add(1)), slices.Collect(strings.Lines(string(body))), func(lines []string) ([]byte, error) {
		again, _ := http.NewRequestWithContext(r.Context(), r.Method, r.URL.String(), strings.NewReader(strings.Join(lines, "")))
		again.Header = r.Header.Clone()
		response, err := b.Client.Perform(again)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close() //nolint:errcheck // it has been read
		return io.ReadAll(response.Body)
	})
	if err != nil {
		return nil, err
	}
	return (&httptest.ResponseRecorder{Code: http.StatusOK, Body: bytes.NewBuffer(answer)}).Result(), nil
}

// recordsUpTo returns an append of the records numbered from first to last.
func recordsUpTo(key string, first, last int64) eventstore.Append {
	a := oneRecord(key, first)
	for seq := first + 1; seq <= last; seq++ {
		a.Records = append(a.Records, oneRecord(key, seq).Records...)
	}
	return a
}

func TestOpenSearch(t *testing.T) {
	server := servers.OpenSearch(t)
	client, err := opensearch.NewClient(opensearch.Config{Addresses: []string{server.URL}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, client.Close()) })

	t.Run("Conformance", func(t *testing.T) {
		url := server.URL + "/" + servers.Name()
		storetest.Store(t, func(root *supervisor.Root) eventstore.Store { return searchstore.Open(root, url) }, storetest.Config{})
	})
	for _, c := range []struct {
		promise string
		check   func(searchIndex)
	}{
		{"AWriterThatDiesAtAnyStepLeavesAllOrNothing", searchWriterDies},
		{"AWriterThatIsOvertakenAtAnyStepUndoesNothing", searchWriterIsOvertaken},
		{"AnAppendThatTheClientRepeatsSucceedsOnce", searchClientRepeats},
		{"ProcessesThatStartTogetherShareOneNewIndex", searchStartsTogether},
		{"AnUnsafeIndexIsRefused", searchRefusesIndexes},
		{"FormatOneIsReadAndALostRecordIsAnError", searchReadsFormatOne},
	} {
		t.Run(c.promise, func(t *testing.T) { c.check(searchIndex{t, client, servers.Name()}) })
	}
}

func searchWriterDies(x searchIndex) {
	ctx, survivor := x.Context(), x.running(x.client)
	// The writer gets so many documents through: a head, three records and requests, and a head.
	for documents := range 9 {
		for _, next := range []string{"reader", "writer"} {
			key, left := fmt.Sprint(documents, next), 2*documents
			require.NoError(x, survivor.Append(ctx, oneRecord(key, 1)))
			err := x.running(&bulkTap{Client: x.client, meet: func(_ int, lines []string, send func([]string) ([]byte, error)) (answer []byte, err error) {
				if n := min(left, len(lines)); n > 0 {
					answer, err = send(lines[:n])
				}
				if left -= len(lines); left <= 0 {
					return nil, errors.New("the process has died")
				}
				return answer, err
			}}).Append(ctx, recordsUpTo(key, 2, 4))

			last := int64(4)
			if documents == 0 {
				last = 1
			}
			if documents <= 1 {
				require.ErrorIs(x, err, resources.ErrOutcomeUnknown)
			} else {
				require.NoError(x, err)
			}
			if next == "reader" {
				x.holds(survivor, recordsUpTo(key, 1, last))
			}
			repeat := oneRecord(key, last)
			repeat.Records[0].Seq++
			require.ErrorIs(x, survivor.Append(ctx, repeat), eventstore.ErrConflict)
			require.NoError(x, survivor.Append(ctx, oneRecord(key, last+1)))
			x.holds(survivor, recordsUpTo(key, 1, last+1))
		}
	}
}

func searchWriterIsOvertaken(x searchIndex) {
	ctx, rival := x.Context(), x.running(x.client)
	for step := 1; step <= 3; step++ {
		key := fmt.Sprint(step)
		theirs := recordsUpTo(key, 3, 4)
		if step == 1 {
			theirs = recordsUpTo(key, 1, 4)
		}
		err := x.running(&bulkTap{Client: x.client, meet: func(n int, lines []string, send func([]string) ([]byte, error)) ([]byte, error) {
			if n == step {
				assert.NoError(x, rival.Append(ctx, theirs))
			}
			return send(lines)
		}}).Append(ctx, recordsUpTo(key, 1, 2))
		if step == 1 {
			require.ErrorIs(x, err, eventstore.ErrConflict)
		} else {
			require.NoError(x, err)
		}
		x.holds(rival, recordsUpTo(key, 1, 4))
	}
}

func searchClientRepeats(x searchIndex) {
	store := x.running(&bulkTap{Client: x.client, meet: func(n int, lines []string, send func([]string) ([]byte, error)) ([]byte, error) {
		if n == 1 {
			_, _ = send(lines) // its answer is lost
		}
		return send(lines)
	}})
	require.NoError(x, store.Append(x.Context(), recordsUpTo("a", 1, 2)))
	require.ErrorIs(x, store.Append(x.Context(), recordsUpTo("a", 1, 2)), eventstore.ErrConflict)
	x.holds(store, recordsUpTo("a", 1, 2))
}

func searchStartsTogether(x searchIndex) {
	var starts sync.WaitGroup
	for i := range 4 {
		starts.Go(func() {
			if store, err := x.start(x.client); assert.NoError(x, err) {
				assert.NoError(x, store.Append(x.Context(), oneRecord(fmt.Sprint(i), 1)))
			}
		})
	}
	starts.Wait()
}

func searchRefusesIndexes(x searchIndex) {
	for want, definition := range map[string]string{
		"not an event store's":       `{}`,
		"would lose confirmed":       strings.Replace(searchstore.Schema(), `"request"`, `"async"`, 1),
		"changes _source":            strings.Replace(searchstore.Schema(), `"dynamic": false`, `"_source": {"enabled": false}`, 1),
		eventstore.ErrFormat.Error(): `{"mappings": {"_meta": {"lull_format": 2}}}`,
	} {
		x.name = servers.Name()
		x.request(http.MethodPut, "", definition)
		_, err := x.start(x.client)
		require.ErrorContains(x, err, want)
	}
}

func searchReadsFormatOne(x searchIndex) {
	sum := sha256.Sum256([]byte("\x07account42"))
	doc := "/_doc/" + base64.RawURLEncoding.EncodeToString(sum[:])
	x.request(http.MethodPut, "", `{"mappings": {"_meta": {"lull_format": 1}, "dynamic": false}}`)
	x.request(http.MethodPut, doc+".record.1", `{"seq":1,"request":"cmVxdWVzdC0x","body":"eyJhbW91bnQiOjV9"}`)
	x.request(http.MethodPut, doc+".request.cmVxdWVzdC0x", `{"seq":1,"write":"A"}`)
	x.request(http.MethodPut, doc+".head", `{"last":2,"write":"B","pending":[{"seq":2,"request":"cmVxdWVzdC0y","body":"eyJhbW91bnQiOjV9"}]}`)
	x.request(http.MethodPut, doc+".snapshot?version=2&version_type=external_gte", `{"seq":2,"body":"MTA="}`)

	store, want := x.running(x.client), recordsUpTo("42", 1, 2)
	x.holds(store, want)
	snapshot, err := store.LoadSnapshot(x.Context(), want.Stream)
	require.NoError(x, err)
	require.Equal(x, eventstore.Snapshot{Stream: want.Stream, Seq: 2, Body: []byte("10")}, snapshot)

	x.request(http.MethodDelete, doc+".record.1", "")
	_, err = store.Load(x.Context(), want.Stream, 0, 10)
	require.ErrorContains(x, err, "record 1 is missing")
}
