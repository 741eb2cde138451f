package loadtest

import (
	"fmt"
	"io"
	"net/http"
	"time"
)

func newClient() *http.Client {
	return &http.Client{Timeout: time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
}

func accountURL(ledger string, account int) string {
	return fmt.Sprintf("%s/accounts/load-%d", ledger, account)
}

func do(client *http.Client, r *http.Request) (status int, body []byte, err error) {
	response, err := client.Do(r)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close() //nolint:errcheck // only read
	body, err = io.ReadAll(response.Body)
	return response.StatusCode, body, err
}
