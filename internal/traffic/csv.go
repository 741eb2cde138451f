package traffic

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// maxPreamble is how many lines of titles may stand above the header.
const maxPreamble = 20

type csvRows struct {
	reader *csv.Reader
	// above is the number of lines up to the header, line the last row's, and width the header's cells.
	above, line, width int
}

func newCSVReader(text io.Reader, separator rune) *csv.Reader {
	r := csv.NewReader(text)
	r.Comma, r.FieldsPerRecord, r.ReuseRecord = separator, -1, true
	r.TrimLeadingSpace = separator != '\t' // it would swallow empty cells
	return r
}

// openCSV takes as the header the first line that names the key's column.
func openCSV(text *bufio.Reader, columns Columns) (rows, layout, error) {
	var nearest error
	widest := 0
	for line := 1; line <= maxPreamble+1; line++ {
		row, err := text.ReadString('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, layout{}, err
		}
		header, separator := split(row)
		l, err := columns.locate(header)
		if !errors.Is(err, errNoKey) {
			// Spreadsheets separate with semicolons where the comma is the decimal mark.
			l.time.decimalComma, l.service.decimalComma = separator == ';', separator == ';'
			return &csvRows{newCSVReader(text, separator), line, line, len(header)}, l, err
		}
		if nearest == nil || len(header) > widest {
			nearest, widest = err, len(header)
		}
	}
	return nil, layout{}, nearest
}

// split divides a line at whichever separator gives the most cells.
func split(line string) (cells []string, separator rune) {
	for _, s := range ",;\t" {
		if these, err := newCSVReader(strings.NewReader(line), s).Read(); err == nil && len(these) > len(cells) {
			cells, separator = these, s
		}
	}
	return cells, separator
}

func (c *csvRows) next() ([]string, int, error) {
	filled := func(cell string) bool { return strings.TrimSpace(cell) != "" }
	for {
		cells, err := c.reader.Read()
		if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, c.above + syntax.StartLine, syntax.Err
		} else if err != nil {
			return nil, c.line + 1, err
		}
		line, _ := c.reader.FieldPos(0)
		c.line = c.above + line
		if slices.ContainsFunc(cells[min(c.width, len(cells)):], filled) {
			return nil, c.line, fmt.Errorf("it has %d cells and the header %d: quote a cell that holds the separator", len(cells), c.width)
		}
		if slices.ContainsFunc(cells, filled) {
			return cells, c.line, nil
		}
	}
}
