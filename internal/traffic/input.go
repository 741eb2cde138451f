package traffic

import (
	"errors"
	"io"
)

// maxRow bounds what is read for one row, so that a stray quote cannot pull a whole file into memory.
const maxRow = 16 << 20

var errLongRow = errors.New("the row is longer than 16 MB: is a quote left open?")

// rowInput ends every line with \n alone, and counts the bytes taken for the current row.
type rowInput struct {
	source  io.Reader
	taken   int
	afterCR bool
}

func (in *rowInput) Read(p []byte) (int, error) {
	if in.taken > maxRow {
		return 0, errLongRow
	}
	n, err := in.source.Read(p)
	in.taken += n
	kept := p[:0]
	for _, b := range p[:n] {
		if b == '\r' {
			kept = append(kept, '\n')
		} else if b != '\n' || !in.afterCR {
			kept = append(kept, b)
		}
		in.afterCR = b == '\r'
	}
	return len(kept), err
}
