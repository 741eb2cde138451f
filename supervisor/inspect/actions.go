package inspect

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/lull-go/lull/actors"
)

const actionTimeout = 30 * time.Second

// action serves and logs an operator's request. A client that hangs up does not cut it short, as
// that could leave a letter both handled and listed.
func (h *handler) action(name string, act func(*http.Request) error) http.Handler {
	return answer(func(r *http.Request) (struct{}, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), actionTimeout)
		defer cancel()
		err := act(r.WithContext(ctx))
		h.root.Logger().Info("an operator acted", "action", name, "on", plain(r.URL.RawQuery), "from", r.RemoteAddr, "error", err)
		return struct{}{}, err
	})
}

func (h *handler) kind(shown string) (actors.Controls, error) {
	for _, kind := range actors.Kinds(h.root) {
		if plain(kind.Name()) == shown {
			return kind, nil
		}
	}
	return nil, refusal{http.StatusNotFound, fmt.Errorf("the service has no kind named %q", shown)}
}

func (h *handler) onKey(r *http.Request, act func(kind actors.Controls, key string) error) error {
	query := r.URL.Query()
	kind, err := h.kind(query.Get("kind"))
	if err != nil {
		return err
	}
	key, err := readKey(query.Get("key"))
	if err != nil {
		return err
	}
	return act(kind, key)
}

func (h *handler) retry(r *http.Request) error { return h.onKey(r, actors.Controls.Retry) }

func (h *handler) deadLetter(r *http.Request) error {
	return h.onKey(r, func(kind actors.Controls, key string) error { return kind.DeadLetter(r.Context(), key) })
}

func (h *handler) redrive(r *http.Request) error {
	s, letter, err := h.letter(r)
	if err != nil {
		return err
	}
	kind, err := h.kind(plain(letter.Kind))
	if err != nil {
		return err
	}
	if s.name != url.QueryEscape(kind.Name()) && !s.is(kind.DeadLetters()) { // in another, the ref names another letter
		return refusal{http.StatusConflict, fmt.Errorf("kind %q no longer uses the sink that holds this letter", letter.Kind)}
	}
	return kind.Redrive(r.Context(), letter.Ref)
}

func (h *handler) discard(r *http.Request) error {
	s, letter, err := h.letter(r)
	if err != nil {
		return err
	}
	return s.Remove(r.Context(), letter.Ref)
}
