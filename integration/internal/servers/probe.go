//go:build integration

package servers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
)

// converse runs talk on a new connection to addr.
func converse(ctx context.Context, addr string, talk func(net.Conn) error) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	deadline, _ := ctx.Deadline()
	return errors.Join(conn.SetDeadline(deadline), talk(conn), conn.Close())
}

// get succeeds if url answers 200. It leaves no connection open for a leak check to find.
func get(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s", url, response.Status)
	}
	return errors.Join(err, response.Body.Close())
}
