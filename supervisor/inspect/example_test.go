package inspect_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"

	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/inspect"
)

func Example() {
	root := supervisor.New(supervisor.Config{})
	page := inspect.New(root, inspect.Config{Token: os.Getenv(inspect.TokenVariable)})
	admin := inspect.Listen(root, "127.0.0.1:0", page)
	if err := root.Start(context.Background()); err != nil {
		log.Fatal(err)
	}

	response, err := http.Get(fmt.Sprintf("http://%s/api/status", admin.Addr()))
	if err != nil {
		log.Fatal(err)
	}
	var status struct{ Phase string }
	fmt.Println(json.NewDecoder(response.Body).Decode(&status), response.Body.Close(), status.Phase)

	report, err := root.Stop(context.Background())
	fmt.Println(report.Outcome, err)
	// Output:
	// <nil> <nil> running
	// clean <nil>
}
