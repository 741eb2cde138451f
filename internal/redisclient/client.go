// Package redisclient holds what the packages on Redis share: making or borrowing a client,
// checking that a server is durable, sending a command at most once, and placing a key on a stream.
package redisclient

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"runtime"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/supervisor"
)

// Config is the fields of a public Config that say how to reach Redis.
type Config struct {
	// Addr is host:port, or a redis://, rediss:// or unix:// URL.
	Addr               string
	Username, Password string
	TLS                *tls.Config
	// Client is borrowed, and excludes the fields above.
	Client redis.UniversalClient
	// Blocking is how many connections the caller may keep waiting at once.
	Blocking int
	// Durable makes start-up fail with [ErrVolatile] unless the server keeps every write that it
	// confirms, or Addr has allow_volatile=true.
	Durable bool
}

// New returns cfg.Client, or else a client that the runtime closes. Start-up reports the mistakes
// in cfg after name, and fails unless Redis answers. Call it before registering what uses the client.
//
// A borrowed client may repeat a command whose reply was lost: see [Once].
func New(root *supervisor.Root, name string, cfg Config) redis.UniversalClient {
	var check settings.Check
	cfg.cutAllowVolatile(&check)
	client := cfg.Client
	resource := resources.Resource{Name: name, Validate: check.Err}
	if client != nil {
		check.Require(cfg.Addr == "" && cfg.Username == "" && cfg.Password == "" && cfg.TLS == nil,
			"Client is set, so Addr, Username, Password and TLS must not be")
	} else if options, err := cfg.options(); err != nil {
		check.Add("", err)
	} else {
		client = redis.NewClient(options)
		resource.Close = func(context.Context) error { return client.Close() }
	}
	resource.Open = func(ctx context.Context) error {
		if err := ping(ctx, client); err != nil || !cfg.Durable {
			return err
		}
		return checkDurability(ctx, client)
	}
	resources.Add(root, resource)
	return client
}

func (c Config) options() (*redis.Options, error) {
	options, err := parse(c.Addr)
	if err != nil {
		return nil, err
	}
	if c.Username != "" {
		options.Username = c.Username
	}
	if c.Password != "" {
		options.Password = c.Password
	}
	if c.TLS != nil {
		options.TLSConfig = c.TLS
	}
	if options.PoolSize == 0 {
		options.PoolSize = c.Blocking + 10*runtime.GOMAXPROCS(0)
	}
	options.MaxRetries, options.DialerRetries = -1, 1 // callers have their own back-off
	options.ContextTimeoutEnabled = true
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return options, nil
}

// parse never quotes the address, nor passes on an error that might: it may hold a password.
func parse(addr string) (*redis.Options, error) {
	if addr == "" {
		return nil, errors.New("neither Addr nor Client is set")
	}
	if !strings.Contains(addr, "://") {
		if _, _, err := net.SplitHostPort(addr); err != nil || strings.ContainsAny(addr, "@,/") {
			return nil, errors.New("the Addr is neither host:port nor a URL such as redis://user:password@host:6379/0")
		}
		return &redis.Options{Addr: addr}, nil
	}
	// A password with a bare / ? or # is taken for a port and a path, a query or a fragment.
	u, err := url.Parse(addr)
	if err != nil || u.Scheme != "unix" && strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, errors.New("the Addr is not a valid URL: check its port, and percent-encode its password")
	}
	options, err := redis.ParseURL(addr)
	if err != nil {
		return nil, fmt.Errorf("the Addr is not a Redis URL: %w", err)
	}
	return options, nil
}

// ping returns when ctx ends, although go-redis does not notice a cancellation.
func ping(ctx context.Context, client redis.UniversalClient) error {
	answer := make(chan error, 1)
	go func() { answer <- client.Ping(ctx).Err() }()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case err := <-answer:
		switch {
		case err == nil:
			return nil
		case redis.IsAuthError(err):
			return fmt.Errorf("the user name or password is missing or wrong: %w", err)
		}
		return fmt.Errorf("no answer from Redis: check the address, and whether it needs TLS: %w", err)
	}
}
