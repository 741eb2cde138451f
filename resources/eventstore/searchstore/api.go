package searchstore

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/lull-go/lull/internal/pause"
)

// driver is an [eventstore.Driver].
type driver struct {
	client atomic.Pointer[Client] // nil until an owned one is made
	index  string
}

// serverError is the refusal of a request, or of one of its documents.
type serverError struct{ Type, Reason string }

func (e *serverError) Error() string { return e.Type + ": " + e.Reason }

func isRefusal(err error, sort string) bool {
	refusal, ok := errors.AsType[*serverError](err)
	return ok && refusal.Type == sort
}

func isConflict(err error) bool { return isRefusal(err, "version_conflict_engine_exception") }

// call sends a request to a path under the index, and decodes its answer.
func call[T any](ctx context.Context, d *driver, method, path string, body []byte) (answer T, err error) {
	client := d.client.Load()
	if client == nil {
		return answer, errors.New("the runtime has not started")
	}
	request, err := http.NewRequestWithContext(ctx, method, "/"+d.index+path, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	if request.Header.Set("Content-Type", "application/json"); strings.HasPrefix(path, "/_bulk") {
		request.Header.Set("Content-Type", "application/x-ndjson")
	}
	response, err := (*client).Perform(request)
	if err != nil {
		return answer, err
	}
	data, err := io.ReadAll(response.Body)
	if err = errors.Join(err, response.Body.Close()); err != nil {
		return answer, err
	}
	if response.StatusCode == http.StatusOK {
		err = json.Unmarshal(data, &answer)
		return answer, err
	}
	var refusal struct{ Error *serverError }
	if json.Unmarshal(data, &refusal) != nil || refusal.Error == nil { // a proxy's, or a security plug-in's
		return answer, fmt.Errorf("the server answered %s: %.200q", response.Status, data)
	}
	return answer, fmt.Errorf("the server answered %s: %w", response.Status, refusal.Error)
}

// revision names one write of a document. The zero value stands for a document that is not there.
type revision struct {
	SeqNo int64 `json:"_seq_no"`
	Term  int64 `json:"_primary_term"`
}

// stored is the answer about a document. Source is nil if there is none.
type stored[T any] struct {
	revision
	Source *T           `json:"_source"`
	Error  *serverError `json:"error"`
}

// get reads documents in real time, so many to a request, and returns them in the order of ids.
func get[T any](ctx context.Context, d *driver, ids []string, perRequest int) (all []stored[T], err error) {
	for some := range slices.Chunk(ids, perRequest) {
		body, err := json.Marshal(map[string][]string{"ids": some})
		if err != nil {
			return nil, err
		}
		answer, err := call[struct{ Docs []stored[T] }](ctx, d, http.MethodPost, "/_mget?realtime=true", body)
		if err != nil {
			return nil, err
		}
		if len(answer.Docs) != len(some) {
			return nil, fmt.Errorf("the server answered about %d documents of %d", len(answer.Docs), len(some))
		}
		for _, doc := range answer.Docs {
			if doc.Error != nil { // its shard is away, which is not to say that it is absent
				return nil, doc.Error
			}
		}
		all = append(all, answer.Docs...)
	}
	return all, nil
}

// bulk gathers writes. They take effect one by one, and in no order.
type bulk struct {
	lines bytes.Buffer
	count int
}

// add takes an action that is JSON already. No id has a character that JSON would escape.
func (b *bulk) add(action string, doc any) {
	b.lines.WriteString(action + "\n")
	_ = json.NewEncoder(&b.lines).Encode(doc) // our documents hold nothing that can fail
	b.count++
}

func (b *bulk) put(id string, doc any) { b.add(fmt.Sprintf(`{"index":{"_id":%q}}`, id), doc) }

// replace conflicts unless the document is still at that revision.
func (b *bulk) replace(id string, at revision, doc any) {
	if at == (revision{}) {
		b.add(fmt.Sprintf(`{"create":{"_id":%q}}`, id), doc)
		return
	}
	b.add(fmt.Sprintf(`{"index":{"_id":%q,"if_seq_no":%d,"if_primary_term":%d}}`, id, at.SeqNo, at.Term), doc)
}

// advance conflicts if the document has a higher version.
func (b *bulk) advance(id string, version int64, doc any) {
	b.add(fmt.Sprintf(`{"index":{"_id":%q,"version":%d,"version_type":"external_gte"}}`, id, version), doc)
}

// written is the outcome of one write. With no error, it is durable.
type written struct {
	revision
	err error
}

// send returns an outcome for each write. A request that fails is the failure of each.
func (d *driver) send(ctx context.Context, b *bulk) []written {
	if b.count == 0 {
		return nil
	}
	const path = "/_bulk?filter_path=items.*.status,items.*._seq_no,items.*._primary_term,items.*.error"
	answer, err := call[struct {
		Items []map[string]stored[struct{}]
	}](ctx, d, http.MethodPost, path, b.lines.Bytes())
	if err == nil && len(answer.Items) != b.count {
		err = fmt.Errorf("the server answered about %d writes of %d", len(answer.Items), b.count)
	}
	if err != nil {
		return slices.Repeat([]written{{err: err}}, b.count)
	}
	outcomes := make([]written, b.count)
	for i, item := range answer.Items {
		for _, outcome := range item { // one, under the name of its action
			if outcomes[i].revision = outcome.revision; outcome.Error != nil {
				outcomes[i].err = outcome.Error
			}
		}
	}
	return outcomes
}

// backOff waits before a further try, for a random time so that rivals fall out of step.
func backOff(ctx context.Context, try int) error {
	return pause.For(ctx, rand.N(2*time.Millisecond<<min(try, 7)))
}
