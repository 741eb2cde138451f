//go:build integration

package stores_test

import (
	"context"
	"fmt"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/event"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lull-go/lull/integration/internal/servers"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/mongostore"
	"github.com/lull-go/lull/resources/eventstore/storetest"
	"github.com/lull-go/lull/supervisor"
)

func mongoOwned(url string) logOpener {
	return func(root *supervisor.Root) eventstore.LogStore { return mongostore.Open(root, url) }
}

func mongoInjected(db *mongo.Database) logOpener {
	return func(root *supervisor.Root) eventstore.LogStore { return mongostore.New(root, db.Client(), db.Name()) }
}

// mongoConnect returns a fresh database. Its clean-up fails if a store has disconnected the client.
func mongoConnect(t testing.TB, url string, onCommand func(name string, command bson.Raw)) *mongo.Database {
	opts := options.Client().ApplyURI(url)
	if onCommand != nil {
		opts.SetMonitor(&event.CommandMonitor{Started: func(_ context.Context, e *event.CommandStartedEvent) { onCommand(e.CommandName, e.Command) }})
	}
	client, err := mongo.Connect(opts)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, client.Disconnect(context.Background())) })
	return client.Database(servers.Name())
}

func TestMongoConforms(t *testing.T) {
	u, err := url.Parse(servers.Mongo(t).URL)
	require.NoError(t, err)
	u.Path = "/" + servers.Name()
	storetest.LogStore(t, mongoOwned(u.String()), storetest.Config{})
}

func TestMongo(t *testing.T) {
	server := servers.Mongo(t, servers.Args("--setParameter", "enableTestCommands=1"))
	for _, c := range []struct {
		promise string
		check   func(*testing.T, *servers.Server)
	}{
		{"OverridesACarelessClientAndWritesABatchInTwoCommands", mongoCarelessClient},
		{"FollowsOnFromItsOwnWritesWithoutAReadAndStillRefusesEveryConflict", mongoStreak},
		{"NeverTakesItsOwnRepeatedWriteForAConflict", mongoLostReply},
		{"ConfirmsNothingThatAMajorityMayLack", mongoNoMajority},
		{"PutsAWriterThatWasOvertakenAfterItsRival", mongoOvertaken},
		{"GivesADistantWriterItsTurnBesideABusyOne", mongoDistantWriter},
		{"OutwaitsADeadWritersTicket", mongoDeadTicket},
		{"ReadsOnlyTheDocumentsThatItNeeds", mongoPlans},
		{"OpensItsFirstFormatAndRefusesANewerOne", mongoFormats},
		{"NamesMistakesWithoutThePassword", mongoMistakes},
		{"DisconnectsTheClientThatItMade", mongoDisconnects},
	} {
		t.Run(c.promise, func(t *testing.T) { c.check(t, server) })
	}
	t.Run("KeepsConfirmedAppendsThroughACrash", func(t *testing.T) {
		keepsConfirmedAppendsThroughACrash(t, server, mongoOwned(server.URL))
	})
}

func mongoCarelessClient(t *testing.T, server *servers.Server) {
	var mu sync.Mutex
	sent := map[string][]bson.Raw{}
	careless := server.URL + "&w=0&journal=false&readPreference=secondary&readConcernLevel=available"
	store := mongoInjected(mongoConnect(t, careless, func(name string, command bson.Raw) {
		time.Sleep(20 * time.Millisecond) // so that the appends gather
		mu.Lock()
		defer mu.Unlock()
		sent[name] = append(sent[name], command)
	})).running(t)
	clear(sent)
	appendTogether(t, store, 500)

	require.Len(t, sent, 2)
	require.Less(t, len(sent["insert"]), 100)
	require.LessOrEqual(t, len(sent["aggregate"]), len(sent["insert"]))
	require.JSONEq(t, `{"w": "majority", "j": true}`, sent["insert"][0].Lookup("writeConcern").String())
	require.JSONEq(t, `{"level": "majority"}`, sent["aggregate"][0].Lookup("readConcern").String())
	require.NotContains(t, sent["aggregate"][0].Lookup("$readPreference").String(), "secondary")
}

func mongoStreak(t *testing.T, server *servers.Server) {
	const records = 200
	var reads atomic.Int64
	db := mongoConnect(t, server.URL, func(name string, _ bson.Raw) {
		if name == "aggregate" {
			reads.Add(1)
		}
	})
	store := mongoInjected(db).running(t)
	var want []string
	follow := func(store eventstore.Store, key string, seq int64) {
		require.NoError(t, store.Append(t.Context(), oneRecord(key, seq)))
		want = append(want, fmt.Sprint(key, "/", seq))
	}
	for seq := range int64(records) {
		follow(store, "a", seq+1)
	}
	require.Less(t, reads.Load(), int64(records))

	repeat := oneRecord("a", records+1)
	repeat.Records[0].RequestID = oneRecord("a", 1).Records[0].RequestID
	for i, conflict := range []eventstore.Append{repeat, oneRecord("a", records+2), oneRecord("a", 1), oneRecord("c", 2)} {
		follow(store, "b", int64(2*i+1))
		follow(store, "b", int64(2*i+2))
		require.ErrorIs(t, store.Append(t.Context(), conflict), eventstore.ErrConflict)
	}
	rival := mongoInjected(db).running(t)
	follow(store, "c", 1)
	follow(rival, "c", 2)
	require.ErrorIs(t, store.Append(t.Context(), oneRecord("c", 2)), eventstore.ErrConflict)
	follow(store, "c", 3)
	require.Equal(t, want, wholeLog(t, store))
}

func mongoLostReply(t *testing.T, server *servers.Server) {
	for retries, want := range map[bool]error{true: nil, false: resources.ErrOutcomeUnknown} {
		addr, lost := losingProxy(t, server.Addr, "amount")
		store := mongoInjected(mongoConnect(t, fmt.Sprintf("mongodb://%s/?directConnection=true&retryWrites=%t", addr, retries), nil)).running(t)
		require.ErrorIs(t, store.Append(t.Context(), oneRecord("a", 1)), want)
		require.True(t, lost.Load())
		require.Equal(t, []string{"a/1"}, wholeLog(t, store))
	}
}

func mongoNoMajority(t *testing.T, server *servers.Server) {
	db := mongoConnect(t, server.URL, nil)
	store := mongoInjected(db).running(t)
	require.NoError(t, db.Client().Database("admin").RunCommand(t.Context(), bson.D{
		{Key: "configureFailPoint", Value: "failCommand"},
		{Key: "mode", Value: bson.M{"times": 1}},
		{Key: "data", Value: bson.M{"failCommands": bson.A{"insert"}, "writeConcernError": bson.M{"code": 100, "errmsg": "too few members"}}},
	}).Err())
	require.ErrorIs(t, store.Append(t.Context(), oneRecord("a", 1)), resources.ErrOutcomeUnknown)
}

// mongoOvertaken lets a rival write between a writer's read and its insert.
func mongoOvertaken(t *testing.T, server *servers.Server) {
	var overtake func()
	db := mongoConnect(t, server.URL, func(name string, _ bson.Raw) {
		if name == "insert" {
			overtake()
		}
	})
	slow, rival := mongoInjected(db).running(t), mongoInjected(mongoConnect(t, server.URL, nil).Client().Database(db.Name())).running(t)

	overtake = sync.OnceFunc(func() { assert.NoError(t, rival.Append(t.Context(), oneRecord("rival", 1))) })
	require.NoError(t, slow.Append(t.Context(), oneRecord("slow", 1)))
	overtake = sync.OnceFunc(func() { assert.NoError(t, rival.Append(t.Context(), oneRecord("slow", 2))) })
	require.ErrorIs(t, slow.Append(t.Context(), oneRecord("slow", 2)), eventstore.ErrConflict)
	require.Equal(t, []string{"rival/1", "slow/1", "slow/2"}, wholeLog(t, rival))
}

func mongoDistantWriter(t *testing.T, server *servers.Server) {
	db := mongoConnect(t, server.URL, nil)
	far := mongoConnect(t, server.URL, func(name string, _ bson.Raw) {
		if name == "insert" {
			time.Sleep(200 * time.Millisecond)
		}
	})
	busy, distant := mongoInjected(db).running(t), mongoInjected(far.Client().Database(db.Name())).running(t)
	var done atomic.Bool
	var writing sync.WaitGroup
	writing.Go(func() {
		for seq := int64(1); !done.Load() && assert.NoError(t, busy.Append(t.Context(), oneRecord("busy", seq))); seq++ {
			continue
		}
	})
	assert.NoError(t, distant.Append(t.Context(), oneRecord("distant", 1)))
	done.Store(true)
	writing.Wait()
}

func mongoDeadTicket(t *testing.T, server *servers.Server) {
	db := mongoConnect(t, server.URL, nil)
	store, tickets, until := mongoInjected(db).running(t), db.Collection("lull_tickets"), time.Now().Add(time.Second)
	_, err := tickets.InsertOne(t.Context(), bson.M{"until": until})
	require.NoError(t, err)
	require.NoError(t, store.Append(t.Context(), oneRecord("a", 1)))
	require.GreaterOrEqual(t, time.Now().UnixMilli(), until.UnixMilli())
}

func mongoPlans(t *testing.T, server *servers.Server) {
	ctx, db := t.Context(), mongoConnect(t, server.URL, nil)
	store, long := mongoInjected(db).running(t), oneRecord("long", 1).Stream
	appendTogether(t, store, 2000)
	for seq := range int64(100) {
		require.NoError(t, store.Append(ctx, oneRecord(long.Key, seq+1)))
	}
	head, err := store.Head(ctx)
	require.NoError(t, err)

	require.NoError(t, db.RunCommand(ctx, bson.M{"profile": 2}).Err())
	require.NoError(t, store.Append(ctx, oneRecord(long.Key, 101)))
	_, loadErr := store.Load(ctx, long, 50, 5)
	_, findErr := store.Find(ctx, long, []string{"request-7"})
	_, headErr := store.Head(ctx)
	_, logErr := store.ReadLog(ctx, head, 5)
	require.Equal(t, make([]error, 4), []error{loadErr, findErr, headErr, logErr})
	over := func(n int) int64 {
		count, err := db.Collection("system.profile").CountDocuments(ctx, bson.M{"ns": db.Name() + ".lull_appends", "$or": bson.A{
			bson.M{"keysExamined": bson.M{"$gt": n}}, bson.M{"docsExamined": bson.M{"$gt": n}},
		}})
		require.NoError(t, err)
		return count
	}
	require.EqualValues(t, 1, over(10), "only the log looks back")
	require.Zero(t, over(300))
}

func mongoFormats(t *testing.T, server *servers.Server) {
	db := mongoConnect(t, server.URL, nil)
	const stream, body = "\x00\x07account\x00\x0242", `{"amount":5}`
	for collection, doc := range map[string]bson.M{
		"lull_format": {"_id": "lull", "version": 1},
		"lull_appends": {
			"_id": int64(1), "last": int64(2), "kind": []byte("account"), "key": []byte("42"),
			"records": []bson.M{
				{"seq": int64(1), "request": []byte("request-1"), "body": []byte(body)},
				{"seq": int64(2), "request": []byte("request-2"), "body": []byte(body)},
			},
			"keys": [][]byte{
				[]byte(stream + "#\x00\x00\x00\x00\x00\x00\x00\x01"), []byte(stream + "@request-1"),
				[]byte(stream + "#\x00\x00\x00\x00\x00\x00\x00\x02"), []byte(stream + "@request-2"),
			},
		},
		"lull_snapshots":     {"_id": []byte(stream), "seq": int64(2), "body": []byte("10")},
		"lull_subscriptions": {"_id": "totals", "owner": "old", "until": time.UnixMilli(1000), "checkpoint": "0000000000000000001"},
		"lull_timers": {
			"_id":  bson.D{{Key: "name", Value: "totals"}, {Key: "id", Value: "expiry"}},
			"name": "totals", "id": "expiry", "due": time.UnixMilli(1000), "body": []byte("due"),
		},
	} {
		_, err := db.Collection(collection).InsertOne(t.Context(), doc)
		require.NoError(t, err)
	}
	readsFormatOne(t, mongoInjected(db).running(t))

	_, err := db.Collection("lull_format").UpdateByID(t.Context(), "lull", bson.M{"$inc": bson.M{"version": 1}})
	require.NoError(t, err)
	require.ErrorIs(t, mongoInjected(db).refusal(t), eventstore.ErrFormat)
}

func mongoMistakes(t *testing.T, server *servers.Server) {
	for url, want := range map[string]string{
		"postgres://me:hunter2@" + server.Addr:                            "must begin with mongodb://",
		"mongodb://me:hunter2@" + server.Addr + "/?directConnection=true": "auth",
		"mongodb://me:hunter2@" + server.Addr + "/?maxPoolSize=many":      "uri",
		"mongodb://me:hun@127.0.0.1/ter2@" + server.Addr:                  "%40",
		"mongodb://me:hun/ter2@" + server.Addr:                            "uri",
		"mongodb://me:hun:ter2@" + server.Addr:                            "uri",
		"mongodb://me:hun%ter2@" + server.Addr:                            "uri",
	} {
		err := mongoOwned(url).refusal(t)
		require.ErrorContains(t, err, want)
		require.NotRegexp(t, "hun|ter2", err.Error())
	}
}

func mongoDisconnects(t *testing.T, server *servers.Server) {
	store, root, err := mongoOwned(server.URL).start(t)
	require.NoError(t, err)
	_, err = root.Stop(t.Context())
	require.NoError(t, err)
	_, err = store.Head(t.Context())
	require.ErrorIs(t, err, mongo.ErrClientDisconnected)
}
