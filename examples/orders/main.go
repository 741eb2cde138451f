// Command orders is a whole event-sourced service: commands from HTTP and Kafka, a read model, a
// payment saga and events relayed to Kafka. Any number of processes can share its database.
//
// This file is the wiring. Read order.go and payment.go for the domain.
package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/projection"
	"github.com/lull-go/lull/actors/relay"
	"github.com/lull-go/lull/actors/saga"
	"github.com/lull-go/lull/examples/internal/admin"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/httpintake"
	"github.com/lull-go/lull/intake/kafkaintake"
	"github.com/lull-go/lull/internal/version"
	"github.com/lull-go/lull/resources/eventstore/sqlstore"
	"github.com/lull-go/lull/resources/producer/kafkaproducer"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

type config struct {
	Listen        string        `default:"127.0.0.1:8080" help:"Address to serve on."`
	Admin         string        `placeholder:"ADDR" help:"Address for the live page and /metrics, such as 127.0.0.1:9090."`
	Database      string        `default:"orders.db" env:"DATABASE_URL" help:"A postgres:// URL, or the path of a SQLite file."`
	Gateway       url.URL       `required:"" placeholder:"URL" help:"The payment gateway."`
	GatewayToken  string        `required:"" env:"GATEWAY_TOKEN" help:"The secret shared with the gateway."`
	Expiry        time.Duration `default:"15m" help:"How long a new order has to be paid."`
	Kafka         []string      `placeholder:"BROKER" help:"Kafka's brokers. Without them there is only HTTP."`
	CommandsTopic string        `default:"order-commands" help:"The topic to take commands from."`
	EventsTopic   string        `default:"order-events" help:"The topic to publish events to."`
	Version       version.Flag  `help:"Print the version."`
}

func (c *config) Validate() error {
	if c.Gateway.Host == "" || c.GatewayToken == "" || c.Expiry <= 0 {
		return errors.New("--gateway must be a URL, --gateway-token not empty and --expiry above 0")
	}
	return nil
}

type service struct {
	store    *sqlstore.Store
	bank     gateway
	orders   *Orders
	payments *Payments
	listing  *projection.Projection
	api      *httpintake.Intake
}

func assemble(root *supervisor.Root, cfg config) *service {
	s := &service{bank: gateway{strings.TrimSuffix(cfg.Gateway.String(), "/"), cfg.GatewayToken}}
	if strings.Contains(cfg.Database, "://") {
		s.store = sqlstore.OpenPostgres(root, cfg.Database)
	} else {
		s.store = sqlstore.OpenSQLite(root, cfg.Database)
	}
	behavior := orderBehavior(cfg.Expiry)
	behavior.Actors.DeadLetters = s.store.DeadLetters()
	s.orders = aggregate.New(root, "order", s.store, behavior)
	s.payments = saga.New(root, "payment", s.store, paymentBehavior(s.orders, s.bank))
	s.listing = projection.NewSQL(root, "listing", s.store, resetListing, projection.On(s.orders, updateListing))
	if len(cfg.Kafka) > 0 {
		events := kafkaproducer.New(root, kafkaproducer.Config{Brokers: cfg.Kafka, Topic: cfg.EventsTopic})
		relay.New(root, "events", s.store, events, s.orders.Name())
		kafkaintake.New(root, kafkaintake.Config{Brokers: cfg.Kafka, Topics: []string{cfg.CommandsTopic}, Group: "orders"},
			intake.To(s.orders, decodeCommand))
	}
	s.api = httpintake.New(root, &http.Server{Addr: cfg.Listen, Handler: s.routes()})
	return s
}

func main() {
	var cfg config
	command := kong.Parse(&cfg, kong.Description("An order service, built on lull."))
	ctx, stop := shutdown.OnSignal(context.Background())
	defer stop()
	var s *service
	root, _, err := admin.NewRoot(cfg.Admin, supervisor.Config{Observer: func(e supervisor.Event) {
		if e.Type == supervisor.PhaseChanged && e.Phase == shutdown.Running {
			fmt.Printf("orders: listening on http://%s\n", s.api.Addr())
		}
	}})
	command.FatalIfErrorf(err)
	s = assemble(root, cfg)
	report, err := root.Run(ctx)
	fmt.Println(report)
	command.FatalIfErrorf(err)
}
