//go:build integration

package servers

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func listening(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	return err == nil && conn.Close() == nil
}

func TestAServerListensUntilItIsKilledOrItsTestEnds(t *testing.T) {
	for name, start := range map[string]func(testing.TB, ...Option) *Server{
		"postgres": Postgres, "mongo": Mongo,
		"moto": func(t testing.TB, opts ...Option) *Server { return Moto(t, opts...).Server },
	} {
		var s *Server
		t.Run(name, func(t *testing.T) {
			s = start(t, Private())
			s.Kill()
			require.False(t, listening(s.Addr))
			s.Restart()
			require.True(t, listening(s.Addr))
		})
		if s != nil {
			require.False(t, listening(s.Addr))
			require.NoDirExists(t, s.dir)
		}
	}
}

func TestARestartedServerKeepsItsDataAndArguments(t *testing.T) {
	s := Redis(t, Args("--maxmemory", "12345678"))
	cli := func(args ...string) string {
		output, err := exec.Command(Tool(t, "redis-cli"), append([]string{"-u", s.URL}, args...)...).Output()
		require.NoError(t, err)
		return string(output)
	}
	cli("SET", "key", "kept")
	s.Restart()
	require.Equal(t, "kept\n", cli("GET", "key"))
	require.Contains(t, cli("CONFIG", "GET", "maxmemory"), "12345678")
}

func TestAnAddressInTheEnvironmentIsUsedUnlessAnOptionIsGiven(t *testing.T) {
	running := Redis(t, Private())
	for _, given := range []string{running.Addr, running.URL, "redis://user:secret@" + running.Addr + "/2"} {
		t.Setenv(redisVariable, given)
		require.Equal(t, running.Addr, Redis(t).Addr)
	}
	require.NotEqual(t, running.Addr, Redis(t, Private()).Addr)
}

func TestAServerEndsWhenItsTestBinaryIsKilled(t *testing.T) {
	const child = "LULL_TEST_CHILD"
	if os.Getenv(child) != "" {
		s := Redis(t, Private())
		fmt.Println(s.Addr, s.dir)
		_, _ = io.Copy(io.Discard, os.Stdin) // until it is killed
		return
	}
	cmd := exec.Command(os.Args[0], "-test.run", "^"+t.Name()+"$")
	cmd.Env = append(cmd.Environ(), child+"=1")
	_, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	line, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	addr, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
	assert.True(t, listening(addr))

	require.NoError(t, cmd.Process.Kill())
	require.Error(t, cmd.Wait())
	require.Eventually(t, func() bool {
		_, err := os.Stat(dir)
		return err != nil && !listening(addr)
	}, time.Minute, probeEvery)
}

func TestAHalfFinishedInstallIsRedoneOnceHoweverManyAsk(t *testing.T) {
	prefix := filepath.Join(t.TempDir(), "program")
	require.Error(t, installOnce(prefix, func(installer) error {
		return errors.Join(os.Mkdir(prefix, 0o755), errors.New("cut short"))
	}))
	var installs atomic.Int32
	var askers sync.WaitGroup
	for range 8 {
		askers.Go(func() {
			assert.NoError(t, installOnce(prefix, func(installer) error {
				installs.Add(1)
				return os.Mkdir(prefix, 0o755) // fails if the first attempt's folder is still there
			}))
		})
	}
	askers.Wait()
	require.EqualValues(t, 1, installs.Load())
}

func TestAMissingServerSaysHowToGetIt(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Setenv("LULL_TOOLS", t.TempDir())
	_, err := find("mongod")
	require.ErrorContains(t, err, "install micromamba")
	require.ErrorContains(t, err, mongoVariable)
}
