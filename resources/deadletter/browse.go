package deadletter

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"os"

	"github.com/lull-go/lull/actors"
)

// List returns up to limit letters, oldest first, each with its Ref. It begins after the letter
// whose Ref is given, even one that has been removed since, or at the start if after is empty. It
// returns fewer than limit only at the end of the file.
//
// A line that a crash or a failed write has torn is logged and passed over: its Put never succeeded.
// List and Remove work whether or not the runtime is running.
func (f *File) List(ctx context.Context, after string, limit int) ([]actors.DeadLetter, error) {
	if limit < 1 {
		return nil, fmt.Errorf("list %s: the limit is %d: it must be at least 1", f.path, limit)
	}
	file, err := os.Open(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // only read
	c, err := f.cursorAfter(file, after)
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", f.path, err)
	}

	var letters []actors.DeadLetter
	for len(letters) < limit {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		at, line, err := c.next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if isRemoved(line) {
			if after == "" && len(letters) == 0 {
				f.cleared.Store(&at)
			}
			continue
		}
		switch letter, err := decode(line); {
		case errors.Is(err, errDamaged):
			f.logger.Warn("passing over a torn or damaged dead letter", "path", f.path, "offset", at.offset)
		case err != nil:
			return nil, fmt.Errorf("list %s, at byte %d: %w", f.path, at.offset, err)
		default:
			letter.Ref = at.String()
			letters = append(letters, letter)
		}
	}
	return letters, nil
}

// Get returns the letter with a ref, or [actors.ErrNoLetter] if there is none or it has been removed.
func (f *File) Get(_ context.Context, ref string) (actors.DeadLetter, error) {
	file, err := os.Open(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return actors.DeadLetter{}, fmt.Errorf("%w: %w", actors.ErrNoLetter, err)
	} else if err != nil {
		return actors.DeadLetter{}, err
	}
	defer file.Close() //nolint:errcheck // only read
	c, err := find(file, ref)
	if err != nil {
		return actors.DeadLetter{}, err
	}
	if isRemoved(c.line) {
		return actors.DeadLetter{}, fmt.Errorf("%w: %s has been removed", actors.ErrNoLetter, ref)
	}
	letter, err := decode(c.line)
	letter.Ref = ref
	return letter, err
}

// Remove durably takes a letter off the list. Its line stays in the file, marked "removed":1.
// Removing a letter twice is harmless.
func (f *File) Remove(ctx context.Context, ref string) (err error) {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	file, err := os.OpenFile(f.path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %w", actors.ErrNoLetter, err)
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	c, err := find(file, ref)
	if err != nil {
		return fmt.Errorf("remove from %s: %w", f.path, err)
	}
	if _, err := file.WriteAt([]byte{removedMark}, c.last.offset+int64(removedAt)); err != nil {
		return err
	}
	return file.Sync()
}

func (f *File) cursorAfter(file *os.File, after string) (*cursor, error) {
	if after != "" {
		return find(file, after)
	}
	if cleared := f.cleared.Load(); cleared != nil {
		if c, err := find(file, cleared.String()); err == nil { // or the file has been replaced
			return c, nil
		}
	}
	return newCursor(file, 0), nil
}

// ref is where a letter begins, with a checksum by which a ref from a file that has since been
// replaced or edited finds nothing, rather than another letter.
type ref struct {
	offset int64
	sum    uint32
}

const refFormat = "%d-%08x"

func (r ref) String() string { return fmt.Sprintf(refFormat, r.offset, r.sum) }

// cursor reads a file's lines in order.
type cursor struct {
	reader *bufio.Reader
	offset int64
	last   ref
	line   []byte // the last
}

func newCursor(file *os.File, offset int64) *cursor {
	return &cursor{reader: bufio.NewReader(io.NewSectionReader(file, offset, math.MaxInt64-offset)), offset: offset}
}

// find returns a cursor that has just read the letter with that ref.
func find(file *os.File, text string) (*cursor, error) {
	var want ref
	if _, err := fmt.Sscanf(text, refFormat, &want.offset, &want.sum); err != nil || want.offset < 0 || want.String() != text {
		return nil, fmt.Errorf("%w: %q is not a ref", actors.ErrNoLetter, text)
	}
	c := newCursor(file, want.offset)
	got, line, err := c.next()
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	// In a line torn before its mark, removal would overwrite the newline and spoil the next letter.
	if got != want || !bytes.HasPrefix(line, []byte(preamble)) || line[removedAt] == '\n' {
		return nil, fmt.Errorf("%w: %s", actors.ErrNoLetter, text)
	}
	return c, nil
}

// next returns the next line that is not blank. An unfinished last line, which may still be being
// written, is io.EOF.
func (c *cursor) next() (ref, []byte, error) {
	for {
		line, err := c.reader.ReadBytes('\n')
		if err != nil {
			return ref{}, nil, err
		}
		c.offset += int64(len(line))
		if len(line) == 1 {
			continue
		}
		// Another process can tear a line between our look at the file's end and our write.
		line = line[max(0, bytes.LastIndex(line, []byte(opening))):]
		c.last = ref{c.offset - int64(len(line)), crc32.ChecksumIEEE(line[min(removedAt+1, len(line)):])}
		c.line = line
		return c.last, line, nil
	}
}
