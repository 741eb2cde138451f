// Package deadletter keeps the messages that could not be handled in a JSON Lines file.
//
// A line is one letter. A field that is UTF-8 is a JSON string, and any other is an object such as
// {"base64":"/w=="}, so every byte is kept and text stays readable:
//
//	{"v":1,"removed":0,"time":"2026-03-01T12:00:00Z","kind":"account","error":"malformed message","attempts":1,"key":"42","payload":"oops"}
package deadletter

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/supervisor"
)

// maxLine bounds a letter as it is written.
const maxLine = 64 << 20

// File is an [actors.DeadLetterStore]. It is safe for concurrent use, and processes on one machine
// may share a file. The file only grows, but it is not held open: move it away to begin a new one.
type File struct {
	path   string
	logger *slog.Logger
	writer *resources.Writer[[]byte]
	// cleared is a letter up to which all have been removed, so that a caller who lists from the
	// start and removes, again and again, does not read those each time.
	cleared atomic.Pointer[ref]
}

// OpenFile registers a dead-letter file with the root. Start-up creates it, with mode 0600, in a
// folder that must exist.
func OpenFile(root *supervisor.Root, path string) *File {
	f := &File{path: path, logger: root.Logger()}
	name := "dead letters " + path
	resources.Add(root, resources.Resource{
		Name: name,
		Validate: func() error {
			if path == "" {
				return errors.New("the path is empty")
			}
			return nil
		},
		Open: func(context.Context) error { return f.append(nil) },
	})
	f.writer = resources.NewWriter(root, name, resources.WriterConfig[[]byte]{
		Write:    func(_ context.Context, lines [][]byte, _ []error) error { return f.append(slices.Concat(lines...)) },
		Size:     func(line []byte) int { return len(line) },
		MaxBytes: maxLine,
	})
	return f
}

// Put returns once the letter is on disk. One whose line would pass 64 MiB gets
// [resources.ErrTooLarge].
func (f *File) Put(ctx context.Context, letter actors.DeadLetter) error {
	line, err := encode(letter)
	if err != nil {
		return fmt.Errorf("encode a dead letter: %w", err)
	}
	return f.writer.Write(ctx, line)
}

// append adds lines durably. It opens the file each time, which costs little beside the sync, so
// that no letter goes to a file that has been deleted.
func (f *File) append(lines []byte) (err error) {
	file, err := os.OpenFile(f.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return fmt.Errorf("%w: %w", resources.ErrNotWritten, err)
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	torn, err := endsMidLine(file)
	if err != nil {
		return fmt.Errorf("%w: %w", resources.ErrNotWritten, err)
	}
	if torn {
		lines = slices.Insert(lines, 0, '\n')
	}
	if _, err := file.Write(lines); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(f.path))
}

func endsMidLine(file *os.File) (bool, error) {
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return false, err
	}
	var last [1]byte
	_, err = file.ReadAt(last[:], info.Size()-1)
	return last[0] != '\n', err
}

// syncFolder makes a new file's name durable. Windows cannot sync a folder.
func syncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
