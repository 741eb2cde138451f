package intaketest

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/resources/producer"
	"github.com/lull-go/lull/supervisor/policy"
)

var errBroken = errors.New("the handler is broken")

// failing returns a handler that meets key a's first record with what fail returns.
func failing(fail func() error) func(context.Context, note) error {
	return func(_ context.Context, n note) error {
		if n.is("a", 0) {
			return fail()
		}
		return nil
	}
}

func retryInPlace(r *trial) {
	var mended atomic.Bool
	s := r.start(release{handle: failing(func() error {
		if mended.Load() {
			return nil
		}
		return policy.Unavailable(errBroken)
	})})
	r.publish("a", "a", "b")
	r.awaitEnd("b", 0)
	r.awaitCount(began, 1+2*attempts)
	require.NotContains(r, r.history(began)["a"], 1, "a record overtook one that is being retried")
	mended.Store(true)
	r.awaitEnd("a", 1)
	r.finish(s)
}

func rejection(r *trial) {
	s := r.start(release{handle: failing(func() error { return actors.Reject(errBroken) })})
	r.publish("a", "b")
	r.awaitCount(ended, 2)
	r.finish(s)
	require.Equal(r, r.published, r.history(began))
	require.Empty(r, r.letters)
}

func malformed(r *trial) {
	const secret = "§hunter2"
	bad := producer.Message{Key: "a", Value: []byte(secret), Headers: []actors.Header{{Name: "tenant", Value: []byte("acme")}}}
	s := r.start(release{})
	require.NoError(r, r.send(r.next("a", ""), bad, r.next("a", "")))
	r.awaitEnd("a", 1)
	r.finish(s)

	require.Len(r, r.letters, 1)
	letter := r.letters[0]
	require.Equal(r, "a", letter.Key)
	require.Equal(r, bad.Value, letter.Payload)
	require.Equal(r, "acme", letter.Header("tenant"))
	require.Equal(r, 1, letter.Attempts)
	require.NotEmpty(r, letter.ID)
	require.NotEmpty(r, letter.Source)
	require.NotEmpty(r, letter.Intake, "a redrive needs it")
	require.Contains(r, letter.Error, policy.ErrMalformed.Error())
	require.NotRegexp(r, "§|hunter2", letter.Error+r.logged(), "the payload was quoted")
}

func attemptsRunOut(r *trial) {
	s := r.start(release{handle: failing(func() error { return errBroken })})
	r.publish("a", "a")
	r.awaitEnd("a", 1)
	s.stop()
	if r.Durable {
		s = r.start(release{})
		r.fence()
		s.stop()
	}
	require.Equal(r, r.published["a"][1:], r.history(ended)["a"])
	require.Len(r, r.letters, 1)
	require.Equal(r, attempts, r.letters[0].Attempts)
	require.Contains(r, r.letters[0].Error, errBroken.Error())
}

func sinkFails(r *trial) {
	s := r.start(release{handle: failing(func() error { return errBroken }), sinkErr: errors.New("the disk is full")})
	r.publish("a", "a", "b")
	r.awaitEnd("b", 0)
	r.await("a dead letter", func() bool { return len(r.letters) > 0 })
	r.finish(s)
}

func unknownType(r *trial) {
	var upgraded atomic.Bool
	refusals := 0
	s := r.start(release{decode: func(record *intake.Record) (note, error) {
		n, err := intake.JSON[note](record)
		if n.is("a", 0) && !upgraded.Load() {
			r.change(func() { refusals++ })
			return n, fmt.Errorf("%w: refund", policy.ErrUnknownType)
		}
		return n, err
	}})
	r.publish("a", "a", "b")
	r.awaitEnd("b", 0)
	r.await("a parked key to be tried again", func() bool { return refusals > attempts })
	require.Empty(r, r.history(began)["a"], "a record overtook one that is parked")
	if !r.Durable { // there is no next release to leave it to
		upgraded.Store(true)
		r.awaitEnd("a", 1)
	}
	r.finish(s)
	require.Empty(r, r.letters)
}
