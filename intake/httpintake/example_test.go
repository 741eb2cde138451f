package httpintake_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"

	"github.com/lull-go/lull/intake/httpintake"
	"github.com/lull-go/lull/supervisor"
)

func Example() {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /hello", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello") })

	root := supervisor.New(supervisor.Config{})
	api := httpintake.New(root, &http.Server{Addr: "127.0.0.1:0", Handler: mux}, httpintake.MaxBodyBytes(64<<10))

	ctx := context.Background()
	if err := root.Start(ctx); err != nil {
		log.Fatal(err)
	}
	for _, path := range []string{"/readyz", "/hello"} {
		response, err := http.Get("http://" + api.Addr().String() + path)
		if err != nil {
			log.Fatal(err)
		}
		_, _ = io.Copy(os.Stdout, response.Body)
		_ = response.Body.Close()
	}
	report, err := root.Stop(ctx)
	fmt.Println(report.Outcome, err)
	// Output:
	// running
	// hello
	// clean <nil>
}
