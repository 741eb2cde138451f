package benchcli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/lull-go/lull/bench"
	"github.com/lull-go/lull/bench/report"
)

// output holds the flags that say where results go.
type output struct {
	JSON       bool   `xor:"format" help:"Print a JSON array with a row for each engine, not a table."`
	Benchstat  bool   `xor:"format" help:"Print each run in benchstat's format, not a table."`
	HTML       string `placeholder:"FILE" help:"Also write one self-contained page of charts."`
	SVG        string `placeholder:"FILE" help:"Also write one chart of lull's ratios to its peers."`
	CPUProfile string `name:"cpuprofile" placeholder:"FILE" help:"Write a CPU profile of the timed parts, tagged by workload and engine."`

	profile bytes.Buffer
}

// check finds a mistyped path before the minutes of a run are spent.
func (o *output) check() error {
	for _, path := range []string{o.HTML, o.SVG, o.CPUProfile} {
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return fmt.Errorf("cannot write %s: %w", path, err)
		}
	}
	return nil
}

func (o *output) profileBuffer() io.Writer {
	if o.CPUProfile == "" {
		return nil
	}
	return &o.profile
}

func (o *output) write(out io.Writer, r bench.Report) error {
	format := report.Table
	if o.JSON {
		format = report.JSON
	} else if o.Benchstat {
		format = report.Benchstat
	}
	return errors.Join(format(out, r),
		save(o.HTML, func(w io.Writer) error { return report.HTML(w, r) }),
		save(o.SVG, func(w io.Writer) error { return report.SVG(w, r) }),
		save(o.CPUProfile, func(w io.Writer) error { _, err := o.profile.WriteTo(w); return err }))
}

// save leaves the file as it was if there is nothing to put in it.
func save(path string, render func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	var content bytes.Buffer
	if err := render(&content); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return os.WriteFile(path, content.Bytes(), 0o666)
}

// progressBar draws only on a terminal, and only between runs.
func progressBar(terminal *os.File) (progress func(done, total int, workload, engine string), finish func()) {
	if !term.IsTerminal(int(terminal.Fd())) {
		return nil, func() {}
	}
	bar := progressbar.NewOptions(1, progressbar.OptionSetWriter(terminal), progressbar.OptionSetWidth(20),
		progressbar.OptionShowCount(), progressbar.OptionSetPredictTime(false), progressbar.OptionShowDescriptionAtLineEnd())
	// A bar that cannot be drawn is no reason to end a benchmark.
	return func(done, total int, workload, engine string) {
		bar.ChangeMax(total)
		_ = bar.Set(done)
		bar.Describe(workload + ": " + engine)
	}, func() { _ = bar.Clear() }
}
