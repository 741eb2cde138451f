package intake_test

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/supervisor/policy"
)

type (
	Command interface{ isCommand() }
	Place   struct{ Amount int }
	Cancel  struct{}
	Block   struct{ Hosts []netip.Addr }
)

func (Place) isCommand()  {}
func (Cancel) isCommand() {}
func (*Block) isCommand() {}

func record(value string) *intake.Record { return &intake.Record{Value: []byte(value)} }

func ExampleJSONByType() {
	decode := intake.JSONByType(map[string]Command{"place": Place{}, "cancel": Cancel{}})

	for _, value := range []string{`{"type": "place", "amount": 5}`, `{"type": "cancel"}`, `{"type": "amend"}`} {
		command, err := decode(&intake.Record{Value: []byte(value)})
		fmt.Printf("%#v %v\n", command, err)
	}
	// Output:
	// intake_test.Place{Amount:5} <nil>
	// intake_test.Cancel{} <nil>
	// <nil> unknown message type: the "type" is none of ["cancel" "place"]
}

func TestEachRecordIsDecodedIntoAFreshValue(t *testing.T) {
	listed := &Block{}
	decode := intake.JSONByType(map[string]Command{"place": Place{Amount: 9}, "block": listed})
	place, err := decode(record(`{"type": "place"}`))
	require.NoError(t, err)
	first, err := decode(record(`{"hosts": ["192.0.2.1"], "type": "block"}`))
	require.NoError(t, err)
	second, err := decode(record(`{"type": "block"}`))
	require.NoError(t, err)

	assert.Equal(t, Place{}, place)
	assert.Equal(t, &Block{Hosts: []netip.Addr{netip.MustParseAddr("192.0.2.1")}}, first)
	assert.Equal(t, &Block{}, second)
	assert.Empty(t, listed.Hosts)
}

func TestOnlyATypeThatIsNotListedWaitsForANewerRelease(t *testing.T) {
	decode := intake.JSONByType(map[string]Command{"place": Place{}, "block": &Block{}})
	_, err := decode(record(`{"type": "4111", "amount": "of another shape"}`))
	require.ErrorIs(t, err, policy.ErrUnknownType)
	assert.NotContains(t, err.Error(), "4111")

	for value, cause := range map[string]string{
		`4111x`:                                "not JSON",
		`null`:                                 `no "type"`,
		`{"amount": 4111}`:                     `no "type"`,
		`[4111]`:                               "does not fit",
		`{"type": 4111}`:                       "does not fit the type string",
		`{"type": "place", "amount": 0.4111}`:  "does not fit the type int",
		`{"type": "block", "hosts": ["4111"]}`: "refused by its field",
	} {
		_, err := decode(record(value))
		require.ErrorContains(t, err, cause, value)
		assert.NotErrorIs(t, err, policy.ErrUnknownType, value)
		assert.NotContains(t, err.Error(), "4111")
	}
}

func TestARecordThatJSONCannotPutInAnInterfaceWaitsForABetterDecoder(t *testing.T) {
	_, whole := intake.JSON[Command](record(`{"type": "place", "amount": 4111}`))
	_, field := intake.JSON[struct{ Do Command }](record(`{"do": {"amount": 4111}}`))
	for _, err := range []error{whole, field} {
		require.ErrorIs(t, err, policy.ErrUnknownType)
		require.ErrorContains(t, err, "intake.JSONByType")
		assert.NotContains(t, err.Error(), "4111")
	}

	bubble(t, func(t *testing.T, r *rig) {
		r.decode = func(record *intake.Record) (string, error) {
			_, err := intake.JSON[Command](record)
			return "", err
		}
		kind, letters := r.withLetters()
		r.publish("11")
		pass(time.Minute)
		assert.Empty(t, letters())
		require.Len(t, kind.Stuck(2), 1)
		require.ErrorContains(t, kind.Stuck(1)[0].Err, "intake.JSONByType")
	})
}

func TestAListOfTypesThatIsEmptyOrHoldsNilGivesNoDecoder(t *testing.T) {
	assert.Nil(t, intake.JSONByType(map[string]Command{}))
	assert.Nil(t, intake.JSONByType(map[string]Command{"place": Place{}, "cancel": nil}))
}
