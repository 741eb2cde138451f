package searchstore_test

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lull-go/lull/internal/fakeclock"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/searchstore"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t *testing.T, url string) (eventstore.Store, error) {
	root := supervisor.New(supervisor.Config{QuietPeriod: supervisor.NoQuietPeriod, Logger: slog.New(slog.DiscardHandler)})
	t.Cleanup(func() { _, _ = root.Stop(context.Background()) })
	return searchstore.Open(root, url), root.Start(t.Context())
}

// serve returns the address of a server that has a sound index, wants the password "s/cret", and
// answers reads with each of docs in turn and then with the last.
func serve(t *testing.T, docs ...string) string {
	script := make(chan string, len(docs))
	for _, doc := range docs {
		script <- doc
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case password != "s/cret":
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
		case r.URL.Path == "/lull":
			fmt.Fprintf(w, `{"lull":%s}`, searchstore.Schema())
		case r.URL.Path == "/lull/_mget":
			doc := <-script
			if len(script) == 0 {
				script <- doc
			}
			fmt.Fprintf(w, `{"docs":[%s]}`, doc)
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return strings.TrimPrefix(server.URL, "http://")
}

const (
	absent = `{"found":false}`
	away   = `{"error":{"type":"no_shard_available_action_exception","reason":"no shard"}}`
)

func TestABadURLOrPasswordFailsStartUpAndIsNotQuoted(t *testing.T) {
	addr := serve(t, absent)
	for url, want := range map[string]string{
		"user:hunter2@" + addr:                   "the URL must be like",
		"http://user:hunter2/x@" + addr:          "the URL must be like",
		"http://user:12#hunter2@" + addr:         "the URL must be like",
		"http://user:12/hunter2@" + addr:         "the index's name",
		"http://user:hunter2@" + addr + "/a,b":   "the index's name",
		"http://user:hunter2@" + addr + "/lull/": "401 Unauthorized",
	} {
		_, err := start(t, url)
		require.ErrorContains(t, err, want, url)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAShardThatIsAwayDelaysStartUpAndNeverPassesForAnEmptyStream(t *testing.T) {
	store, err := start(t, "http://user:s%2Fcret@"+serve(t, away, absent, away))
	require.NoError(t, err)
	stream := eventstore.Stream{Kind: "account", Key: "42"}
	_, err = store.Load(t.Context(), stream, 0, 10)
	require.ErrorIs(t, err, policy.ErrUnavailable)
	require.ErrorContains(t, err, "no shard")
	err = store.Append(t.Context(), eventstore.Append{Stream: stream, Records: []eventstore.Record{{Seq: 1, RequestID: "r"}}})
	require.ErrorIs(t, err, resources.ErrNotWritten)
}

// canned is a sound index, which answers every read with one document once it has been given one.
type canned struct{ doc atomic.Pointer[string] }

func (c *canned) Perform(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	if r.URL.Path == "/lull" {
		fmt.Fprintf(w, `{"lull":%s}`, searchstore.Schema())
	} else {
		doc := *cmp.Or(c.doc.Load(), new(absent))
		fmt.Fprintf(w, `{"docs":[%s],"items":[{"index":%s}]}`, doc, doc)
	}
	return w.Result(), nil
}

// FuzzDocuments checks that any document gives a result or an error that is marked as the store's.
func FuzzDocuments(f *testing.F) {
	for _, doc := range []string{
		absent, away, `{"_seq_no":1,"_primary_term":1,"_source":{"last":1,"seq":1,"request":"cg==","body":"e30="}}`,
		`{"_source":{"last":1,"write":"w","pending":[{"seq":1,"request":"cg==","body":"e30="}]}}`,
	} {
		f.Add(doc)
	}
	f.Fuzz(func(t *testing.T, doc string) {
		fakeclock.Test(t, func(t *testing.T) {
			root, index := supervisor.New(supervisor.Config{Logger: slog.New(slog.DiscardHandler)}), new(canned)
			store, stream := searchstore.New(root, index, "lull"), eventstore.Stream{Kind: "k", Key: "a"}
			require.NoError(t, root.Start(t.Context()))
			index.doc.Store(&doc)
			records, loadErr := store.Load(t.Context(), stream, 0, 10)
			_, findErr := store.Find(t.Context(), stream, []string{"r"})
			_, snapshotErr := store.LoadSnapshot(t.Context(), stream)
			_, err := root.Stop(t.Context())
			require.NoError(t, err)
			require.LessOrEqual(t, len(records), 10)
			for _, err := range []error{loadErr, findErr, snapshotErr} {
				require.ErrorIs(t, cmp.Or(err, policy.ErrUnavailable), policy.ErrUnavailable)
			}
		})
	})
}
