// Package redisstore keeps events, snapshots and subscriptions in Redis. Several processes can
// share one store. A batch of appends is one script, and so one round trip.
package redisstore

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/lull-go/lull/internal/redisclient"
	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor"
)

// Config holds a store's settings. The zero value is the defaults.
type Config struct {
	// Prefix sets one store's keys apart from another's. It has up to 64 letters, digits, dots,
	// colons, hyphens and underscores. Default "lull".
	Prefix string
	// AllowVolatile accepts a server that may lose confirmed appends, or will not say: one that does
	// not sync an append-only file at every write, or that may evict any key.
	AllowVolatile bool
}

// ErrVolatile fails the start-up on a server that may forget events. See [Config.AllowVolatile].
var ErrVolatile = redisclient.ErrVolatile

var validPrefix = regexp.MustCompile(`^[\w.:-]{1,64}$`)

// Open returns a store on the server at url, such as redis://user:password@host:6379/0, or
// rediss:// for TLS. Beside go-redis's options, the URL takes prefix and allow_volatile=true, which
// set the fields of [Config]. Start-up connects, and the runtime closes the connections.
func Open(root *supervisor.Root, url string) eventstore.LogStore {
	var check settings.Check
	addr, prefix, _ := redisclient.CutOption(url, "prefix")
	check.Require(url != "", "the URL is empty")
	return newStore(root, redisclient.Config{Addr: addr}, Config{Prefix: prefix}, &check)
}

// New is [Open] on a client of the caller's, which is never closed. It may be a cluster's or a
// sentinel's. Whatever its settings, it repeats no write of the store's and reads from the primary.
func New(root *supervisor.Root, client redis.UniversalClient, cfg Config) eventstore.LogStore {
	var check settings.Check
	_, ring := client.(*redis.Ring)
	check.Require(client != nil, "the client is nil")
	check.Require(!ring, "the client is a Ring, which would move the store to an empty server when its own is down")
	return newStore(root, redisclient.Config{Client: client}, cfg, &check)
}

func newStore(root *supervisor.Root, reach redisclient.Config, cfg Config, check *settings.Check) eventstore.LogStore {
	const name = "redis store"
	prefix := cmp.Or(cfg.Prefix, "lull")
	check.Require(validPrefix.MatchString(prefix), "Prefix must be up to 64 letters, digits, dots, colons, hyphens and underscores")

	d := &driver{prefix: "{" + prefix + "}:"} // the braces keep a cluster's keys in one slot
	if check.Err() == nil {
		reach.Durable = !cfg.AllowVolatile
		d.client = redisclient.New(root, name, reach)
	}
	resources.Add(root, resources.Resource{Name: name, Validate: check.Err, Open: d.checkFormat})
	// With two lanes, one batch is decided and encoded while the server syncs the other.
	return eventstore.NewWithLog(root, name, d, eventstore.Limits{Lanes: 2})
}

// format is the version of the layout of the keys.
const format = 1

const formatScript = `
if redis.call('EXISTS', KEYS[1]) == 0 then redis.call('SET', KEYS[1], ARGV[1]) end
return {redis.call('GET', KEYS[1])}`

func (d *driver) checkFormat(ctx context.Context) error {
	key := d.prefix + "format"
	reply, err := d.run(ctx, formatScript, []string{key}, format)
	if err != nil {
		return err
	}
	switch stored, err := strconv.Atoi(reply[0]); {
	case err != nil || stored < 1:
		return fmt.Errorf("%s holds no format version: choose another prefix", key)
	case stored > format:
		return fmt.Errorf("the store has format %d: %w", stored, eventstore.ErrFormat)
	}
	return nil
}
