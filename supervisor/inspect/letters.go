package inspect

import (
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/internal/inspectapi"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

// store is a sink that can be read. Kinds may share one, and it is named for the first of them.
// A letter's id is that name and its ref, as in "account:42".
type store struct {
	actors.DeadLetterStore
	name string
}

func (s store) is(sink actors.DeadLetterSink) bool {
	return reflect.ValueOf(s.DeadLetterStore).Comparable() && sink == s.DeadLetterStore
}

func (h *handler) stores() (stores []store, err error) {
	switch h.root.Phase() { // a store's database is open only between these
	case shutdown.Created, shutdown.Preparing:
		return nil, supervisor.ErrNotStarted
	case shutdown.Flushing, shutdown.Forcing, shutdown.Stopped:
		return nil, supervisor.ErrStopping
	}
	for _, kind := range actors.Kinds(h.root) {
		sink, ok := kind.DeadLetters().(actors.DeadLetterStore)
		if ok && !slices.ContainsFunc(stores, func(s store) bool { return s.is(sink) }) {
			stores = append(stores, store{sink, url.QueryEscape(kind.Name())})
		}
	}
	return stores, nil
}

// locate returns the stores from a letter's own onward, and its ref.
func (h *handler) locate(id string) (from []store, ref string, err error) {
	stores, err := h.stores()
	if err != nil {
		return nil, "", err
	}
	name, escaped, _ := strings.Cut(id, ":")
	at := slices.IndexFunc(stores, func(s store) bool { return s.name == name })
	if ref, err = url.QueryUnescape(escaped); err != nil || at < 0 || ref == "" {
		return nil, "", fmt.Errorf("%w: %q is not the id of one", actors.ErrNoLetter, id)
	}
	return stores[at:], ref, nil
}

func (h *handler) letters(r *http.Request) (page inspectapi.Letters, err error) {
	limit, err := limitOf(r)
	if err != nil {
		return page, err
	}
	var after string
	stores, err := h.stores()
	if id := r.URL.Query().Get("after"); id != "" {
		stores, after, err = h.locate(id)
	}
	if err != nil {
		return page, err
	}
	const atOnce = 32 // a store returns payloads too
	page.Letters = []inspectapi.Letter{}
	for len(stores) > 0 && len(page.Letters) <= limit {
		want := min(limit+1-len(page.Letters), atOnce)
		letters, err := stores[0].List(r.Context(), after, want)
		if err != nil {
			return page, err
		}
		page.Letters = append(page.Letters, each(letters, stores[0].show)...)
		if len(letters) < want {
			stores, after = stores[1:], ""
		} else {
			after = letters[len(letters)-1].Ref
		}
	}
	if page.More = len(page.Letters) > limit; page.More {
		page.Letters = page.Letters[:limit]
	}
	return page, nil
}

func (s store) show(l actors.DeadLetter) inspectapi.Letter {
	return inspectapi.Letter{
		ID: s.name + ":" + url.QueryEscape(l.Ref), Time: l.Time, Kind: plain(l.Kind), Key: showKey(l.Key),
		Source: plain(l.Source), Attempts: l.Attempts, Error: plain(l.Error),
	}
}

// letter reads the letter that a request names.
func (h *handler) letter(r *http.Request) (store, actors.DeadLetter, error) {
	stores, ref, err := h.locate(r.URL.Query().Get("id"))
	if err != nil {
		return store{}, actors.DeadLetter{}, err
	}
	letter, err := stores[0].Get(r.Context(), ref)
	return stores[0], letter, err
}

func (h *handler) content(r *http.Request) (inspectapi.Content, error) {
	s, l, err := h.letter(r)
	if err != nil {
		return inspectapi.Content{}, err
	}
	const longest = 16 << 10
	start := string(l.Payload[:min(len(l.Payload), longest)])
	if len(l.Payload) > longest {
		start += fmt.Sprintf("\n… and %d more bytes", len(l.Payload)-longest)
	}
	return inspectapi.Content{
		Letter: s.show(l), RequestID: plain(l.ID), Intake: plain(l.Intake), Payload: l.Payload,
		Headers: each(l.Headers, func(h actors.Header) string { return plain(h.Name + ": " + string(h.Value)) }),
		Preview: each(strings.Split(start, "\n"), func(line string) string { return printable(line, 4*longest) }),
	}, nil
}
