package loadtest_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/lull-go/lull/examples/ledger/loadtest"
)

// A ledger that acknowledges every command and keeps none is found out.
func Example() {
	forgetful := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"balance": 0, "version": 0}`)
	}))
	defer forgetful.Close()

	ctx, load := context.Background(), loadtest.New(20, 2)
	fmt.Println(load.Send(ctx, forgetful.URL, func(int) {}), load.Tally().Accepted)
	fmt.Println(errors.Is(load.Check(ctx, forgetful.URL), loadtest.ErrMismatch))
	// Output:
	// <nil> 20
	// true
}
