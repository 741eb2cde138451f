package main

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/supervisor/policy"
)

func TestARecordIsACommandOrMalformedOrLeftForANewerRelease(t *testing.T) {
	const command, malformed, unknown = "command", "malformed", "unknown"
	for value, want := range map[string]string{
		`{"type": "deposit", "amount": 5}`:   command,
		`{"type": "withdraw", "amount": 5}`:  command,
		`{"type": "deposit", "amount": 0}`:   malformed,
		`{"type": "deposit", "amount": "5"}`: malformed,
		`{"type": "freeze"`:                  malformed,
		`{"amount": 5}`:                      malformed,
		`null`:                               malformed,
		``:                                   malformed,
		`{"type": "freeze"}`:                 unknown,
		`{"amount": "all", "type": "sweep"}`: unknown,
		`{"type": "refund", "amount": 5}`:    unknown, // it would make money out of nothing
	} {
		got := command
		if _, err := decodeCommand(&intake.Record{Value: []byte(value)}); errors.Is(err, policy.ErrUnknownType) {
			got = unknown
		} else if err != nil {
			got = malformed
		}
		assert.Equal(t, want, got, value)
	}
}
