package model

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/internal/yamldoc"
	"github.com/lull-go/lull/supervisor/policy"
)

// Options adjust the reading of a file.
type Options struct {
	// Errors says what the names in the file's "errors" list stand for in a program. Unless it is
	// nil it must have them all. A simulation needs none.
	Errors map[string]func(error) bool
	// Set overrides values in order, each as "load.rate=500" or "scenarios.outage.faults.0.for=2m".
	Set []string
}

// ReadFile is [Parse] for a file. The path of a trace is relative to that file.
func ReadFile(path string, opts Options) (Model, error) {
	file, err := os.Open(path)
	if err != nil {
		return Model{}, err
	}
	data, err := io.ReadAll(io.LimitReader(file, yamldoc.MaxSize+1))
	if err = errors.Join(err, file.Close()); err != nil {
		return Model{}, err
	}
	m, err := Parse(data, opts)
	if err != nil {
		return Model{}, fmt.Errorf("%s: %w", path, err)
	}
	if m.Load.Trace != "" && !filepath.IsAbs(m.Load.Trace) {
		m.Load.Trace = filepath.Join(filepath.Dir(path), m.Load.Trace)
	}
	return m, nil
}

// Parse reads a model from YAML, whose fields are those of [Model] in snake case. A mistake comes
// back with its line, and an unknown field is a mistake.
func Parse(data []byte, opts Options) (Model, error) {
	doc, err := yamldoc.Parse(data)
	if err != nil {
		return Model{}, err
	}
	for _, setting := range opts.Set {
		path, value, _ := strings.Cut(setting, "=")
		if err := doc.Set(path, value); err != nil {
			return Model{}, err
		}
	}
	var file struct {
		Errors []string // first, as the rest refers to it
		Model
	}
	doc.MayBeZero = []string{"At", "Restarts", "HandlerTimeout", "ListenerDelay", "QuietPeriod"}
	doc.Required = []string{"When", "Then", "Type"}
	yamldoc.Choice(doc, policy.Retry, policy.Restart, policy.Skip, policy.DeadLetter, policy.Park, policy.Escalate)
	yamldoc.Choice(doc, policy.OneForOne, policy.OneForAll, policy.RestForOne)
	yamldoc.Scalar(doc, func(name string) (error, error) {
		known, err := lookUp(name, file.Errors, opts)
		return known.sample, err
	})
	yamldoc.Scalar(doc, func(name string) (func(error) bool, error) {
		known, err := lookUp(name, file.Errors, opts)
		return known.matches, err
	})
	if err := yamldoc.Decode(doc, &file); err != nil {
		return Model{}, err
	}
	if doc.Has("Stop.QuietPeriod") && file.Stop.QuietPeriod == 0 {
		file.Stop.QuietPeriod = noQuietPeriod
	}
	file.fillLists()

	var c settings.Check
	for i, name := range file.Errors {
		_, taken := builtIn[name]
		c.Require(!taken, "Errors[%d] is %q, which is built in", i, name)
		c.Require(taken || opts.Errors == nil || opts.Errors[name] != nil, "Errors[%d] is %q, which the program does not supply", i, name)
	}
	_, err = file.resolve()
	c.Add("", err)
	return file.Model, doc.Locate(c.Err())
}

// errorName is what a name means: to a fault, and to a rule.
type errorName struct {
	sample  error
	matches func(error) bool
}

var builtIn = map[string]errorName{
	"any":          {errUnmarked, func(error) bool { return true }},
	"panic":        {&policy.PanicError{Value: "a fault"}, policy.As[*policy.PanicError]()},
	"timeout":      {errTimeout, policy.Is(errTimeout)},
	"unavailable":  {policy.ErrUnavailable, policy.Is(policy.ErrUnavailable)},
	"malformed":    {policy.ErrMalformed, policy.Is(policy.ErrMalformed)},
	"unknown-type": {policy.ErrUnknownType, policy.Is(policy.ErrUnknownType)},
}

// declaredError stands in a simulation for an error of the program's.
type declaredError string

func (e declaredError) Error() string { return string(e) }

func lookUp(name string, declared []string, opts Options) (errorName, error) {
	if known, ok := builtIn[name]; ok {
		return known, nil
	}
	if !slices.Contains(declared, name) {
		names := append(slices.Sorted(maps.Keys(builtIn)), declared...)
		return errorName{}, fmt.Errorf(`expected one of %s, found %q: list your own names under "errors"`, yamldoc.List(names), name)
	}
	sample, supplied := declaredError(name), opts.Errors[name]
	return errorName{sample, func(err error) bool { return errors.Is(err, sample) || supplied != nil && supplied(err) }}, nil
}
