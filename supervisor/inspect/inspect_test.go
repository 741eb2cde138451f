package inspect_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/membus"
	"github.com/lull-go/lull/internal/inspectapi"
	"github.com/lull-go/lull/resources/deadletter"
	"github.com/lull-go/lull/resources/eventstore/memstore"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/inspect"
)

func TestTheStatusShowsTheTreeRatesStuckKeysIntakesAndDecisions(t *testing.T) {
	bubble(t, withToken, func(t *testing.T, r rig) {
		assert.Equal(t, shutdown.Created, r.status().Phase)
		r.Start()
		r.Poison("a", "poison")
		r.Publish("a", "behind it")
		r.status()
		for range 200 {
			r.Publish("b", "fine")
			time.Sleep(10 * time.Millisecond)
		}

		s := r.status()
		assert.Equal(t, shutdown.Running, s.Phase)
		assert.Equal(t, []string{"resources", "kind order", "bus orders", "intake bus orders"}, s.Components)
		kind := s.Kinds[0]
		assert.InDelta(t, 100, kind.Rate, 1)
		assert.Equal(t, "b", kind.Hottest[0].Key)
		assert.InDelta(t, 2, kind.Stuck[0].Age.Seconds(), 0.1)
		kind.Stuck[0].Age = 0
		assert.Equal(t, []inspectapi.Stuck{{Key: "a", State: actors.Parked, Queued: 2, Source: "bus orders@0", Error: "out of stock"}}, kind.Stuck)
		assert.Equal(t, []inspectapi.Intake{{Name: "bus orders", Parts: []inspectapi.Part{{Name: "bus orders", Held: 2}}}}, s.Intakes)
		assert.Equal(t, inspectapi.Event{Time: s.Events[0].Time, What: "park", Component: "order", Key: "a", Error: "out of stock"}, s.Events[0])
		assert.Equal(t, "running", s.Events[1].What)

		for n := range 100 {
			r.Root.Publish(supervisor.Event{Type: supervisor.SlowHandler, Attempts: n})
		}
		events := r.status().Events
		require.Len(t, events, 64)
		assert.Equal(t, []int{99, 36}, []int{events[0].Attempts, events[63].Attempts})
	})
}

func TestAnyKeyIsShownAsPrintableTextByWhichItCanBeNamed(t *testing.T) {
	bubble(t, withToken, func(t *testing.T, r rig) {
		r.Failure = errors.New("\x1b[2J\xff\n" + strings.Repeat("x", 1<<20))
		r.Start()
		for _, pair := range [][2]string{
			{"<b>é&+%", "<b>é&+%"}, {`a\n`, `a\n`}, {"a\n", `"a\n"`}, {`"a"`, `"\"a\""`}, {" a", `" a"`}, {"\xff", `"\xff"`}, {"\u202ea", `"\u202ea"`},
		} {
			key, shown := pair[0], pair[1]
			r.Poison(key, "poison")
			stuck := r.status().Kinds[0].Stuck
			require.Len(t, stuck, 1)
			assert.Equal(t, shown, stuck[0].Key)
			assert.Regexp(t, `^\\x1b\[2J\\xff\\nx+…$`, stuck[0].Error)
			assert.Less(t, len(stuck[0].Error), 2100)
			require.Equal(t, http.StatusOK, r.onKey("dead-letter", shown))
		}
	})
}

func TestALetterIsReadAndRedrivenAndStaysUntilThatSucceeds(t *testing.T) {
	bubble(t, withToken, func(t *testing.T, r rig) {
		r.Start()
		r.Bury("a", "poison\n\x1b")
		id := r.letters()[0].ID
		content := get[inspectapi.Content](r, "letter?id="+id)
		assert.Equal(t, "poison\n\x1b", string(content.Payload))
		assert.Equal(t, []string{"poison", `\x1b`}, content.Preview)

		assert.Contains(t, r.send(http.MethodPost, "/api/redrive?id="+id).Body.String(), "out of stock")
		require.Len(t, r.letters(), 1)
		r.Cure("poison\n\x1b")
		require.Equal(t, http.StatusOK, r.onLetter("redrive", id))
		assert.Equal(t, http.StatusNotFound, r.onLetter("redrive", id))
		assert.Equal(t, []string{"id of poison\n\x1b"}, r.Handled())
		assert.Empty(t, r.letters())
	})
}

func TestARedrivenCommandKeepsItsRequestIDAndSoTakesEffectOnce(t *testing.T) {
	type Added struct{ N int }
	bubble(t, withToken, func(t *testing.T, r rig) {
		var fixed atomic.Bool
		counters := aggregate.New(r.Root, "counter", memstore.New(r.Root), aggregate.Behavior[int, int, Added]{
			Decide: func(_ aggregate.Meta, _, n int) ([]Added, error) {
				if !fixed.Load() {
					panic("a bug")
				}
				return []Added{{n}}, nil
			},
			Evolve: func(sum int, e Added) int { return sum + e.N },
			Events: []Added{{}},
			Actors: actors.Config{DeadLetters: r.Letters},
		})
		bus := membus.New(r.Root, "counts", intake.To(counters, intake.JSON[int]), membus.Config{})
		r.Start()
		for range 2 {
			require.NoError(t, bus.Publish(t.Context(), producer.Message{Key: "a", Value: []byte("1"), ID: "record"}))
			require.NoError(t, counters.Tell(t.Context(), "a", 10, aggregate.RequestID("told")))
		}
		require.NoError(t, counters.Tell(t.Context(), "a", 100))
		time.Sleep(time.Minute)

		fixed.Store(true)
		letters := r.letters()
		require.Len(t, letters, 5, "a sink that two kinds share is listed once")
		for _, letter := range letters {
			response := r.send(http.MethodPost, "/api/redrive?id="+letter.ID)
			require.Equal(t, http.StatusOK, response.Code, response.Body)
		}
		result, err := counters.Read(t.Context(), "a")
		require.NoError(t, err)
		assert.Equal(t, 111, result.State)
		assert.Empty(t, r.letters())
	})
}

func TestLettersArePagedAcrossSinks(t *testing.T) {
	bubble(t, withToken, func(t *testing.T, r rig) {
		second := deadletter.OpenFile(r.Root, filepath.Join(t.TempDir(), "second.jsonl"))
		actors.New(r.Root, "other: kind", func(string) rig { return r }, actors.Config{DeadLetters: second})
		r.Start()
		var want, got []string
		for n := range 45 {
			sink := map[bool]*deadletter.File{true: r.Letters, false: second}[n < 35]
			want = append(want, strconv.Itoa(n))
			require.NoError(t, sink.Put(t.Context(), actors.DeadLetter{Kind: "order", Origin: actors.Origin{Key: want[n]}}))
		}
		first := get[inspectapi.Letters](r, "letters?limit=40")
		rest := get[inspectapi.Letters](r, "letters?limit=5&after="+strings.NewReplacer("%", "%25", "+", "%2B").Replace(first.Letters[39].ID))
		for _, letter := range append(first.Letters, rest.Letters...) {
			got = append(got, letter.Key)
		}
		assert.Equal(t, want, got)
		assert.Equal(t, []bool{true, false}, []bool{first.More, rest.More})

		assert.Equal(t, http.StatusConflict, r.onLetter("redrive", rest.Letters[0].ID), "its kind has another sink")
		assert.Equal(t, http.StatusOK, r.onLetter("discard", rest.Letters[0].ID))
		assert.Len(t, get[inspectapi.Letters](r, "letters?limit=1000").Letters, 44)
	})
}

func TestABadRequestGetsAnErrorThatNamesTheCause(t *testing.T) {
	bubble(t, withToken, func(t *testing.T, r rig) {
		assert.Equal(t, http.StatusServiceUnavailable, r.send(http.MethodGet, "/api/letters").Code)
		r.Start()
		for request, want := range map[string]string{
			"GET status?limit=1001":          "400 .*from 1 to 1000",
			"GET letters?after=order:x":      "404 .*is not a ref",
			"GET letter":                     "404 .*is not the id of one",
			"POST retry?kind=nope&key=a":     "404 .*no kind named",
			"POST retry?kind=order&key=a":    "409 .*not backing off",
			"POST retry?kind=order&key=%22a": "400 .*begins with a quote",
		} {
			method, path, _ := strings.Cut(request, " ")
			response := r.send(method, "/api/"+path)
			assert.Regexp(t, want, strconv.Itoa(response.Code)+" "+response.Body.String())
		}
	})
}

func TestAStopCanBeWatchedThroughTheServerWhichThenCloses(t *testing.T) {
	root := supervisor.New(supervisor.Config{})
	server := inspect.Listen(root, "127.0.0.1:0", inspect.New(root, inspect.Config{}))
	fetch := func() (string, error) {
		response, err := http.Get("http://" + server.Addr().String() + "/api/status")
		if err != nil {
			return "", err
		}
		body, err := io.ReadAll(response.Body)
		return string(body), errors.Join(err, response.Body.Close())
	}
	var seen string
	root.Add(supervisor.Component{Name: "last", Stop: func(context.Context) (err error) {
		seen, err = fetch()
		return err
	}})
	require.NoError(t, root.Start(t.Context()))
	_, err := root.Stop(t.Context())
	require.NoError(t, err)
	assert.Contains(t, seen, `"phase":"stopping"`)
	_, err = fetch()
	require.Error(t, err)
}
