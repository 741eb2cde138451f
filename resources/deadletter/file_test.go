package deadletter_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/deadletter"
	"github.com/lull-go/lull/supervisor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type rig struct {
	*deadletter.File
	t    *testing.T
	path string
}

func newRig(t *testing.T) rig { return open(t, filepath.Join(t.TempDir(), "letters.jsonl")) }

func open(t *testing.T, path string) rig {
	root := supervisor.New(supervisor.Config{Logger: slog.New(slog.DiscardHandler), QuietPeriod: supervisor.NoQuietPeriod})
	file := deadletter.OpenFile(root, path)
	require.NoError(t, root.Start(t.Context()))
	t.Cleanup(func() {
		_, err := root.Stop(context.Background())
		require.NoError(t, err)
	})
	return rig{file, t, path}
}

func (r rig) put(keys ...string) {
	for _, key := range keys {
		assert.NoError(r.t, r.Put(r.t.Context(), actors.DeadLetter{Origin: actors.Origin{Key: key}}))
	}
}

func (r rig) list(after string, limit int) (keys, refs []string) {
	letters, err := r.List(r.t.Context(), after, limit)
	require.NoError(r.t, err)
	for _, letter := range letters {
		keys, refs = append(keys, letter.Key), append(refs, letter.Ref)
	}
	return keys, refs
}

func (r rig) keys() []string {
	keys, _ := r.list("", 1000)
	return keys
}

func (r rig) text() string {
	data, err := os.ReadFile(r.path)
	require.NoError(r.t, err)
	return string(data)
}

func (r rig) rewrite(text string) { require.NoError(r.t, os.WriteFile(r.path, []byte(text), 0o600)) }

func TestTheFileIsPrivateAndItsTextIsReadable(t *testing.T) {
	r := newRig(t)
	letter := actors.DeadLetter{
		Time: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC), Kind: "account", Error: "bad", Attempts: 2,
		Origin: actors.Origin{Key: "\xff", Payload: []byte("<é>\n"), Headers: []actors.Header{{Name: "h", Value: []byte("v")}}},
	}
	require.NoError(t, r.Put(t.Context(), letter))
	assert.Equal(t, `{"v":1,"removed":0,"time":"2026-03-01T12:00:00Z","kind":"account","error":"bad","attempts":2,`+
		`"key":{"base64":"/w=="},"headers":[{"name":"h","value":"v"}],"payload":"<é>\n"}`+"\n", r.text())
	info, err := os.Stat(r.path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
}

func TestEveryByteOfALetterComesBack(t *testing.T) {
	r, last := newRig(t), ""
	text := rapid.OneOf(
		rapid.String(),
		rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }),
		rapid.SampledFrom([]string{"", "null", `{"v":1,"removed":1}`, `{"base64":"AA=="}`, "\ufffd\u2028\x00"}),
	)
	data := rapid.OneOf(rapid.Just[[]byte](nil), rapid.Map(text, func(s string) []byte { return []byte(s) }))
	rapid.Check(t, func(t *rapid.T) {
		want := actors.DeadLetter{
			Time: time.Unix(0, rapid.Int64().Draw(t, "time")).UTC(), Kind: text.Draw(t, "kind"), Error: text.Draw(t, "error"),
			Attempts: rapid.Int().Draw(t, "attempts"), Text: text.Draw(t, "text"),
			Origin: actors.Origin{ID: text.Draw(t, "id"), Source: text.Draw(t, "source"), Key: text.Draw(t, "key"), Payload: data.Draw(t, "payload")},
		}
		want.Intake, want.Sent = text.Draw(t, "intake"), time.UnixMilli(rapid.Int64().Draw(t, "sent")).UTC()
		for range rapid.IntRange(0, 3).Draw(t, "headers") {
			want.Headers = append(want.Headers, actors.Header{Name: text.Draw(t, "name"), Value: data.Draw(t, "value")})
		}
		require.NoError(t, r.Put(t.Context(), want))
		got, err := r.List(t.Context(), last, 2)
		require.NoError(t, err)
		require.Len(t, got, 1)
		want.Ref, last = got[0].Ref, got[0].Ref
		require.Equal(t, want, got[0])
		alone, err := r.Get(t.Context(), last)
		require.NoError(t, err)
		require.Equal(t, want, alone)
	})
}

func TestALineTornAtAnyByteDamagesNoOtherLetter(t *testing.T) {
	r := newRig(t)
	r.put("a")
	line := r.text()
	for cut := 1; cut < len(line)-1; cut++ {
		r.rewrite(line + line[:cut])
		require.Equal(t, []string{"a"}, r.keys())
		r.put("b")
		require.Equal(t, []string{"a", "b"}, r.keys())
		require.Equal(t, 3, strings.Count(r.text(), "\n"), "the new letter has a line of its own")

		r.rewrite(line[:cut] + line) // torn by another process, just before a write
		_, refs := r.list("", 2)
		require.Len(t, refs, 1)
		require.NoError(t, r.Remove(t.Context(), refs[0]))
		require.Empty(t, r.keys())
	}
}

func TestPagesGoOnFromALetterThatWasRemoved(t *testing.T) {
	r := newRig(t)
	r.put("a", "b", "c", "d", "e")
	keys, refs := r.list("", 2)
	require.Equal(t, []string{"a", "b"}, keys)
	for range 2 {
		require.NoError(t, r.Remove(t.Context(), refs[1]))
	}

	restarted := open(t, r.path)
	_, err := restarted.Get(t.Context(), refs[1])
	require.ErrorIs(t, err, actors.ErrNoLetter)
	keys, _ = restarted.list(refs[1], 2)
	assert.Equal(t, []string{"c", "d"}, keys)
	for _, want := range []string{"a", "c", "d", "e"} {
		keys, refs := restarted.list("", 1)
		require.Equal(t, []string{want}, keys)
		require.NoError(t, restarted.Remove(t.Context(), refs[0]))
	}
	assert.Empty(t, r.keys())
}

func TestAFileThatIsMovedAwayBeginsAgainAndItsRefsFindNothing(t *testing.T) {
	r := newRig(t)
	r.put("a", "b")
	_, old := r.list("", 2)
	require.NoError(t, r.Remove(t.Context(), old[0]))
	require.Equal(t, []string{"b"}, r.keys())
	require.NoError(t, os.Rename(r.path, r.path+".old"))
	assert.Empty(t, r.keys())

	r.put("c", "d")
	for _, ref := range append(old, "x", "-1-00000000", "5-00000000", "9223372036854775807-00000000") {
		require.ErrorIs(t, r.Remove(t.Context(), ref), actors.ErrNoLetter)
		_, err := r.List(t.Context(), ref, 1)
		require.ErrorIs(t, err, actors.ErrNoLetter)
	}
	assert.Equal(t, []string{"c", "d"}, r.keys())
}

func TestTwoRuntimesShareAFile(t *testing.T) {
	first := newRig(t)
	sinks := []rig{first, open(t, first.path)}
	var want []string
	var group sync.WaitGroup
	for i := range 200 {
		key := fmt.Sprint(i, strings.Repeat("x", 5000))
		want = append(want, key)
		group.Go(func() { sinks[i%2].put(key) })
	}
	group.Wait()
	assert.Equal(t, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(first.keys())))
}

func TestAFailedPutSaysSoAndTheNextOneWorks(t *testing.T) {
	r := newRig(t)
	folder := filepath.Dir(r.path)
	require.NoError(t, os.RemoveAll(folder))
	require.ErrorIs(t, r.Put(t.Context(), actors.DeadLetter{}), resources.ErrNotWritten)
	require.NoError(t, os.Mkdir(folder, 0o700))
	r.put("a")
	assert.Equal(t, []string{"a"}, r.keys())
}

func TestListRefusesANewerFormatAndABadLimit(t *testing.T) {
	r := newRig(t)
	r.rewrite(`{"v":2,"attempts":"several"}` + "\n")
	_, err := r.List(t.Context(), "", 1)
	require.ErrorIs(t, err, deadletter.ErrFormat)
	_, err = r.List(t.Context(), "", 0)
	require.ErrorContains(t, err, "the limit is 0")
}

func TestAPathThatCannotBeWrittenFailsStartUp(t *testing.T) {
	for path, want := range map[string]string{
		"":                                       "the path is empty",
		t.TempDir():                              "is a directory",
		filepath.Join(t.TempDir(), "no", "file"): "no such file",
	} {
		root := supervisor.New(supervisor.Config{})
		deadletter.OpenFile(root, path)
		assert.ErrorContains(t, root.Start(t.Context()), want)
	}
}

// FuzzFile checks that whatever a file holds, a letter that is put after it is listed, and that
// every letter listed can be read and removed without touching another.
func FuzzFile(f *testing.F) {
	const line = `{"v":1,"removed":0,"time":"2026-03-01T12:00:00Z","kind":"k","sent":[1,2],"key":{"base64":"/w=="},"headers":[{"name":"n","value":"v"}],"payload":"p"}`
	f.Add(line+"\n"+line[:40]+line+"\n\n"+line[:70], "0-00000000")
	f.Add(`{"v":1,"removed":`+"\n"+line+"\n", "0-00000000")
	f.Add(`{"v":2}`+"\n", "9223372036854775807-00000000")
	f.Fuzz(func(t *testing.T, content, ref string) {
		r := newRig(t)
		r.rewrite(content)
		r.put("last")
		letters, err := r.List(t.Context(), "", len(content)+1)
		if err != nil {
			require.ErrorIs(t, err, deadletter.ErrFormat)
			return
		}
		require.Equal(t, "last", letters[len(letters)-1].Key)
		if !slices.ContainsFunc(letters, func(l actors.DeadLetter) bool { return l.Ref == ref }) {
			_, err := r.Get(t.Context(), ref)
			require.Error(t, err)
			_ = r.Remove(t.Context(), ref) // it may be that of a letter which has been removed
			require.Equal(t, strings.Count(content, "\n"), strings.Count(r.text()[:len(content)], "\n"))
		}
		for i, letter := range letters {
			got, err := r.Get(t.Context(), letter.Ref)
			require.NoError(t, err)
			require.Equal(t, letter, got)
			require.NoError(t, r.Remove(t.Context(), letter.Ref))
			require.Len(t, r.keys(), len(letters)-1-i)
		}
	})
}
