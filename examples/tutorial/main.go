// This service counts the stock in a warehouse.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/intake/httpintake"
	"github.com/lull-go/lull/resources/eventstore/sqlstore"
	"github.com/lull-go/lull/shutdown"
	"github.com/lull-go/lull/supervisor"
)

func main() {
	root := supervisor.New(supervisor.Config{})
	store := sqlstore.OpenSQLite(root, "stock.db")
	items := aggregate.New(root, "item", store, behavior)
	routes := http.NewServeMux()
	serveMoves(routes, items)
	serveSales(routes, root, store, items)
	joinKafka(root, store, items)
	httpintake.New(root, &http.Server{Addr: "127.0.0.1:8080", Handler: routes})

	ctx, stop := shutdown.OnSignal(context.Background())
	report, err := root.Run(ctx)
	stop()
	fmt.Println(report)
	if err != nil {
		log.Fatal(err)
	}
}
