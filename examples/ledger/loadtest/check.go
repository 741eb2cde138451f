package loadtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

// ErrMismatch reports accounts that do not hold what was acknowledged.
var ErrMismatch = errors.New("the ledger does not match what was acknowledged")

type statement struct {
	Balance int64 `json:"balance"`
	Version int64 `json:"version"`
}

// Check reads every account from the ledger at url. Its balance must be the sum of its accepted
// commands, and its version their number. So an unanswered command that took effect is a mismatch
// until Send has repeated it.
func (l *Load) Check(ctx context.Context, url string) error {
	client := newClient()
	defer client.CloseIdleConnections()
	var wrong []error
	for account, want := range l.expected {
		got, err := read(ctx, client, accountURL(url, account))
		if err != nil {
			return fmt.Errorf("read account %d: %w", account, err)
		}
		if got != want {
			wrong = append(wrong, fmt.Errorf("account %d has %+v and should have %+v", account, got, want))
		}
	}
	if len(wrong) > 0 {
		return fmt.Errorf("%w, in %d of %d accounts:\n%w", ErrMismatch, len(wrong), len(l.expected), errors.Join(wrong[:min(len(wrong), 10)]...))
	}
	return nil
}

func read(ctx context.Context, client *http.Client, url string) (s statement, err error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return s, err
	}
	status, body, err := do(client, r)
	if err != nil || status == http.StatusNotFound {
		return s, err
	}
	if status != http.StatusOK {
		return s, fmt.Errorf("answered with %d: %s", status, body)
	}
	err = json.Unmarshal(body, &s)
	return s, err
}
