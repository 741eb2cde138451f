package redisstore

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
)

// ErrVolatile fails the start-up on a server that may forget events. See [Config.AllowVolatile].
var ErrVolatile = errors.New("this Redis may lose events")

const otherwise = "or accept the risk with AllowVolatile (allow_volatile=true in a URL)"

// In a script, INFO reaches the node of a cluster that has the store.
const infoScript = `return {redis.call('INFO', 'persistence') .. redis.call('INFO', 'memory')}`

func (d *driver) checkDurability(ctx context.Context) error {
	reply, err := d.run(ctx, infoScript, []string{d.logKey()})
	switch {
	case err != nil:
		return fmt.Errorf("ask whether Redis persists its data: %w: allow EVAL and INFO, %s", err, otherwise)
	case !strings.Contains(reply[0], "\naof_enabled:1"):
		return fmt.Errorf("%w, as it keeps no append-only file: set appendonly yes and appendfsync always, %s", ErrVolatile, otherwise)
	case strings.Contains(reply[0], "\nmaxmemory_policy:allkeys"): // the other policies spare keys that never expire
		return fmt.Errorf("%w, as it may evict any key: set maxmemory-policy noeviction, %s", ErrVolatile, otherwise)
	}
	switch config, err := d.syncConfig(ctx); {
	case err != nil:
		return fmt.Errorf("%w, as it does not say when it syncs its file: %w: allow CONFIG GET, %s", ErrVolatile, err, otherwise)
	case config["appendfsync"] != "always":
		return fmt.Errorf("%w, as it confirms a write before it syncs it: set appendfsync always, %s", ErrVolatile, otherwise)
	case config["no-appendfsync-on-rewrite"] == "yes":
		return fmt.Errorf("%w, as it syncs nothing during a rewrite: set no-appendfsync-on-rewrite no, %s", ErrVolatile, otherwise)
	}
	return nil
}

// syncConfig asks the node that has the store. No script may call CONFIG.
func (d *driver) syncConfig(ctx context.Context) (_ map[string]string, err error) {
	node := d.client
	if cluster, ok := node.(*redis.ClusterClient); ok {
		if node, err = cluster.MasterForKey(ctx, d.logKey()); err != nil {
			return nil, err
		}
	}
	return node.ConfigGet(ctx, "*appendfsync*").Result()
}
