//go:build integration

package chaos_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lull-go/lull/integration/chaos/check"
	"github.com/lull-go/lull/integration/chaos/setup"
	"github.com/lull-go/lull/integration/internal/servers"
)

// store is read raw, by its documented layout, through a client that is not lull's.
type store struct {
	server
	stored func() []check.Event
	hasLog bool
	// projected reads the durable projection, if that is kept in the store.
	projected func() []check.Event
}

// eventOf decodes the body of a record that is stored under a key.
func eventOf(t *testing.T, key string, body []byte) check.Event {
	var commit struct {
		Version int64
		Events  []struct{ Data check.Effect }
	}
	require.NoError(t, json.Unmarshal(body, &commit))
	require.Len(t, commit.Events, 1)
	require.Equal(t, key, commit.Events[0].Data.Key)
	return check.Event{Effect: commit.Events[0].Data, Version: commit.Version}
}

// streamOf decodes a key's records, which are given by their numbers.
func streamOf(t *testing.T, key string, bodies map[string][]byte) (events []check.Event) {
	numerically := func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }
	for _, number := range slices.SortedFunc(maps.Keys(bodies), numerically) {
		events = append(events, eventOf(t, key, bodies[number]))
	}
	return events
}

func postgresStore(t *testing.T) store {
	s := servers.Postgres(t, servers.Private())
	query := func(text string, scan pgx.RowToFunc[check.Event]) []check.Event {
		conn, err := pgx.Connect(t.Context(), s.URL)
		require.NoError(t, err)
		defer func() { require.NoError(t, conn.Close(t.Context())) }()
		rows, _ := conn.Query(t.Context(), text) // the rows carry the error
		events, err := pgx.CollectRows(rows, scan)
		require.NoError(t, err)
		return events
	}
	return store{
		server: serverOf("postgres", s), hasLog: true,
		stored: func() []check.Event {
			return query(`SELECT key, body FROM lull_records ORDER BY position`, func(row pgx.CollectableRow) (check.Event, error) {
				var key, body []byte
				require.NoError(t, row.Scan(&key, &body))
				return eventOf(t, string(key), body), nil
			})
		},
		projected: func() []check.Event {
			return query(`SELECT event FROM projected ORDER BY id`, pgx.RowTo[check.Event])
		},
	}
}

func redisStore(t *testing.T) store {
	s, client := redisServer(t)
	return store{server: s, hasLog: true, stored: func() (events []check.Event) {
		for _, key := range keys {
			fields, err := client.HGetAll(t.Context(), fmt.Sprintf("{lull}:stream:%d:%s%s", len(setup.Kind), setup.Kind, key)).Result()
			require.NoError(t, err)
			bodies := map[string][]byte{}
			for name, value := range fields {
				if !strings.HasPrefix(name, "@") {
					_, body, _ := strings.Cut(value, "{") // no request id here has a brace
					bodies[name] = []byte("{" + body)
				}
			}
			events = append(events, streamOf(t, key, bodies)...)
		}
		return events
	}}
}

func mongoStore(t *testing.T) store {
	s := servers.Mongo(t, servers.Private())
	return store{server: serverOf("mongodb", s), hasLog: true, stored: func() (events []check.Event) {
		client, err := mongo.Connect(options.Client().ApplyURI(s.URL))
		require.NoError(t, err)
		defer func() { require.NoError(t, client.Disconnect(context.Background())) }()
		cursor, err := client.Database(setup.Database).Collection("lull_appends").Find(t.Context(), bson.D{}, options.Find().SetSort(bson.M{"_id": 1}))
		require.NoError(t, err)
		var appends []struct {
			Key     []byte
			Records []struct{ Body []byte }
		}
		require.NoError(t, cursor.All(t.Context(), &appends))
		for _, a := range appends {
			for _, r := range a.Records {
				events = append(events, eventOf(t, string(a.Key), r.Body))
			}
		}
		return events
	}}
}
