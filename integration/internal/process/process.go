//go:build integration

package process

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

// patience bounds every wait. It is long enough for a loaded machine under the race detector.
const patience = 2 * time.Minute

// Process is a program that a test has started. Await and Wait must be called on the test's own
// goroutine; the other methods may be called on any.
type Process struct {
	t      testing.TB
	cmd    *exec.Cmd
	output transcript
	exited chan struct{}
}

// Start runs a program in the test's environment. When the test ends the program is killed if it is
// still running, a data race that it reported fails the test, and a failed test logs its output.
func Start(t testing.TB, executable string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, cmd: exec.CommandContext(t.Context(), executable, args...), exited: make(chan struct{})}
	p.output.grew = make(chan struct{}, 1)
	p.cmd.Stdout, p.cmd.Stderr = &p.output, &p.output
	p.cmd.WaitDelay = 5 * time.Second // a child of its own may hold the output open
	dieWithParent(p.cmd)
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // the outcome is in ProcessState
	}()
	t.Cleanup(func() {
		<-p.exited
		if strings.Contains(p.Output(), "WARNING: DATA RACE") {
			t.Errorf("%s reported a data race", p.cmd)
		}
		if t.Failed() {
			t.Logf("%s: %s\n%s", p.cmd, p.cmd.ProcessState, p.Output())
		}
	})
	return p
}

// Await waits until the output matches a regular expression, and returns its last group, or the
// whole match if it has none. It fails the test if the program exits first.
func (p *Process) Await(pattern string) string {
	p.t.Helper()
	expression, timeout := regexp.MustCompile(pattern), time.After(patience)
	for exited := false; ; {
		if match := expression.FindStringSubmatch(p.Output()); match != nil {
			return match[len(match)-1]
		}
		if exited {
			p.t.Fatalf("%s exited without printing %q", p.cmd, pattern)
		}
		select {
		case <-p.output.grew:
		case <-p.exited:
			exited = true
		case <-timeout:
			p.t.Fatalf("%s has not printed %q in %v", p.cmd, pattern, patience)
		}
	}
}

// Signal sends a signal, such as syscall.SIGTERM or os.Kill.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Errorf("signal %s: %v", p.cmd, err)
	}
}

// Wait waits for the program to exit. It returns the exit code, or -1 if a signal ended it.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatalf("%s has not exited in %v", p.cmd, patience)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Output returns what the program has printed so far, on both of its streams.
func (p *Process) Output() string {
	p.output.mu.Lock()
	defer p.output.mu.Unlock()
	return p.output.text.String()
}

type transcript struct {
	mu   sync.Mutex
	text strings.Builder
	grew chan struct{}
}

func (t *transcript) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	select {
	case t.grew <- struct{}{}:
	default:
	}
	return t.text.Write(data)
}
