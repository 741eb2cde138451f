// Package inspecttest is a small service with poisoned keys, for the tests of the tools that inspect one.
package inspecttest

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/intake/membus"
	"github.com/lull-go/lull/resources/deadletter"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

// Token is a valid token.
const Token = "0123456789-abcdef"

// Service has a kind named "order", fed by a bus. A message that begins with "poison" parks its
// key, until it has been cured.
type Service struct {
	Root    *supervisor.Root
	Letters *deadletter.File
	Orders  *actors.Kind[string, struct{}]
	// Failure is the error of a poisoned message. Set it before Start.
	Failure error

	t       *testing.T
	bus     *membus.Bus
	mu      sync.Mutex
	cured   []string
	handled []string
}

// New wires the service, and starts nothing.
func New(t *testing.T) *Service {
	s := &Service{t: t, Failure: errors.New("out of stock")}
	s.Root = supervisor.New(supervisor.Config{Logger: slog.New(slog.DiscardHandler), QuietPeriod: supervisor.NoQuietPeriod})
	s.Letters = deadletter.OpenFile(s.Root, filepath.Join(t.TempDir(), "letters.jsonl"))
	parkAll := policy.Policy{Backoff: policy.Backoff{Min: time.Hour, Max: time.Hour}}.Always(policy.Park)
	s.Orders = actors.New(s.Root, "order", func(string) *Service { return s }, actors.Config{Policy: parkAll, DeadLetters: s.Letters})
	decode := func(r *intake.Record) (string, error) { return string(r.Value), nil }
	s.bus = membus.New(s.Root, "orders", intake.To(s.Orders, decode), membus.Config{})
	return s
}

// Start starts the service, and forces it when the test ends.
func (s *Service) Start() {
	require.NoError(s.t, s.Root.Start(context.Background()))
	s.t.Cleanup(func() { _, _ = s.Root.Force() })
}

// Receive is the handler.
func (s *Service) Receive(ctx context.Context, message string) (struct{}, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if strings.HasPrefix(message, "poison") && !slices.Contains(s.cured, message) {
		return struct{}{}, s.Failure
	}
	origin, _ := actors.OriginOf(ctx)
	s.handled = append(s.handled, origin.ID)
	return struct{}{}, nil
}

// Publish sends a message whose id is "id of " and its text.
func (s *Service) Publish(key, message string) {
	require.NoError(s.t, s.bus.Publish(context.Background(), producer.Message{Key: key, Value: []byte(message), ID: "id of " + message}))
}

// Poison publishes a message that fails, and returns once its key is parked.
func (s *Service) Poison(key, message string) {
	s.Publish(key, message)
	s.Await(func() bool {
		return slices.ContainsFunc(s.Orders.Stuck(1000), func(stuck actors.Stuck) bool { return stuck.Key == key })
	})
}

// Bury makes a dead letter.
func (s *Service) Bury(key, message string) {
	s.Await(func() bool { return s.Orders.Stats().Running == 0 })
	s.Poison(key, message)
	require.NoError(s.t, s.Orders.DeadLetter(context.Background(), key))
}

// Await waits for a state of the runtime's, which gives no signal of it.
func (s *Service) Await(reached func() bool) {
	s.t.Helper()
	require.Eventually(s.t, reached, time.Minute, time.Millisecond)
}

// Cure lets a message succeed.
func (s *Service) Cure(message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cured = append(s.cured, message)
}

// Handled returns the ids of the messages that have succeeded.
func (s *Service) Handled() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.handled)
}
