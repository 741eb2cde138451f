package redisclient

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/lull-go/lull/internal/settings"
)

// ErrVolatile fails the start-up on a server that may forget a write. See [Config.Durable].
var ErrVolatile = errors.New("this Redis may lose what it has confirmed")

const otherwise = "or accept the risk with AllowVolatile (allow_volatile=true in a URL)"

// CutOption takes an option of lull's own out of a URL, as go-redis would refuse it.
func CutOption(url, name string) (rest, value string, found bool) {
	rest, query, _ := strings.Cut(url, "?")
	var others []string
	for option := range strings.SplitSeq(query, "&") {
		if n, v, _ := strings.Cut(option, "="); n == name {
			value, found = v, true
		} else {
			others = append(others, option)
		}
	}
	if query = strings.Join(others, "&"); query != "" {
		rest += "?" + query
	}
	return rest, value, found
}

// cutAllowVolatile takes that option out of Addr. Every client accepts it, so one URL serves all.
func (c *Config) cutAllowVolatile(check *settings.Check) {
	if addr, value, found := CutOption(c.Addr, "allow_volatile"); found {
		check.Require(value == "true" || value == "false", "allow_volatile is neither true nor false")
		c.Addr, c.Durable = addr, c.Durable && value != "true"
	}
}

// checkDurability asks every node that takes writes, as keys can move between them.
func checkDurability(ctx context.Context, client redis.UniversalClient) error {
	each := func(ctx context.Context, node *redis.Client) error { return checkNode(ctx, node) }
	switch client := client.(type) {
	case *redis.ClusterClient:
		return client.ForEachMaster(ctx, each)
	case *redis.Ring:
		return client.ForEachShard(ctx, each)
	}
	return checkNode(ctx, client)
}

func checkNode(ctx context.Context, node redis.Cmdable) error {
	switch info, err := node.Info(ctx).Result(); {
	case err != nil:
		return fmt.Errorf("%w, as it does not say whether it persists its data: %w: allow INFO, %s", ErrVolatile, err, otherwise)
	case !strings.Contains(info, "\naof_enabled:1"):
		return fmt.Errorf("%w, as it keeps no append-only file: set appendonly yes and appendfsync always, %s", ErrVolatile, otherwise)
	case strings.Contains(info, "\nmaxmemory_policy:allkeys"): // the other policies spare keys that never expire
		return fmt.Errorf("%w, as it may evict any key: set maxmemory-policy noeviction, %s", ErrVolatile, otherwise)
	}
	switch config, err := node.ConfigGet(ctx, "*appendfsync*").Result(); {
	case err != nil:
		return fmt.Errorf("%w, as it does not say when it syncs its file: %w: allow CONFIG GET, %s", ErrVolatile, err, otherwise)
	case config["appendfsync"] != "always":
		return fmt.Errorf("%w, as it confirms a write before it syncs it: set appendfsync always, %s", ErrVolatile, otherwise)
	case config["no-appendfsync-on-rewrite"] == "yes":
		return fmt.Errorf("%w, as it syncs nothing during a rewrite: set no-appendfsync-on-rewrite no, %s", ErrVolatile, otherwise)
	}
	return nil
}
