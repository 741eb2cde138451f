package shape_test

import (
	"encoding/json"
	"math/big"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/lull-go/lull/internal/shape"
)

type (
	deposit  struct{ Amount int }
	withdraw struct{ Amount int }
	node     struct{ Next *node }
	stamped  struct {
		time.Time
		N int
	}
)

func hash[T any](t *testing.T, value T) uint64 {
	t.Helper()
	sum, err := shape.Hash(&value)
	require.NoError(t, err)
	return sum
}

func TestWhatIsPlainAndWhatJSONKeepsExactly(t *testing.T) {
	type twice struct {
		A int
		B int `json:"A"`
	}
	for _, c := range []struct {
		value        any
		plain, exact bool
	}{
		{struct{ A, B string }{}, true, true},
		{[2]deposit{}, true, true},
		{struct{ At time.Time }{}, true, false},
		{struct{ F float64 }{}, true, false},
		{struct{ deposit }{}, true, false},
		{struct{ n int }{1}, true, false},
		{twice{}, true, false},
		{struct{ M map[int]int }{}, false, false},
		{struct{ V any }{}, false, false},
		{[1][]int{}, false, false},
		{node{}, false, false},
	} {
		of := reflect.TypeOf(c.value)
		assert.Equal(t, c.plain, shape.Plain(of), "%v", of)
		assert.Equal(t, c.exact, shape.ExactInJSON(of), "%v", of)
	}
}

func TestCheckJSONFindsAnUnexportedFieldAtAnyDepth(t *testing.T) {
	type hidden struct{ cents int }
	require.ErrorContains(t, shape.CheckJSON(reflect.TypeOf(map[string][]*hidden{"": {{cents: 1}}})), "cents")
	require.NoError(t, shape.CheckJSON(reflect.TypeFor[struct {
		deposit
		At    time.Time
		Big   *big.Int
		Next  *node
		Cache hidden `json:"-"`
	}]()))
}

func TestDifferentContentHasDifferentHashes(t *testing.T) {
	seen := map[uint64]any{}
	for _, value := range []any{
		nil, deposit{}, deposit{1}, withdraw{1}, struct{ Op any }{deposit{1}}, struct{ Op any }{withdraw{1}},
		"\xff", "\xfe", "\ufffd", []byte("a"), []byte("b"), true, false, 1, 1.0, 1.5,
		[]int{0}, []int{0, 0}, []int{1, 2}, []int{2, 1}, map[int]int{1: 2, 3: 4}, map[int]int{1: 4, 3: 2},
		struct{ A, B int }{1, 2}, struct{ A, B int }{2, 1}, struct{ n int }{1}, struct{ n int }{2},
		node{}, node{&node{}}, time.Unix(1, 0), time.Unix(1, 1), *big.NewInt(1), *big.NewInt(2), stamped{N: 1}, stamped{N: 2},
	} {
		sum := hash(t, value)
		require.NotContains(t, seen, sum, "%#v and %#v", value, seen[sum])
		seen[sum] = value
	}
}

func TestAHashSurvivesNewFieldsAndATripThroughJSON(t *testing.T) {
	type grown struct {
		Due   time.Time
		Tags  []string
		Raw   json.RawMessage
		Cents int `json:"Amount"`
		Cache int `json:"-"`
	}
	require.Equal(t, hash(t, deposit{5}), hash(t, grown{Cents: 5, Cache: 1, Tags: []string{}, Raw: []byte("null")}))
	now := time.Now()
	require.Equal(t, hash(t, now), hash(t, now.Round(0)))
	used := wrapperspb.String("a")
	require.NotEmpty(t, used.String()) // which fills in its bookkeeping
	require.Equal(t, hash(t, wrapperspb.String("a")), hash(t, used))
}

func TestHashesStayAsTheyWereStored(t *testing.T) {
	require.Equal(t, uint64(0x17caa4ec1ecc5a59), hash(t, []any{deposit{5}, &withdraw{-1}, "text", 1.5, true, []byte{1}, map[string]uint{"a": 1}, time.Unix(1, 0).UTC()}))
}

func TestHashRefusesWhatIsNotData(t *testing.T) {
	cycle := &node{}
	cycle.Next = cycle
	for want, value := range map[string]any{"cycle": cycle, "func()": func() {}, "unexported": struct{ at time.Time }{time.Now()}} {
		_, err := shape.Hash(&value)
		require.ErrorContains(t, err, want)
	}
}

func TestAliasedFindsSharedMemoryAndCopySharesNone(t *testing.T) {
	type state struct {
		All        []deposit
		Last       *deposit
		Open, Shut map[int]*deposit
		From, To   time.Time
	}
	all, one, index, now := []deposit{{1}, {2}}, &deposit{3}, map[int]*deposit{}, time.Now()
	require.True(t, shape.Aliased(state{All: all, Last: &all[1]}))
	require.True(t, shape.Aliased(state{Last: one, Open: map[int]*deposit{1: one}}))
	require.True(t, shape.Aliased(state{Open: index, Shut: index}))
	apart := state{All: all, Last: one, Open: index, From: now, To: now}
	require.False(t, shape.Aliased(apart))
	both := [2]state{apart, shape.Copy(apart)}
	require.Equal(t, both[0], both[1])
	require.False(t, shape.Aliased(both))
}

func TestADigestFollowsTheStructure(t *testing.T) {
	require.Equal(t, shape.Digest(reflect.TypeFor[deposit]()), shape.Digest(reflect.TypeFor[withdraw]()))
	before := func() reflect.Type {
		type line struct{ N int }
		return reflect.TypeFor[struct{ Lines []line }]()
	}()
	type line struct{ N, Price int }
	require.NotEqual(t, shape.Digest(before), shape.Digest(reflect.TypeFor[struct{ Lines []line }]()))
}

func TestCopyingAProtobufMessageLeavesItsDescriptorsAlone(t *testing.T) {
	message := wrapperspb.String("a")
	require.NotEmpty(t, message.String()) // which links it to them
	require.True(t, shape.Equal(message, shape.Copy(message)))
	require.Less(t, testing.AllocsPerRun(1, func() { shape.Copy(message) }), 50.0)
}

func TestCopyKeepsNilAndCycles(t *testing.T) {
	require.Nil(t, shape.Copy[any](nil))
	require.Nil(t, shape.Copy[*node](nil))
	cycle := &node{}
	cycle.Next = cycle
	copied := shape.Copy(cycle)
	require.NotSame(t, cycle, copied)
	require.Same(t, copied, copied.Next)
}
