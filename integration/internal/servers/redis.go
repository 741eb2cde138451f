//go:build integration

package servers

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
)

const redisVariable = "LULL_TEST_REDIS"

// Redis returns the server at $LULL_TEST_REDIS, or a new one that syncs every write.
func Redis(t testing.TB, opts ...Option) *Server {
	t.Helper()
	return open(t, redisVariable, "redis", opts, func(s *Server) {
		s.command = []string{
			Tool(t, "redis-server"), "--bind", "127.0.0.1", "--port", s.port,
			"--dir", s.dir, "--save", "", "--appendonly", "yes", "--appendfsync", "always",
		}
		s.answers = func(ctx context.Context) error { return converse(ctx, s.Addr, pingRedis) }
	})
}

func pingRedis(conn net.Conn) error {
	fmt.Fprint(conn, "PING\r\n")
	reply, err := bufio.NewReader(conn).ReadString('\n')
	if err == nil && !strings.HasPrefix(reply, "+PONG") && !strings.HasPrefix(reply, "-NOAUTH") {
		return fmt.Errorf("PING was answered with %q", reply)
	}
	return err
}
