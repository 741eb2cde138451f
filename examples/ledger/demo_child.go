package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
)

// Windows has no SIGTERM to send, so there the demo shows that the ledger survives being killed.
const graceful = runtime.GOOS != "windows"

var stopSignal = map[bool]string{true: "SIGTERM", false: "killed"}[graceful]

// child is this same program, serving in a process of its own.
type child struct {
	url    string
	cmd    *exec.Cmd
	output *bufio.Reader
}

// startChild returns once the child is ready, on a free loopback port.
func startChild(ctx context.Context, data string) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, self, "serve", "--listen", "127.0.0.1:0", "--data", data)
	cmd.Stderr = os.Stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	c := &child{cmd: cmd, output: bufio.NewReader(stdout)}
	line, _ := c.output.ReadString('\n')
	url, ready := strings.CutPrefix(line, listening)
	if !ready {
		_, err := c.wait()
		return nil, errors.Join(errors.New("the ledger did not start"), err)
	}
	c.url = strings.TrimSpace(url)
	return c, nil
}

// stop asks the child to stop. If it has gone already, wait says why.
func (c *child) stop() {
	if graceful {
		_ = c.cmd.Process.Signal(syscall.SIGTERM)
	} else {
		_ = c.cmd.Process.Kill()
	}
}

// wait returns the report that the child printed, and an error unless its stop was clean.
func (c *child) wait() (report string, err error) {
	printed, err := io.ReadAll(c.output)
	if exit := c.cmd.Wait(); exit != nil && graceful {
		err = fmt.Errorf("the ledger did not stop cleanly: %w", exit)
	}
	return string(printed), err
}

// kill makes sure that the child has gone.
func (c *child) kill() {
	_ = c.cmd.Process.Kill()
	_ = c.cmd.Wait()
}
