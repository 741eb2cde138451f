//go:build integration

package servers

import (
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// nobody is the customary id of the user and group that own nothing.
const nobody = 65534

// watchdog ends a process group and removes a folder if its input closes before a line arrives.
// Only the test binary holds the other end, so that happens however the binary dies.
const watchdog = `read -r _ || { kill "-$1" "-$2"; sleep 2; rm -rf "$3"; }`

// process is one run of a server, in a process group of its own.
type process struct {
	cmd    *exec.Cmd
	crash  syscall.Signal
	exited chan struct{}
	guard  *exec.Cmd
	leash  io.Writer
}

func launch(cmd *exec.Cmd, crash syscall.Signal) (*process, error) {
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, crash: crash, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // ProcessState has the outcome
	}()

	guard := exec.Command("sh", "-c", watchdog, "watchdog", strconv.Itoa(int(crash)), strconv.Itoa(cmd.Process.Pid), cmd.Dir)
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of the way of Ctrl-C
	leash, err := guard.StdinPipe()
	if err == nil {
		err = guard.Start()
	}
	if err != nil {
		return p, fmt.Errorf("start the watchdog: %w", err)
	}
	p.guard, p.leash = guard, leash
	return p, nil
}

func (p *process) kill() {
	select {
	case <-p.exited: // its id may be someone else's by now
	default:
		_ = syscall.Kill(-p.cmd.Process.Pid, p.crash) // fails only if it has just ended
		<-p.exited
	}
	if p.guard != nil {
		fmt.Fprintln(p.leash)
		_ = p.guard.Wait() // it has nothing to report
	}
}

// prepare returns a command that runs in the server's folder, as the server's user.
func (s *Server) prepare(command ...string) *exec.Cmd {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = s.dir
	cmd.Env = append(cmd.Environ(), s.env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: s.user}
	return cmd
}

// dropRoot gives the server and what is in its folder to an unprivileged user, if we are root.
func (s *Server) dropRoot() {
	s.t.Helper()
	if os.Geteuid() != 0 {
		return
	}
	s.user = &syscall.Credential{Uid: nobody, Gid: nobody}
	s.env = append(s.env, "HOME="+s.dir)
	require.NoError(s.t, filepath.WalkDir(s.dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, nobody, nobody)
	}))
}

// Port returns a TCP port that stays free for the test while its server is down. The port is
// below those that the system hands out, and other tests keep off it because we hold its UDP twin.
func Port(t testing.TB) string {
	t.Helper()
	const lowest, span, tries = 15000, 10000, 100
	var err error
	for range tries {
		port := strconv.Itoa(lowest + rand.IntN(span))
		var twin net.PacketConn
		if twin, err = net.ListenPacket("udp", "127.0.0.1:"+port); err != nil {
			continue
		}
		t.Cleanup(func() { require.NoError(t, twin.Close()) })
		var trial net.Listener
		if trial, err = net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			require.NoError(t, trial.Close())
			return port
		}
	}
	t.Fatalf("no free port on 127.0.0.1: %v", err)
	return ""
}
