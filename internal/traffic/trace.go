// Package traffic describes the load on a keyed service: drawn from a [Skew] and a [Cost], or read
// from a recorded trace with [Open].
package traffic

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxKeyLength is the length of the longest key, in bytes.
	MaxKeyLength = 1024
	// MaxDisorder is how far a row's time may lie before an earlier row's, as it does in a log that
	// many goroutines write. Such a row arrives with the one before it.
	MaxDisorder = time.Second
)

// File is a trace in CSV or JSON Lines, with a row for each message.
type File struct {
	Path    string
	Columns Columns
}

// Arrival is one message of a trace.
type Arrival struct {
	Key string
	// At is the time since the first arrival. It never falls.
	At time.Duration
	// Service is how long its handler took.
	Service time.Duration
}

// Reader streams a trace, holding one row at a time.
type Reader struct {
	// HasTimes and HasService say which of the optional columns there are.
	HasTimes, HasService bool

	file  *os.File
	input *rowInput
	rows  rows
	layout

	// firstTotal numbers the first arrival whose key is "Total".
	arrivals, firstTotal int
	first, latest        time.Time
}

// rows is a table in one of the formats.
type rows interface {
	// next returns the cells of the next row that is not blank, and its line.
	next() (cells []string, line int, err error)
}

// Open opens a trace and finds its columns.
func Open(f File) (*Reader, error) {
	file, err := os.Open(f.Path)
	if err != nil {
		return nil, fmt.Errorf("trace: %w", err)
	}
	r := &Reader{file: file, input: &rowInput{source: transform.NewReader(file, unicode.BOMOverride(transform.Nop))}}
	text := bufio.NewReaderSize(r.input, 1<<16)
	start, err := text.Peek(512)
	switch start = bytes.TrimSpace(start); {
	case err != nil && !errors.Is(err, io.EOF):
	case len(start) == 0:
		err = errors.New("it is empty")
	case start[0] == '[':
		err = errors.New("it is a JSON array: write one object to a line, as jq -c '.[]' does")
	case start[0] == '{':
		r.rows, r.layout, err = openJSONLines(text, f.Columns)
	default:
		r.rows, r.layout, err = openCSV(text, f.Columns)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("trace %s: %w", f.Path, err), file.Close())
	}
	r.HasTimes, r.HasService = r.time.found, r.service.found
	return r, nil
}

// Next returns the next arrival, or io.EOF after the last. A trace with none is an error.
func (r *Reader) Next() (Arrival, error) {
	r.input.taken = 0
	cells, line, err := r.rows.next()
	if errors.Is(err, io.EOF) {
		return Arrival{}, r.end()
	}
	var a Arrival
	if err == nil {
		a, err = r.parse(cells)
	}
	if err != nil {
		return Arrival{}, fmt.Errorf("trace %s, line %d: %w", r.file.Name(), line, err)
	}
	if r.arrivals++; r.firstTotal == 0 && strings.EqualFold(a.Key, "total") {
		r.firstTotal = r.arrivals
	}
	return a, nil
}

func (r *Reader) end() error {
	switch r.arrivals {
	case 0:
		return fmt.Errorf("trace %s: it has no rows", r.file.Name())
	case r.firstTotal:
		return fmt.Errorf(`trace %s: its last row is a spreadsheet's "Total", not a message: remove it`, r.file.Name())
	}
	return io.EOF
}

// Close closes the file.
func (r *Reader) Close() error { return r.file.Close() }

func (r *Reader) parse(cells []string) (a Arrival, err error) {
	if a.Key = r.key.cell(cells); a.Key == "" || len(a.Key) > MaxKeyLength {
		return a, fmt.Errorf("%q has %d bytes: a key has 1 to %d", r.key.name, len(a.Key), MaxKeyLength)
	}
	a.Key = strings.Clone(a.Key) // whoever keeps it must not keep the whole row
	if r.HasService {
		if a.Service, err = r.service.duration(cells); err != nil {
			return a, err
		}
		if a.Service < 0 || a.Service > MaxService {
			return a, fmt.Errorf("%q is %v: a service time is from 0 to %v", r.service.name, a.Service, MaxService)
		}
	}
	if !r.HasTimes {
		return a, nil
	}
	at, err := r.time.instant(cells)
	if err != nil {
		return a, err
	}
	if r.arrivals == 0 {
		r.first, r.latest = at, at
	}
	if back := r.latest.Sub(at); back > MaxDisorder {
		return a, fmt.Errorf("%q is %v before an earlier row's: sort the trace by time, oldest first", r.time.name, back)
	} else if back < 0 {
		r.latest = at
	}
	a.At = r.latest.Sub(r.first)
	return a, nil
}
