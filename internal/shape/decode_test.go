package shape_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/internal/shape"
)

// chosen fills its own interface.
type chosen struct{ Value any }

func (c *chosen) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &c.Value) }

func TestJSONIsRefusedOnlyWhereItWouldHaveToFillAnInterface(t *testing.T) {
	type message struct {
		Named  fmt.Stringer
		Deep   map[string][]*struct{ Value any }
		Chosen chosen
	}
	for _, data := range []string{`{"Named": 1}`, `{"Deep": {"a": [null, {"Value": 1}]}}`} {
		_, err := shape.FromJSON[message]([]byte(data))
		require.ErrorIs(t, err, shape.ErrInterface, data)
	}
	got, err := shape.FromJSON[message]([]byte(`{"Named": null, "Deep": {"a": [{"Value": null}]}, "Chosen": "x"}`))
	require.NoError(t, err)
	require.Equal(t, chosen{"x"}, got.Chosen)
}
