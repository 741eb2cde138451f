package traffic

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Columns names a trace's columns. The defaults are "key", "time" and "service", of which the last
// two may be absent. Case and punctuation do not matter.
//
// A column of plain numbers needs a unit: at the end of its name in the file, as in "service_ms" or
// "Service (ms)", or here after a colon, as in "took:ms".
type Columns struct {
	Key, Time, Service string
}

// UnmarshalText reads a list such as "key=account,time=ts:ms,service=took:us".
func (c *Columns) UnmarshalText(text []byte) error {
	fields := map[string]*string{"key": &c.Key, "time": &c.Time, "service": &c.Service}
	for pair := range strings.SplitSeq(string(text), ",") {
		role, name, _ := strings.Cut(pair, "=")
		field := fields[strings.TrimSpace(role)]
		if field == nil || name == "" {
			return fmt.Errorf("%q names no column: write key=NAME,time=NAME[:UNIT],service=NAME[:UNIT]", pair)
		}
		*field = name
	}
	return nil
}

var units = map[string]time.Duration{
	"ns": time.Nanosecond, "us": time.Microsecond, "µs": time.Microsecond, "ms": time.Millisecond, "s": time.Second,
}

// layout is where a file has its columns.
type layout struct{ key, time, service column }

type column struct {
	found bool
	role  string
	name  string
	index int
	// unit is that of a plain number, or 0 if it is not known.
	unit         time.Duration
	decimalComma bool
}

var errNoKey = errors.New("name the key's column with --columns key=NAME")

func (c Columns) locate(header []string) (l layout, err error) {
	if l.key, err = find(header, "key", c.Key); !l.key.found {
		return l, fmt.Errorf("there is no column %q among %.40q: %w", cmp.Or(c.Key, "key"), header[:min(len(header), 20)], errNoKey)
	}
	var timeErr, serviceErr error
	l.time, timeErr = find(header, "time", c.Time)
	l.service, serviceErr = find(header, "service", c.Service)
	return l, cmp.Or(err, timeErr, serviceErr)
}

func find(header []string, role, given string) (column, error) {
	c := column{role: role}
	wanted := cmp.Or(given, role)
	if i := strings.LastIndexByte(wanted, ':'); i >= 0 && units[wanted[i+1:]] != 0 {
		wanted, c.unit = wanted[:i], units[wanted[i+1:]]
	}
	sought := words(wanted)
	for i, name := range header {
		have := words(name)
		if len(have) == 0 {
			continue
		}
		unit := units[have[len(have)-1]]
		if !slices.Equal(have, sought) && (unit == 0 || !slices.Equal(have[:len(have)-1], sought)) {
			continue
		}
		if c.found {
			return c, fmt.Errorf("both %q and %q could be the %s column: rename one", c.name, name, role)
		}
		c.found, c.name, c.index, c.unit = true, strings.TrimSpace(name), i, cmp.Or(c.unit, unit)
	}
	if !c.found && given != "" {
		return c, fmt.Errorf("there is no column %q among %.40q", wanted, header)
	}
	return c, nil
}

func words(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func (c column) cell(cells []string) string {
	if c.index >= len(cells) {
		return ""
	}
	return strings.TrimSpace(cells[c.index])
}

var errNotDuration = errors.New("write a number with no thousands separator, or a time such as 1.5ms")

// duration reads a plain number in the column's unit, or one with a unit of its own.
func (c column) duration(cells []string) (time.Duration, error) {
	cell := c.cell(cells)
	text := cell
	if c.decimalComma {
		text = strings.Replace(text, ",", ".", 1)
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(number) {
		d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
		if err != nil {
			return 0, fmt.Errorf("%q is %.40q: %w", c.name, cell, errNotDuration)
		}
		return d, nil
	}
	if c.unit == 0 && number != 0 {
		return 0, fmt.Errorf("%q is %.40q, with no unit: give ns, us, ms or s, as in --columns %s=%s:ms", c.name, cell, c.role, c.name)
	}
	if math.Abs(number*float64(c.unit)) >= 9e18 {
		return 0, fmt.Errorf("%q is %.40q: that is over 280 years; is its unit right?", c.name, cell)
	}
	// A time since 1970 has more nanoseconds than a float has digits.
	whole, fraction := math.Modf(number)
	return time.Duration(whole)*c.unit + time.Duration(math.Round(fraction*float64(c.unit))), nil
}

// The seconds of each may have a fraction. One with no zone is in UTC.
var dateLayouts = []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07"}

// instant reads a date and time, or a duration since any moment.
func (c column) instant(cells []string) (time.Time, error) {
	cell := c.cell(cells)
	if strings.Contains(cell, ":") {
		for _, layout := range dateLayouts {
			if t, err := time.Parse(layout, strings.Replace(cell, " ", "T", 1)); err == nil {
				return t, nil
			}
		}
	}
	d, err := c.duration(cells)
	if errors.Is(err, errNotDuration) {
		err = fmt.Errorf("%q is %.40q: write a date such as 2026-03-14T09:00:00.250Z, or a number with no thousands separator", c.name, cell)
	}
	return time.Unix(0, int64(d)), err
}
