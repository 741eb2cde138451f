// moves.go takes commands over HTTP.

package main

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/intake/httpintake"
)

func serveMoves(routes *http.ServeMux, items *Items) {
	routes.HandleFunc("POST /items/{id}", func(w http.ResponseWriter, r *http.Request) {
		var move Move
		if err := json.NewDecoder(r.Body).Decode(&move); err != nil || move.By == 0 {
			http.Error(w, `send a body such as {"by": 5}`, http.StatusBadRequest)
			return
		}
		once := aggregate.RequestID(r.Header.Get("Idempotency-Key"))
		result, err := items.Ask(r.Context(), r.PathValue("id"), move, once)
		if err != nil {
			httpintake.Error(w, r, err)
			return
		}
		fmt.Fprintln(w, result.State.OnHand, "on hand")
	})
}
