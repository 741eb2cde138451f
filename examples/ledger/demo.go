package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/lull-go/lull/examples/ledger/loadtest"
)

type demoCommand struct {
	Commands int `default:"50000" help:"Deposits and withdrawals to send."`
	Accounts int `default:"1000" help:"Accounts to spread them over."`
}

func (c *demoCommand) Validate() error {
	if c.Commands < 1000 || c.Commands > 100_000_000 {
		return errors.New("--commands must be from 1,000 to 100,000,000")
	}
	if c.Accounts < 1 || c.Accounts > c.Commands {
		return errors.New("--accounts must be from 1 to the number of commands")
	}
	return nil
}

func (c *demoCommand) Run(ctx context.Context) error {
	data, err := os.MkdirTemp("", "ledger-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(data) //nolint:errcheck // a temporary folder

	fmt.Printf("Sending %d commands to %d accounts over HTTP, on SQLite. Halfway, the ledger gets %s.\n\n", c.Commands, c.Accounts, stopSignal)
	d := demo{data: data, total: c.Commands, load: loadtest.New(c.Commands, c.Accounts)}
	if err := d.stopUnderLoad(ctx); err != nil {
		return err
	}
	fmt.Printf("Restarting. %d requests got no answer, and are sent again under their Idempotency-Key.\n\n", d.load.Tally().Unanswered)
	if err := d.finishAndCheck(ctx); err != nil {
		return err
	}
	tally := d.load.Tally()
	fmt.Printf("OK: all %d accounts hold exactly what was acknowledged.\n", c.Accounts)
	fmt.Printf("%d commands (%d accepted, %d refused for insufficient funds) in %v: %.0f durable commands/s.\n",
		c.Commands, tally.Accepted, tally.Rejected, d.sending.Round(time.Millisecond), float64(c.Commands)/d.sending.Seconds())
	return nil
}

type demo struct {
	data    string
	total   int
	load    *loadtest.Load
	sending time.Duration
}

func (d *demo) stopUnderLoad(ctx context.Context) error {
	ledger, err := startChild(ctx, d.data)
	if err != nil {
		return err
	}
	defer ledger.kill()
	err = d.send(ctx, ledger, func(answered int) {
		if answered == d.total/2 {
			ledger.stop()
		}
	})
	if err != nil {
		return err
	}
	if answered := d.load.Tally().Answered(); answered < d.total/2 {
		return fmt.Errorf("the ledger stopped answering after %d commands, before it was told to", answered)
	}
	report, err := ledger.wait()
	fmt.Println(report)
	return err
}

func (d *demo) finishAndCheck(ctx context.Context) error {
	ledger, err := startChild(ctx, d.data)
	if err != nil {
		return err
	}
	defer ledger.kill()
	if err := d.send(ctx, ledger, func(int) {}); err != nil {
		return err
	}
	if left := d.total - d.load.Tally().Answered(); left > 0 {
		return fmt.Errorf("the restarted ledger left %d commands unanswered", left)
	}
	if err := d.load.Check(ctx, ledger.url); err != nil {
		return err
	}
	ledger.stop()
	_, err = ledger.wait()
	return err
}

// send drives the load under a progress bar, until it ends or the ledger has gone.
func (d *demo) send(ctx context.Context, ledger *child, onAnswer func(answered int)) error {
	bar := progressbar.NewOptions(d.total,
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetPredictTime(false))
	began := time.Now()
	err := d.load.Send(ctx, ledger.url, func(answered int) {
		_ = bar.Set(answered) // a bar that cannot be drawn is no failure
		onAnswer(answered)
	})
	d.sending += time.Since(began)
	fmt.Fprint(os.Stderr, "\n\n")
	return err
}
