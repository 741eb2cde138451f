package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/internal/inspectapi"
	"github.com/lull-go/lull/internal/inspecttest"
	"github.com/lull-go/lull/supervisor/inspect"
)

// inspected starts a service with its page mounted under a path, and points the command at it.
func inspected(t *testing.T) *inspecttest.Service {
	s := inspecttest.New(t)
	page := inspect.New(s.Root, inspect.Config{Token: inspecttest.Token})
	server := inspect.Listen(s.Root, "127.0.0.1:0", http.StripPrefix("/admin", page))
	s.Start()
	t.Setenv("LULL_ADMIN", server.Addr().String()+"/admin/")
	t.Setenv(inspect.TokenVariable, inspecttest.Token)
	return s
}

func prints(t *testing.T, pattern string, args ...string) {
	t.Helper()
	out, err := lull(t, args...)
	require.NoError(t, err)
	assert.Regexp(t, pattern, out)
}

func letterIDs(t *testing.T) (ids []string) {
	out, err := lull(t, "dlq", "--json")
	require.NoError(t, err)
	var page inspectapi.Letters
	require.NoError(t, json.Unmarshal([]byte(out), &page))
	for _, letter := range page.Letters {
		ids = append(ids, letter.ID)
	}
	return ids
}

func TestAStuckKeyIsListedDeadLetteredReadAndRedriven(t *testing.T) {
	s := inspected(t)
	prints(t, "no key is stuck", "keys")
	s.Poison("a\x1b[2J", "poison pill")
	prints(t, `(?s)phase: running.*\norder +0 +0 +1 +1 +0 +1 +0 +0 +closed.*\nbus orders +bus orders +- +1 +-`, "status")
	prints(t, `order +"a\\x1b\[2J" +parked .* bus orders@0 +out of stock`, "keys", "--limit", "5")
	prints(t, `"order": \[`, "keys", "hot", "--json")

	prints(t, "done", "keys", "dead-letter", "order", `"a\x1b[2J"`)
	id := letterIDs(t)[0]
	prints(t, id+` .* out of stock`, "dlq")
	prints(t, `(?s)request id +id of poison pill\n.*\n\npoison pill\n`, "dlq", "show", id)
	s.Cure("poison pill")
	prints(t, "done", "dlq", "redrive", id)
	assert.Equal(t, []string{"id of poison pill"}, s.Handled())
	assert.Empty(t, letterIDs(t))

	s.Poison("b", "poison ivy")
	s.Cure("poison ivy")
	prints(t, "done", "keys", "retry", "order", "b")
	s.Await(func() bool { return len(s.Handled()) == 2 })
}

func TestRedrivingAllLetsNoLetterOvertakeOneThatFailed(t *testing.T) {
	s := inspected(t)
	s.Bury("a", "poison 1")
	s.Bury("a", "poison 2")
	s.Bury("b", "poison 3")
	s.Cure("poison 2")
	s.Cure("poison 3")
	ids := letterIDs(t)
	prints(t, "there are more: use --after "+ids[0], "dlq", "--limit", "1")

	out, err := lull(t, "dlq", "redrive", "--all")
	require.EqualError(t, err, "1 redriven, and 2 left")
	assert.Contains(t, out, ids[0]+": out of stock")
	prints(t, "done", "dlq", "discard", ids[0])
	prints(t, "1 redriven, and none left", "dlq", "redrive", "--all")
	assert.Equal(t, []string{"id of poison 3", "id of poison 2"}, s.Handled())
}

func TestAFailedCommandSaysWhatToChange(t *testing.T) {
	inspected(t).Bury("a", "poison")
	t.Setenv(inspect.TokenVariable, "")
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	for want, args := range map[string][]string{
		"set LULL_ADMIN_TOKEN":     {"dlq", "redrive", "--all"},
		"either ids or --all":      {"dlq", "redrive"},
		"from 1 to 1000":           {"keys", "--limit", "0"},
		"not as lull's inspect":    {"status", "--admin", other.URL},
		"--admin: parse \"http://": {"status", "--admin", "127.0.0.1:port"},
	} {
		_, err := lull(t, args...)
		assert.ErrorContains(t, err, want)
	}
}
