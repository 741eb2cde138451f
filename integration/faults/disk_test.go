//go:build integration

package faults_test

import (
	"bytes"
	"fmt"
	"math"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/resources/deadletter"
	"github.com/lull-go/lull/supervisor"
)

const (
	namesAFullDisk = `sqlite \S+events\.db: .*disk (is|may be) full`
	pageBytes      = 2048
)

func (s service) limitDisk(bytes int) { must[int](s, http.MethodPost, fmt.Sprint("/disk/", bytes)) }

// fillDisk leaves room for a few commands and a part of one more. It sends them, from command n,
// and returns the first that is refused.
func (s service) fillDisk(n int) int {
	log, err := os.Stat(s.path(databaseFile + "-wal"))
	require.NoError(s.t, err)
	s.limitDisk(int(log.Size()) + 50_001)
	for limit := n + 100; n < limit; n++ {
		if err := s.ask(n); err != nil {
			require.Regexp(s.t, namesAFullDisk, err)
			return n
		}
	}
	s.t.Fatal("the disk never filled")
	return n
}

func TestAFullDiskRefusesCommandsHoldsRecordsAndRecoversByItself(t *testing.T) {
	r := newRig(t).withBroker()
	s := r.start()
	refused := s.fillDisk(0)
	assert.Equal(t, refused, s.total(), "reads go on")
	s.limitDisk(0)
	r.publish(refused, refused+100, plain)
	s.Await(namesAFullDisk)
	held, unread := r.backlog()
	assert.Equal(t, 100, held+unread)

	s.limitDisk(math.MaxInt)
	r.awaitDrained()
	s.askAll(refused+100, refused+110)
	s.stop()
	assert.Equal(t, histories(refused+110), r.stored())
	assert.Empty(t, r.letters())
}

func TestAServiceOnAFullDiskStopsCleanlyAndStartsOnlyOnceThereIsRoom(t *testing.T) {
	r := newRig(t).withBroker()
	s := r.start()
	refused := s.fillDisk(0)
	s.limitDisk(0)
	r.publish(refused, refused+20, plain)
	s.Await(namesAFullDisk)
	s.stop()

	r.DiskFull = true
	assert.Regexp(t, namesAFullDisk, r.refusal())
	r.DiskFull = false
	s = r.start()
	r.awaitDrained()
	s.stop()
	assert.Equal(t, histories(refused+20), r.stored())
}

// letters returns the distinct payloads in the dead-letter file. A letter whose write failed part
// of the way through a batch may be there twice.
func (r *rig) letters() (payloads []string) {
	letters, err := deadletter.OpenFile(supervisor.New(supervisor.Config{}), r.path(lettersFile)).List(r.t.Context(), "", math.MaxInt)
	require.NoError(r.t, err)
	for _, l := range letters {
		payloads = append(payloads, string(l.Payload))
	}
	slices.Sort(payloads)
	return slices.Compact(payloads)
}

func malformed(n int) string { return fmt.Sprintf("bad %03d", n) }

func TestARecordWhoseDeadLetterIsTornByAFullDiskStaysWithItsBroker(t *testing.T) {
	r := newRig(t).withBroker()
	require.NoError(t, os.WriteFile(r.path(lettersFile), []byte(`{"v":1,"removed":0,"time":"torn by a crash`), 0o600))
	s := r.start()
	s.limitDisk(1000)
	r.publish(0, 40, malformed)
	s.Await(`a dead letter was not stored.*letters\.jsonl: file too large`)
	held, unread := r.backlog()
	assert.GreaterOrEqual(t, held+unread+len(r.letters()), 40)
	assert.Greater(t, held+unread, 30)

	s.limitDisk(math.MaxInt)
	r.awaitDrained()
	s.stop()
	letters := r.letters()
	require.Len(t, letters, 40)
	for n, payload := range letters {
		assert.Equal(t, malformed(n), payload)
	}
}

func TestWhatIsReadOnlyIsNamedAndLeftAsItWas(t *testing.T) {
	for file, cause := range map[string]string{
		".":          `events\.db.*must be a writable file in a writable folder`,
		databaseFile: `events\.db.*must be a writable file in a writable folder`,
		lettersFile:  `letters\.jsonl: permission denied`,
	} {
		t.Run(file, func(t *testing.T) {
			r := newRig(t)
			data, err := os.MkdirTemp("/tmp", "lull-") //nolint:usetesting // another user must be able to reach it
			require.NoError(t, err)
			t.Cleanup(func() { assert.NoError(t, os.RemoveAll(data)) })
			require.NoError(t, os.Chmod(data, 0o777))
			r.Data, r.Unprivileged = data, true
			s := r.start()
			s.askAll(0, 5)
			s.stop()

			require.NoError(t, os.Chmod(r.path(file), 0o555))
			assert.Regexp(t, cause, r.refusal())
			require.NoError(t, os.Chmod(r.path(file), 0o777))
			s = r.start()
			s.askAll(5, 10)
			s.stop()
			assert.Equal(t, histories(10), r.stored())
		})
	}
}

func TestDamageInsideTheDatabaseIsNamedNeverMisreadAndHoldsBackOnlyItsKeys(t *testing.T) {
	const victim, commands = 20, 48 // too few for a snapshot
	for cause, damage := range map[string]func(file []byte, at int){
		"malformed":  func(file []byte, at int) { clear(file[at/pageBytes*pageBytes:][:pageBytes]) },
		"is damaged": func(file []byte, at int) { copy(file[at:], plain(victim+1)) },
	} {
		t.Run(cause, func(t *testing.T) {
			r := newRig(t).withBroker()
			s := r.start()
			s.askAll(0, commands)
			s.stop()
			file, err := os.ReadFile(r.path(databaseFile))
			require.NoError(t, err)
			damage(file, bytes.LastIndex(file, []byte(plain(victim))))
			require.NoError(t, os.WriteFile(r.path(databaseFile), file, 0o600))

			s = r.start()
			_, err = call[int](s, http.MethodGet, "/keys/"+keyOf(victim))
			assert.ErrorContains(t, err, cause)
			r.publish(victim, victim+1, plain)
			s.Await(`a message failed.* key=` + keyOf(victim) + ` .*` + cause)
			s.askAll(16*perKey, 16*perKey+5)
			s.stop()
			held, _ := r.backlog()
			assert.Equal(t, 1, held)
			assert.Empty(t, r.letters())
		})
	}
}

func TestAWriteAheadLogThatEndsInATornWriteLosesNothingAcknowledged(t *testing.T) {
	r := newRig(t)
	s := r.start()
	s.askAll(0, 20)
	s.Signal(os.Kill)
	require.Equal(t, -1, s.Wait())
	log, err := os.ReadFile(r.path(databaseFile + "-wal"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(r.path(databaseFile+"-wal"), append(log, strings.Repeat("x", 3*pageBytes/2)...), 0o600))

	s = r.start()
	s.askAll(10, 30)
	s.stop()
	assert.Equal(t, histories(30), r.stored())
}
