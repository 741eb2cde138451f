package main

import (
	"bytes"
	"context"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"net/http"
)

// gateway is the outside payment service. The README describes its API. The saga retries every
// error, with the same id, so the gateway acts on a request once.
type gateway struct{ url, token string }

type transfer struct {
	Order  string `json:"order"`
	Amount int64  `json:"amount,omitzero"`
}

func (g gateway) charge(ctx context.Context, id, order string, amount int64) (Stage, error) {
	status, err := g.post(ctx, "/charges", id, transfer{order, amount})
	switch {
	case err != nil:
		return "", err
	case status == http.StatusOK:
		return Paid, nil
	case status == http.StatusAccepted:
		return Pending, nil
	case status == http.StatusPaymentRequired:
		return Declined, nil
	}
	return "", fmt.Errorf("the gateway answered a charge with status %d", status)
}

func (g gateway) refund(ctx context.Context, id, order string) error {
	status, err := g.post(ctx, "/refunds", id, transfer{Order: order})
	if err == nil && status != http.StatusOK {
		return fmt.Errorf("the gateway answered a refund with status %d", status)
	}
	return err
}

// client follows no redirect: the 200 of a sign-in page must not pass for a payment.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func (g gateway) post(ctx context.Context, path, id string, t transfer) (status int, _ error) {
	body, _ := json.Marshal(t) // text and a number
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, g.url+path, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + g.token}, "Idempotency-Key": {id}}
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

// sent reports whether a request comes from the gateway.
func (g gateway) sent(r *http.Request) bool {
	return subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+g.token)) == 1
}
