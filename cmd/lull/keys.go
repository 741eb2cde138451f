package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/alecthomas/kong"

	"github.com/lull-go/lull/internal/inspectapi"
)

type keysCommand struct {
	admin

	Stuck      stuckCommand `cmd:"" default:"withargs" help:"List the keys that have been stuck longest. This is the default."`
	Hot        hotCommand   `cmd:"" help:"List the busiest keys."`
	Retry      keyAction    `cmd:"" help:"Give the message at the head of a stuck key its next attempt now. Needs LULL_ADMIN_TOKEN."`
	DeadLetter keyAction    `cmd:"" help:"Move the message at the head of a stuck key to the dead letters. Needs LULL_ADMIN_TOKEN."`
}

type keyListing struct {
	jsonFlag
	Limit int `default:"20" help:"Most keys of each kind, up to 1000."`
}

// listKeys prints one of the lists that each kind has.
func listKeys[T any](ctx context.Context, out io.Writer, a *admin, l keyListing, header, empty string, list func(inspectapi.Kind) []T, row func(T) string) error {
	status, err := a.status(ctx, l.Limit)
	if err != nil {
		return err
	}
	byKind := map[string][]T{}
	var rows []string
	for _, kind := range status.Kinds {
		byKind[kind.Name] = list(kind)
		for _, key := range list(kind) {
			rows = append(rows, kind.Name+"\t"+row(key))
		}
	}
	if l.JSON {
		return printJSON(out, byKind)
	}
	return printTable(out, "KIND\t"+header, rows, empty)
}

type stuckCommand struct{ keyListing }

func (c *stuckCommand) Run(ctx context.Context, out io.Writer, keys *keysCommand) error {
	return listKeys(ctx, out, &keys.admin, c.keyListing, "KEY\tSTATE\tFOR\tATTEMPTS\tQUEUED\tORIGIN\tERROR", "no key is stuck",
		func(k inspectapi.Kind) []inspectapi.Stuck { return k.Stuck },
		func(s inspectapi.Stuck) string {
			return fmt.Sprintf("%s\t%s\t%v\t%d\t%d\t%s\t%s",
				s.Key, s.State, s.Age.Round(time.Second), s.Attempts, s.Queued, cmp.Or(s.Source, "in process"), s.Error)
		})
}

type hotCommand struct{ keyListing }

func (c *hotCommand) Run(ctx context.Context, out io.Writer, keys *keysCommand) error {
	return listKeys(ctx, out, &keys.admin, c.keyListing, "KEY\tDONE/S\tQUEUED", "no key stands out",
		func(k inspectapi.Kind) []inspectapi.Hot { return k.Hottest },
		func(h inspectapi.Hot) string { return fmt.Sprintf("%s\t%.0f\t%d", h.Key, h.Rate, h.Queued) })
}

// keyAction is the action of the handler's that has the subcommand's name.
type keyAction struct {
	Kind string `arg:"" help:"The kind's name."`
	Key  string `arg:"" help:"The key as it is listed, with its quotes if it has any."`
}

func (c *keyAction) Run(ctx context.Context, out io.Writer, keys *keysCommand, parsed *kong.Context) error {
	action := parsed.Selected().Name
	if err := keys.act(ctx, action, url.Values{"kind": {c.Kind}, "key": {c.Key}}); err != nil {
		return err
	}
	_, err := fmt.Fprintf(out, "%s %s %s: done\n", action, c.Kind, c.Key)
	return err
}
