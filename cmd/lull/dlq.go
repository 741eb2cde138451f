package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/lull-go/lull/internal/inspectapi"
)

type dlqCommand struct {
	admin

	List    dlqList    `cmd:"" default:"withargs" help:"List dead letters, oldest first. This is the default."`
	Show    dlqShow    `cmd:"" help:"Print a letter with its payload. Needs LULL_ADMIN_TOKEN."`
	Redrive dlqRedrive `cmd:"" help:"Handle letters again, and remove each that succeeds. Needs LULL_ADMIN_TOKEN."`
	Discard dlqDiscard `cmd:"" help:"Remove letters unhandled. Needs LULL_ADMIN_TOKEN."`
}

func (c *dlqCommand) page(ctx context.Context, after string, limit int) (inspectapi.Letters, error) {
	return call[inspectapi.Letters](ctx, &c.admin, http.MethodGet, "letters", url.Values{"after": {after}, "limit": {strconv.Itoa(limit)}})
}

// actOnEach stops at the first failure, so that no letter overtakes an earlier one of its key.
func (c *dlqCommand) actOnEach(ctx context.Context, out io.Writer, action string, ids []string) error {
	for _, id := range ids {
		if err := c.act(ctx, action, url.Values{"id": {id}}); err != nil {
			return fmt.Errorf("%s %s: %w", action, id, err)
		}
		fmt.Fprintf(out, "%s %s: done\n", action, id)
	}
	return nil
}

type dlqList struct {
	jsonFlag
	Limit int    `default:"50" help:"Most letters, up to 1000."`
	After string `placeholder:"ID" help:"Begin after this letter."`
}

func (c *dlqList) Run(ctx context.Context, out io.Writer, dlq *dlqCommand) error {
	page, err := dlq.page(ctx, c.After, c.Limit)
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(out, page)
	}
	var rows []string
	for i, l := range page.Letters {
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s\t%d\t%s\t%s", l.ID, l.Time.Format(time.RFC3339), l.Kind, l.Key, l.Attempts, l.Source, l.Error))
		if page.More && i == len(page.Letters)-1 {
			rows = append(rows, "there are more: use --after "+l.ID)
		}
	}
	return printTable(out, "ID\tTIME\tKIND\tKEY\tATTEMPTS\tORIGIN\tERROR", rows, "no sink that can be read holds a letter")
}

type dlqShow struct {
	jsonFlag
	ID string `arg:"" help:"The letter's id, as it is listed."`
}

func (c *dlqShow) Run(ctx context.Context, out io.Writer, dlq *dlqCommand) error {
	l, err := call[inspectapi.Content](ctx, &dlq.admin, http.MethodGet, "letter", url.Values{"id": {c.ID}})
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(out, l)
	}
	rows := []string{
		"time\t" + l.Time.Format(time.RFC3339), "kind\t" + l.Kind, "key\t" + l.Key, "request id\t" + l.RequestID,
		"origin\t" + l.Source, "intake\t" + l.Intake, "attempts\t" + strconv.Itoa(l.Attempts), "error\t" + l.Error,
	}
	for _, header := range l.Headers {
		rows = append(rows, "header\t"+header)
	}
	return printTable(out, "id\t"+l.ID, append(rows, "", strings.Join(l.Preview, "\n")), "")
}

type dlqRedrive struct {
	IDs []string `arg:"" optional:"" name:"id" help:"Letters' ids, as they are listed."`
	All bool     `help:"Redrive every letter. One that fails stays, and so do its key's later ones."`
}

func (c *dlqRedrive) Validate() error {
	if c.All == (len(c.IDs) > 0) {
		return errors.New("give either ids or --all")
	}
	return nil
}

func (c *dlqRedrive) Run(ctx context.Context, out io.Writer, dlq *dlqCommand) error {
	if !c.All {
		return dlq.actOnEach(ctx, out, "redrive", c.IDs)
	}
	failed, redriven, left := map[[2]string]bool{}, 0, 0
	for after, more := "", true; more; {
		page, err := dlq.page(ctx, after, inspectapi.MaxLimit)
		if err != nil {
			return err
		}
		more = page.More
		for _, l := range page.Letters {
			key := [2]string{l.Kind, l.Key}
			if after = l.ID; l.Key != "" && failed[key] {
				left++
				continue
			}
			err := dlq.actOnEach(ctx, out, "redrive", []string{l.ID})
			switch refused, ok := errors.AsType[*refusedError](err); {
			case err == nil:
				redriven++
			case ok && refused.status != http.StatusForbidden && refused.status != http.StatusServiceUnavailable:
				fmt.Fprintln(out, err)
				failed[key] = true
				left++
			default:
				return err
			}
		}
	}
	if left > 0 {
		return fmt.Errorf("%d redriven, and %d left", redriven, left)
	}
	_, err := fmt.Fprintf(out, "%d redriven, and none left\n", redriven)
	return err
}

type dlqDiscard struct {
	IDs []string `arg:"" name:"id" help:"Letters' ids, as they are listed."`
}

func (c *dlqDiscard) Run(ctx context.Context, out io.Writer, dlq *dlqCommand) error {
	return dlq.actOnEach(ctx, out, "discard", c.IDs)
}
