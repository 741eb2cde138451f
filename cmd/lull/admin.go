package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/lull-go/lull/internal/inspectapi"
	"github.com/lull-go/lull/supervisor/inspect"
)

// admin is a client of a service's inspect handler, and the flag that finds it.
type admin struct {
	Admin string `default:"127.0.0.1:9090" env:"LULL_ADMIN" placeholder:"ADDR" help:"The service's admin address, or its page's URL (default: ${default})."`
}

type jsonFlag struct {
	JSON bool `help:"Print JSON."`
}

// A redirect would turn an action into a GET, or take the token elsewhere.
var adminClient = &http.Client{
	Timeout:       time.Minute,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func call[T any](ctx context.Context, a *admin, method, path string, query url.Values) (answer T, err error) {
	base := strings.TrimSuffix(a.Admin, "/")
	if !strings.Contains(base, "://") {
		base = "http://" + base
	}
	request, err := http.NewRequestWithContext(ctx, method, base+"/api/"+path+"?"+query.Encode(), nil)
	if err != nil {
		return answer, fmt.Errorf("--admin: %w", err)
	}
	if token := os.Getenv(inspect.TokenVariable); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := adminClient.Do(request)
	if err != nil {
		return answer, fmt.Errorf("no answer from the service, whose admin address --admin gives: %w", err)
	}
	defer response.Body.Close() //nolint:errcheck // only read
	if response.StatusCode == http.StatusOK && json.NewDecoder(response.Body).Decode(&answer) == nil {
		return answer, nil
	}
	var failure inspectapi.Failure
	if json.NewDecoder(response.Body).Decode(&failure) != nil || failure.Error == "" {
		return answer, fmt.Errorf("%s answered %d, and not as lull's inspect handler does: check --admin", request.URL.Host, response.StatusCode)
	}
	if response.StatusCode == http.StatusUnauthorized {
		return answer, fmt.Errorf("%s: set %s to the service's", failure.Error, inspect.TokenVariable)
	}
	return answer, &refusedError{response.StatusCode, failure.Error}
}

// refusedError is the handler's own word on a request.
type refusedError struct {
	status int
	text   string
}

func (e *refusedError) Error() string { return e.text }

func (a *admin) status(ctx context.Context, limit int) (inspectapi.Status, error) {
	return call[inspectapi.Status](ctx, a, http.MethodGet, "status", url.Values{"limit": {strconv.Itoa(limit)}})
}

func (a *admin) act(ctx context.Context, action string, query url.Values) error {
	_, err := call[struct{}](ctx, a, http.MethodPost, action, query)
	return err
}

func printJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// printTable lines up rows whose cells are separated by tabs, or prints empty if there are none.
func printTable(out io.Writer, header string, rows []string, empty string) error {
	if len(rows) == 0 {
		_, err := fmt.Fprintln(out, empty)
		return err
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "%s\n%s\n", header, strings.Join(rows, "\n"))
	return w.Flush()
}
