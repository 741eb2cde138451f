package lullfx_test

import (
	"context"
	"fmt"
	"log"

	"go.uber.org/fx"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/lullfx"
)

type greeter string

func (g greeter) Receive(_ context.Context, greeting string) (string, error) {
	return greeting + ", " + string(g), nil
}

func newGreeters(root *supervisor.Root) *actors.Kind[string, string] {
	return actors.New(root, "greeter", func(key string) greeter { return greeter(key) }, actors.Config{})
}

func Example() {
	var greeters *actors.Kind[string, string]
	app := fx.New(
		lullfx.Module(supervisor.Config{}),
		fx.Provide(newGreeters),
		fx.Populate(&greeters),
		fx.NopLogger,
	)

	ctx := context.Background() // a service calls app.Run in place of the rest
	if err := app.Start(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(greeters.Ask(ctx, "world", "hello"))
	fmt.Println(app.Stop(ctx))
	// Output:
	// hello, world <nil>
	// <nil>
}
