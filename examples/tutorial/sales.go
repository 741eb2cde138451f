// sales.go keeps a read model, and serves it.

package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/actors/projection"
	"github.com/lull-go/lull/intake/httpintake"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor"
)

// Sales is a read model of all items together.
type Sales struct{ Count, Units int64 }

func countSale(_ context.Context, sales *Sales, e aggregate.Recorded[Moved]) error {
	if e.Event.By < 0 {
		sales.Count++
		sales.Units -= int64(e.Event.By)
	}
	return nil
}

func serveSales(routes *http.ServeMux, root *supervisor.Root, store eventstore.LogStore, items *Items) {
	view := projection.NewMemory(root, "sales", store, projection.On(items, countSale))
	routes.HandleFunc("GET /sales", func(w http.ResponseWriter, r *http.Request) {
		var sales Sales
		if err := view.Read(r.Context(), func(s Sales) { sales = s }); err != nil {
			httpintake.Error(w, r, err)
			return
		}
		fmt.Fprintf(w, "sales: %d, units: %d\n", sales.Count, sales.Units)
	})
}
