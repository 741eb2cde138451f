// Package modelcli is the command "lull model": its flags, its table and its page.
package modelcli

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lull-go/lull/supervisor/model"
)

// maxSweep is the most values of a sweep.
const maxSweep = 16

// ErrUnmet is returned, after the report has been written, if a required policy failed.
var ErrUnmet = errors.New("an expectation was not met")

// Command holds the flags.
type Command struct {
	File string `arg:"" help:"The model, in YAML."`

	Seeds    int    `default:"1" placeholder:"N" help:"Run with the seeds 1 to N, and show the worst of each figure (1)."`
	Sweep    string `placeholder:"PATH=A,B,C" help:"Repeat for each value of a field, as in policies.default.attempts=3,5,8."`
	Policy   string `placeholder:"NAME" help:"Run only this policy, and require that it pass."`
	Scenario string `placeholder:"NAME" help:"Run only this scenario."`

	Trace   string `group:"Load" placeholder:"FILE" help:"Take the load from a CSV or JSON Lines file: a key, and optionally a time and a service time."`
	Columns string `group:"Load" placeholder:"LIST" help:"The trace's columns, as in key=account,time=ts:ms,service=took:us."`
	Speed   string `group:"Load" placeholder:"X" help:"Replay the trace X times as fast (1)."`

	Explain *uint64 `group:"Output" xor:"json,html" placeholder:"SEED" help:"Print the decisions made with this seed in order, not a table."`
	JSON    bool    `group:"Output" xor:"json" help:"Print JSON, not a table."`
	HTML    string  `group:"Output" xor:"html" placeholder:"FILE" help:"Also write one self-contained page of timelines."`
}

// variant is the model with one value of the sweep, and what came of it.
type variant struct {
	Set string `json:"set,omitempty"`
	model.Report
	model model.Model
}

// Run reads the model, runs it and reports to out.
func (c *Command) Run(ctx context.Context, out io.Writer) error {
	variants, err := c.variants()
	if err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Dir(c.HTML)); err != nil {
		return fmt.Errorf("cannot write %s: %w", c.HTML, err)
	}
	buffered := bufio.NewWriter(out)
	act := c.check
	if c.Explain != nil {
		act = c.explain
	}
	passed, err := act(ctx, buffered, variants)
	if err = errors.Join(err, buffered.Flush()); err == nil && !passed {
		return ErrUnmet
	}
	return err
}

func (c *Command) check(ctx context.Context, out io.Writer, variants []variant) (passed bool, err error) {
	passed = true
	for i := range variants {
		v := &variants[i]
		if v.Report, err = v.model.Check(ctx, c.Seeds); err != nil {
			return false, err
		}
		passed = passed && v.Passed
	}
	if c.JSON {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(struct {
			Passed  bool      `json:"passed"`
			Reports []variant `json:"reports"`
		}{passed, variants})
	} else {
		err = writeTable(out, variants)
	}
	if err != nil || c.HTML == "" {
		return passed, err
	}
	var page bytes.Buffer
	if err := writePage(&page, filepath.Base(c.File), passed, variants); err != nil {
		return false, err
	}
	return passed, os.WriteFile(c.HTML, page.Bytes(), 0o666)
}

func (c *Command) explain(ctx context.Context, out io.Writer, variants []variant) (passed bool, _ error) {
	passed = true
	tell := func(e model.Event) {
		fmt.Fprintf(out, "%11.4fs  %-16s  %s\n", e.At.Seconds(), printable(e.Who), printable(e.What))
	}
	for _, v := range variants {
		for _, scenario := range v.model.Scenarios {
			for _, policy := range v.model.Policies {
				fmt.Fprintf(out, "%s: policy %s, seed %d\n", v.title(scenario), policy.Name, *c.Explain)
				result, err := v.model.Simulate(ctx, model.Run{Policy: policy.Name, Scenario: scenario.Name, Seed: *c.Explain, Explain: tell})
				if err != nil {
					return false, err
				}
				for _, failure := range result.Failures {
					fmt.Fprintf(out, "  fails: %s\n", failure)
					passed = passed && len(v.model.Require) > 0 && !slices.Contains(v.model.Require, policy.Name)
				}
				fmt.Fprintf(out, "  handled %d\n\n", result.Handled)
			}
		}
	}
	return passed, nil
}

func (c *Command) variants() (variants []variant, err error) {
	var set []string
	if c.Trace != "" {
		trace, err := filepath.Abs(c.Trace)
		if err != nil {
			return nil, err
		}
		set = append(set, "load.trace="+trace)
	}
	if c.Columns != "" {
		set = append(set, "load.columns="+c.Columns)
	}
	if c.Speed != "" {
		set = append(set, "load.speed="+c.Speed)
	}
	if c.Sweep == "" {
		m, err := c.read(set)
		return []variant{{model: m}}, err
	}
	path, list, _ := strings.Cut(c.Sweep, "=")
	values := strings.Split(list, ",")
	if list == "" || len(values) > maxSweep {
		return nil, fmt.Errorf("--sweep %s: give a field and 1 to %d values, as in --sweep load.rate=10,100,1000", c.Sweep, maxSweep)
	}
	for _, value := range values {
		v := variant{Set: path + "=" + strings.TrimSpace(value)}
		if v.model, err = c.read(append(set, v.Set)); err != nil {
			return nil, fmt.Errorf("with %s: %w", v.Set, err)
		}
		variants = append(variants, v)
	}
	return variants, nil
}

func (c *Command) read(set []string) (model.Model, error) {
	m, err := model.ReadFile(c.File, model.Options{Set: set})
	if err != nil {
		return m, err
	}
	if c.Policy != "" {
		m.Require = nil
	}
	return m, errors.Join(
		keep(&m.Policies, "--policy", c.Policy, func(p model.Policy) string { return p.Name }),
		keep(&m.Scenarios, "--scenario", c.Scenario, func(s model.Scenario) string { return s.Name }))
}

// keep narrows a list to the item that a flag names, if it was given.
func keep[T any](items *[]T, flag, wanted string, name func(T) string) error {
	if wanted == "" {
		return nil
	}
	var names []string
	for _, item := range *items {
		if names = append(names, name(item)); name(item) == wanted {
			*items = []T{item}
			return nil
		}
	}
	return fmt.Errorf("%s %s: the model has %s", flag, wanted, strings.Join(names, ", "))
}
