package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

type statusCommand struct {
	admin
	jsonFlag
}

func (c *statusCommand) Run(ctx context.Context, out io.Writer) error {
	status, err := c.status(ctx, 20)
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(out, status)
	}
	var kinds, parts []string
	for _, k := range status.Kinds {
		breaker := "closed"
		if k.BreakerOpen {
			breaker = "OPEN"
		}
		kinds = append(kinds, fmt.Sprintf("%s\t%.0f\t%.0f\t%d\t%d\t%d\t%d\t%d\t%d\t%s",
			k.Name, k.Rate, k.FailureRate, k.Resident, k.Queued, k.Running, k.Failing, k.Restarts, k.DeadLetters, breaker))
	}
	for _, in := range status.Intakes {
		if len(in.Parts) == 0 {
			parts = append(parts, in.Name+"\treading none\t-\t-\t-")
		}
		for _, p := range in.Parts {
			parts = append(parts, fmt.Sprintf("%s\t%s\t%s\t%d\t%s", in.Name, p.Name, known(p.Lag), p.Held, known(p.Room)))
		}
	}
	fmt.Fprintf(out, "phase: %s\ncomponents: %s\n\n", status.Phase, strings.Join(status.Components, ", "))
	return errors.Join(
		printTable(out, "KIND\tDONE/S\tFAILED/S\tKEYS\tQUEUED\tRUNNING\tFAILING\tRESTARTS\tLETTERS\tBREAKER", kinds, "no kinds"),
		printTable(out, "\nINTAKE\tPART\tLAG\tIN HAND\tROOM LEFT", parts, "\nno intakes"),
	)
}

func known[N int | int64](n *N) string {
	if n == nil {
		return "-"
	}
	return fmt.Sprint(*n)
}
