//go:build integration

package stores_test

import (
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/integration/internal/servers"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/redisstore"
	"github.com/lull-go/lull/resources/eventstore/storetest"
	"github.com/lull-go/lull/supervisor"
)

func redisOwned(url string) logOpener {
	return func(root *supervisor.Root) eventstore.LogStore { return redisstore.Open(root, url) }
}

func redisInjected(client redis.UniversalClient, prefix string) logOpener {
	return func(root *supervisor.Root) eventstore.LogStore {
		return redisstore.New(root, client, redisstore.Config{Prefix: prefix})
	}
}

// redisConnect returns a client with its retries on. Its clean-up fails if a store has closed it.
func redisConnect(t testing.TB, addr string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: addr})
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	return client
}

// redisDo runs commands whose words have spaces between them.
func redisDo(t *testing.T, client *redis.Client, commands ...string) {
	t.Helper()
	for _, command := range commands {
		var words []any
		for word := range strings.FieldsSeq(command) {
			words = append(words, word)
		}
		require.NoError(t, client.Do(t.Context(), words...).Err(), command)
	}
}

func TestRedisConforms(t *testing.T) {
	url, separator := servers.Redis(t).URL, "?"
	if strings.Contains(url, "?") {
		separator = "&"
	}
	storetest.LogStore(t, redisOwned(url+separator+"prefix="+servers.Name()), storetest.Config{})
}

func TestRedisConformsOnAnInjectedClusterClient(t *testing.T) {
	server := servers.Redis(t, servers.Args("--cluster-enabled", "yes", "--cluster-port", servers.Port(t), "--cluster-announce-ip", "127.0.0.1"))
	node := redisConnect(t, server.Addr)
	redisDo(t, node, "CLUSTER ADDSLOTSRANGE 0 16383")
	require.Eventually(t, func() bool {
		return strings.Contains(node.ClusterInfo(t.Context()).Val(), "cluster_state:ok")
	}, time.Minute, 20*time.Millisecond)

	cluster := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{server.Addr}, ReadOnly: true})
	storetest.LogStore(t, redisInjected(cluster, ""), storetest.Config{Slow: true})
	require.NoError(t, cluster.Ping(t.Context()).Err(), "an injected client stays open")
	require.NoError(t, cluster.Close())
}

func TestRedisThatMayLoseEventsIsRefusedUnlessAllowed(t *testing.T) {
	server := servers.Redis(t, servers.Args("--maxmemory-policy", "volatile-lru"))
	client := redisConnect(t, server.Addr)
	redisOwned(server.URL).running(t)
	// The faults add up, and each is found ahead of those before it.
	for _, c := range []struct{ fault, cure string }{
		{"CONFIG SET no-appendfsync-on-rewrite yes", "set no-appendfsync-on-rewrite no"},
		{"CONFIG SET appendfsync everysec", "set appendfsync always"},
		{"ACL SETUSER default -config|get", "allow CONFIG GET"},
		{"CONFIG SET maxmemory-policy allkeys-lru", "set maxmemory-policy noeviction"},
		{"CONFIG SET appendonly no", "set appendonly yes"},
	} {
		redisDo(t, client, c.fault)
		err := redisOwned(server.URL).refusal(t)
		require.ErrorIs(t, err, redisstore.ErrVolatile)
		require.ErrorContains(t, err, c.cure)
	}
	require.NoError(t, redisOwned(server.URL+"?allow_volatile=true").running(t).Append(t.Context(), oneRecord("a", 1)))
}

func TestRedisMistakesAreNamedWithoutThePassword(t *testing.T) {
	addr := servers.Redis(t, servers.Args("--requirepass", "right")).Addr
	for url, want := range map[string]string{
		"":                          "the URL is empty",
		"redis://:hunter2@" + addr:  "password is missing or wrong",
		"redis://:hun?ter2@" + addr: "percent-encode",
		"redis://:hun/ter2@" + addr: "percent-encode",
		"redis://:hunter2@" + addr + "?prefix={a}":        "Prefix",
		"redis://:hunter2@" + addr + "?allow_volatile=si": "allow_volatile",
		"redis://:hunter2@" + addr + "?prefixx=a":         "prefixx",
	} {
		err := redisOwned(url).refusal(t)
		require.ErrorContains(t, err, want)
		require.NotRegexp(t, "hun|ter2", err.Error())
	}
	require.ErrorContains(t, redisInjected(nil, "").refusal(t), "the client is nil")
	redisOwned("redis://:right@" + addr + "/3?prefix=shop&pool_size=2").running(t)
}

func TestRedisClosesTheClientThatItMade(t *testing.T) {
	store, root, err := redisOwned(servers.Redis(t, servers.Private()).URL).start(t)
	require.NoError(t, err)
	_, err = root.Stop(t.Context())
	require.NoError(t, err)
	_, err = store.Head(t.Context())
	require.ErrorIs(t, err, redis.ErrClosed)
}

func TestRedisOpensItsFirstFormatAndRefusesANewerOne(t *testing.T) {
	client := redisConnect(t, servers.Redis(t, servers.Private()).Addr)
	redisDo(t, client,
		`SET {lull}:format 1`,
		`HSET {lull}:stream:7:account42 1 9:request-1{"amount":5} @request-1 1 2 9:request-2{"amount":5} @request-2 2`,
		`XADD {lull}:log 5-0 stream 7:account42 seq 1`,
		`XADD {lull}:log 5-1 stream 7:account42 seq 2`,
		`HSET {lull}:snapshot:7:account42 seq 2 body 10`,
		`HSET {lull}:subscription:totals owner old until 1000 checkpoint 00000000000000000005-00000000000000000000`,
		`ZADD {lull}:timers:totals 1000 expiry`,
		`HSET {lull}:timer-bodies:totals expiry due`,
		`SET {next}:format 2`,
	)
	readsFormatOne(t, redisInjected(client, "").running(t))
	require.ErrorIs(t, redisInjected(client, "next").refusal(t), eventstore.ErrFormat)
	require.Empty(t, wholeLog(t, redisInjected(client, "other").running(t)))
	require.Equal(t, "1", client.Get(t.Context(), "{other}:format").Val())
}

func TestRedisNeverTakesItsOwnRepeatedWriteForAConflict(t *testing.T) {
	addr, lost := losingProxy(t, servers.Redis(t, servers.Private()).Addr, "amount")
	store := redisInjected(redisConnect(t, addr), "").running(t)
	first := oneRecord("first", 1) // so that the server has the script
	first.Records[0].Body = nil
	require.NoError(t, store.Append(t.Context(), first))
	require.ErrorIs(t, store.Append(t.Context(), oneRecord("a", 1)), resources.ErrOutcomeUnknown)
	require.True(t, lost.Load())
	require.Equal(t, []string{"first/1", "a/1"}, wholeLog(t, store))
}

func TestRedisStoresNoPartOfAnAppendThatItRefuses(t *testing.T) {
	server := servers.Redis(t, servers.Private())
	client := redisConnect(t, server.Addr)
	store := redisOwned(server.URL).running(t)
	for _, c := range []struct{ fault, cure, cause string }{
		{"CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0", "OOM"},
		{"ACL SETUSER default -hset", "ACL SETUSER default +hset", "HSET"},
		{"ACL SETUSER default -xadd", "ACL SETUSER default +xadd", "run"},
		{"SET {lull}:stream:7:accounta text", "DEL {lull}:stream:7:accounta", "WRONGTYPE"},
	} {
		redisDo(t, client, c.fault)
		err := store.Append(t.Context(), oneRecord("a", 1))
		require.ErrorIs(t, err, resources.ErrNotWritten)
		require.ErrorContains(t, err, c.cause)
		require.Empty(t, wholeLog(t, store))
		redisDo(t, client, c.cure)
	}
	require.NoError(t, store.Append(t.Context(), oneRecord("a", 1)))
	require.Equal(t, []string{"a/1"}, wholeLog(t, store))
}

func TestRedisLoadsAPageThatOutgrowsOneReply(t *testing.T) {
	store := redisOwned(servers.Redis(t, servers.Private()).URL).running(t)
	const records = 20
	for seq := range int64(records) {
		a := oneRecord("a", seq+1)
		a.Records[0].Body = make([]byte, store.Limits().RecordBytes)
		require.NoError(t, store.Append(t.Context(), a))
	}
	for _, limit := range []int{7, 8, 9, records + 5} {
		page, err := store.Load(t.Context(), oneRecord("a", 1).Stream, 0, limit)
		require.NoError(t, err)
		require.Equal(t, min(limit, records), len(page))
		require.EqualValues(t, len(page), page[len(page)-1].Seq)
	}
}

func TestRedisWritesABatchInOneCommand(t *testing.T) {
	client := redisConnect(t, servers.Redis(t, servers.Private()).Addr)
	store := redisInjected(client, "").running(t)
	redisDo(t, client, "CONFIG RESETSTAT", "CLIENT PAUSE 500 WRITE") // so that the appends gather
	appendTogether(t, store, 500)
	require.Regexp(t, `cmdstat_evalsha:calls=\d\d?,`, client.Info(t.Context(), "commandstats").Val())
}

func TestRedisKeepsConfirmedAppendsThroughACrash(t *testing.T) {
	server := servers.Redis(t, servers.Private())
	keepsConfirmedAppendsThroughACrash(t, server, redisOwned(server.URL))
}
