package traffic

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
)

// jsonRows reads JSON Lines. The fields of the first object are the header.
type jsonRows struct {
	text   *bufio.Reader
	line   int
	object map[string]json.RawMessage
	// unread is set while object is the first one, and has not been returned.
	unread bool
	used   []column
	cells  []string
}

func openJSONLines(text *bufio.Reader, columns Columns) (rows, layout, error) {
	j := &jsonRows{text: text, unread: true}
	if err := j.read(); err != nil {
		return nil, layout{}, fmt.Errorf("line %d: %w", j.line, err)
	}
	header := slices.Sorted(maps.Keys(j.object))
	l, err := columns.locate(header)
	for _, c := range []column{l.key, l.time, l.service} {
		if c.found {
			c.name = header[c.index] // as it is spelt, spaces included
			j.used = append(j.used, c)
		}
	}
	j.cells = make([]string, len(header))
	return j, l, err
}

func (j *jsonRows) read() error {
	for {
		j.line++
		row, err := j.text.ReadBytes('\n')
		if row = bytes.TrimSpace(row); err != nil && (len(row) == 0 || !errors.Is(err, io.EOF)) {
			return err
		}
		if len(row) == 0 {
			continue
		}
		clear(j.object)
		if err := json.Unmarshal(row, &j.object); err != nil {
			return fmt.Errorf("it is not one JSON object: %w", err)
		}
		return nil
	}
}

func (j *jsonRows) next() ([]string, int, error) {
	if !j.unread {
		if err := j.read(); err != nil {
			return nil, j.line, err
		}
	}
	j.unread = false
	for _, c := range j.used {
		value, cell := j.object[c.name], &j.cells[c.index]
		switch {
		case value == nil || string(value) == "null":
			return nil, j.line, fmt.Errorf("%q is missing", c.name)
		case value[0] != '"':
			*cell = string(value)
		default:
			if err := json.Unmarshal(value, cell); err != nil {
				return nil, j.line, err
			}
		}
	}
	return j.cells, j.line, nil
}
