package cwmetrics

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/lull-go/lull/resources/internal/spool"
)

// The service's limits on PutMetricData.
const (
	maxValues         = 1000
	maxBytes          = 1_000_000 - 1000 // less the namespace and the envelope
	maxDimensions     = 30
	maxName           = 255
	maxDimensionValue = 1024
	maxMagnitude      = 0x1p360
)

var (
	limits = spool.Limits[datum]{Items: maxValues, Bytes: maxBytes, Size: datum.size}
	units  = types.StandardUnit("").Values()
)

// Dimension is part of a metric's identity. CloudWatch charges for each distinct set, so a key or a
// request id makes a poor one.
type Dimension struct{ Name, Value string }

type datum struct {
	name       string
	value      float64
	unit       types.StandardUnit
	dimensions []Dimension
	at         time.Time
}

// size bounds the datum's share of a request, in CBOR or in JSON with every character escaped.
func (d datum) size() int {
	size := 160 + 2*len(d.name)
	for _, each := range d.dimensions {
		size += 24 + 2*(len(each.Name)+len(each.Value))
	}
	return size
}

func (d datum) wire() types.MetricDatum {
	w := types.MetricDatum{MetricName: &d.name, Value: &d.value, Unit: d.unit, Timestamp: &d.at}
	for _, each := range d.dimensions {
		w.Dimensions = append(w.Dimensions, types.Dimension{Name: &each.Name, Value: &each.Value})
	}
	return w
}

func (d datum) check() error {
	if math.IsNaN(d.value) || math.Abs(d.value) > maxMagnitude {
		return fmt.Errorf("the value is %v: it must be a number within ±2^360", d.value)
	}
	if d.unit != "" && !slices.Contains(units, d.unit) {
		return fmt.Errorf("the unit %q is not one of CloudWatch's", d.unit)
	}
	return cmp.Or(checkText("the name", d.name, maxName), checkDimensions(d.dimensions))
}

func checkDimensions(dimensions []Dimension) error {
	if len(dimensions) > maxDimensions {
		return fmt.Errorf("there are %d dimensions: the limit is %d", len(dimensions), maxDimensions)
	}
	for i, d := range dimensions {
		if err := cmp.Or(checkName("its name", d.Name), checkText("its value", d.Value, maxDimensionValue)); err != nil {
			return fmt.Errorf("dimension %.255q: %w", d.Name, err)
		}
		if slices.ContainsFunc(dimensions[:i], func(earlier Dimension) bool { return earlier.Name == d.Name }) {
			return fmt.Errorf("dimension %q is given twice", d.Name)
		}
	}
	return nil
}

func checkName(what, name string) error {
	if strings.HasPrefix(name, ":") {
		return fmt.Errorf("%s must not begin with a colon", what)
	}
	return checkText(what, name, maxName)
}

func checkText(what, text string, limit int) error {
	if len(text) > limit || strings.TrimSpace(text) == "" || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return fmt.Errorf("%s must be 1 to %d printable ASCII characters, not all spaces", what, limit)
	}
	return nil
}
