//go:build integration

package servers

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"testing"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/wiremessage"
)

const mongoVariable = "LULL_TEST_MONGO"

// Mongo returns the server at $LULL_TEST_MONGO, or a new replica set of one member. The URL of a
// new one names no database.
func Mongo(t testing.TB, opts ...Option) *Server {
	t.Helper()
	return open(t, mongoVariable, "mongodb", opts, func(s *Server) {
		s.URL += "/?directConnection=true"
		s.command = []string{
			Tool(t, "mongod"), "--dbpath", s.dir, "--bind_ip", "127.0.0.1", "--port", s.port,
			"--replSet", "rs", "--nounixsocket", "--wiredTigerCacheSizeGB", "0.5",
		}
		s.answers = func(ctx context.Context) error { return converse(ctx, s.Addr, becomePrimary) }
	})
}

// becomePrimary succeeds once the server takes writes. Until then it asks it to form its set.
func becomePrimary(conn net.Conn) error {
	hello, err := adminCommand(conn, "hello")
	if err != nil {
		return err
	}
	if primary, _ := hello.Lookup("isWritablePrimary").BooleanOK(); primary {
		return nil
	}
	reply, err := adminCommand(conn, "replSetInitiate")
	if err != nil {
		return err
	}
	return fmt.Errorf("not yet the primary; replSetInitiate answered %s", reply)
}

// adminCommand speaks the wire protocol itself, to keep the driver out of other servers' tests.
func adminCommand(conn net.Conn, name string) (bsoncore.Document, error) {
	start, message := wiremessage.AppendHeaderStart(nil, wiremessage.NextRequestID(), 0, wiremessage.OpMsg)
	message = wiremessage.AppendMsgSectionType(wiremessage.AppendMsgFlags(message, 0), wiremessage.SingleDocument)
	preamble := make([]byte, len(message)) // the reply's has the same shape
	message = append(message, bsoncore.NewDocumentBuilder().AppendInt32(name, 1).AppendString("$db", "admin").Build()...)
	binary.LittleEndian.PutUint32(message[start:], uint32(len(message)))
	if _, err := conn.Write(message); err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(conn, preamble); err != nil {
		return nil, err
	}
	return bsoncore.NewDocumentFromReader(conn)
}
