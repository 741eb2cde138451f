package aggregate_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors/aggregate"
	"github.com/lull-go/lull/resources/eventstore"
)

func snapshotting() behavior {
	b := bank()
	b.SnapshotEvery = 4
	return b
}

// fill stores ten commands, and returns the snapshot that they leave.
func fill[S any](t *testing.T, db *database, b aggregate.Behavior[S, move, moved], by int) eventstore.Snapshot {
	k := start(t, db, b)
	for range 10 {
		ask(t, k, move{By: by})
	}
	synctest.Wait()
	snapshot, err := db.LoadSnapshot(ctx, stream)
	require.NoError(t, err)
	return snapshot
}

// reload returns the state after a restart, and how many records that read.
func reload[S any](t *testing.T, db *database, b aggregate.Behavior[S, move, moved]) (S, int) {
	db.loaded.Store(0)
	state := read(t, start(t, db, b))
	return state, int(db.loaded.Load())
}

func TestALoadReadsASnapshotAndTheRecordsAfterIt(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		require.EqualValues(t, 8, fill(t, db, snapshotting(), 1).Seq)
		state, records := reload(t, db, snapshotting())
		require.Equal(t, account{10, map[string]int{"": 10}}, state)
		require.Equal(t, 3, records, "the snapshot's last, and two more")
	})
}

func TestASnapshotThatCannotBeTrustedIsIgnored(t *testing.T) {
	for name, change := range map[string][2]string{
		"corrupt": {`{"format"`, "\x00"}, "newer": {`"format":1`, `"format":2`}, "unreadable state": {`"state":"`, `"state":"AAAA`},
		"another balance": {"Ijo4", "Ijo5"}, "another version": {`"version":8`, `"version":7`},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, db *database) {
				snapshot := fill(t, db, snapshotting(), 1)
				require.Contains(t, string(snapshot.Body), change[0])
				snapshot.Body = bytes.Replace(snapshot.Body, []byte(change[0]), []byte(change[1]), 1)
				if !strings.HasPrefix(name, "another") { // these need no checksum to give them away
					snapshot.Body = bytes.Replace(snapshot.Body, []byte("crc32"), []byte("other"), 1)
				}
				require.NoError(t, db.SaveSnapshots(ctx, []eventstore.Snapshot{snapshot}))
				state, records := reload(t, db, snapshotting())
				require.Equal(t, 10, state.Balance)
				require.GreaterOrEqual(t, records, 10)
			})
		})
	}
}

func withState[S any](evolve func(S, moved) S) aggregate.Behavior[S, move, moved] {
	return aggregate.Behavior[S, move, moved]{
		Decide: func(_ aggregate.Meta, _ S, m move) ([]moved, error) { return []moved{moved(m)}, nil },
		Evolve: evolve, Events: []moved{{}}, SnapshotEvery: 4,
	}
}

func TestASnapshotOfAnotherSchemaIsIgnored(t *testing.T) {
	type grown struct{ Balance, Moves int }
	bubble(t, func(t *testing.T, db *database) {
		fill(t, db, snapshotting(), 1)
		state, _ := reload(t, db, withState(func(g grown, e moved) grown { return grown{g.Balance + e.By, g.Moves + 1} }))
		require.Equal(t, grown{10, 10}, state)

		cents := withState(func(a account, e moved) account { return account{Balance: a.Balance + 100*e.By} })
		cents.SnapshotVersion = 1
		require.Equal(t, 1000, read(t, start(t, db, cents)).Balance)
	})
}

func TestAnotherBuildsSnapshotIsUsedOnlyUnderASnapshotVersion(t *testing.T) {
	path, err := os.Executable()
	require.NoError(t, err)
	program, err := os.ReadFile(path)
	require.NoError(t, err)
	build := fmt.Appendf(nil, "%08x-%d", crc32.ChecksumIEEE(program), len(program))
	for version, want := range []int{10, 3} {
		bubble(t, func(t *testing.T, db *database) {
			b := snapshotting()
			b.SnapshotVersion = version
			snapshot := fill(t, db, b, 1)
			snapshot.Body = bytes.Replace(snapshot.Body, build, []byte("another"), 1)
			snapshot.Body = bytes.Replace(snapshot.Body, []byte("crc32"), []byte("other"), 1) // or the edit shows as damage
			require.NoError(t, db.SaveSnapshots(ctx, []eventstore.Snapshot{snapshot}))
			_, records := reload(t, db, b)
			require.Equal(t, want, records)
		})
	}
}

func TestASnapshotFromBeforeAStoreWasRestoredIsIgnored(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		send := func(k *accounts, first int) {
			for i, request := range []string{"1", "2", "3", "4"} {
				require.EqualValues(t, i+1, ask(t, k, move{By: first}, id(request)).Version)
			}
			synctest.Wait()
		}
		send(start(t, db, snapshotting()), 100)
		snapshot, err := db.LoadSnapshot(ctx, stream)
		require.NoError(t, err)
		require.EqualValues(t, 4, snapshot.Seq)

		restored := new(database)
		require.NoError(t, restored.SaveSnapshots(ctx, []eventstore.Snapshot{snapshot}))
		send(start(t, restored, bank()), 1)
		require.Equal(t, 4, read(t, start(t, restored, bank())).Balance, "even once the stream is as long again, with the same ids")
	})
}

func TestAStateThatJSONCannotCarryLoadsFromItsEvents(t *testing.T) {
	type private struct{ balance int }
	type boxed struct{ Balance any }
	type shared struct{ Total, Open *int }
	bubble(t, func(t *testing.T, _ *database) {
		require.Equal(t, private{10}, unsaved(t, func(p private, e moved) private { return private{p.balance + e.By} }))
		require.Equal(t, boxed{10}, unsaved(t, func(b boxed, e moved) boxed {
			balance, _ := b.Balance.(int)
			return boxed{balance + e.By}
		}))
		require.Equal(t, 10, *unsaved(t, func(s shared, e moved) shared {
			if s.Total == nil {
				s.Total = new(int)
				s.Open = s.Total
			}
			*s.Open += e.By
			return s
		}).Total)
	})
}

func unsaved[S any](t *testing.T, evolve func(S, moved) S) S {
	db := new(database)
	require.Zero(t, fill(t, db, withState(evolve), 1).Seq)
	return read(t, start(t, db, withState(evolve)))
}

// stuckCache never finishes a save until it is released, and fails every load.
type stuckCache chan struct{}

func (c stuckCache) SaveSnapshots(context.Context, []eventstore.Snapshot) error { <-c; return nil }

func (stuckCache) LoadSnapshot(context.Context, eventstore.Stream) (eventstore.Snapshot, error) {
	return eventstore.Snapshot{}, errors.New("no such bucket")
}

func TestABrokenSnapshotCacheHoldsUpNoCommand(t *testing.T) {
	bubble(t, func(t *testing.T, db *database) {
		root, b, cache := newRoot(), snapshotting(), make(stuckCache)
		b.Snapshots = eventstore.NewSnapshots(root, "cache", cache, eventstore.Limits{})
		k := aggregate.New(root, stream.Kind, db.Open(root), b)
		require.NoError(t, root.Start(ctx))
		for i := range 20 {
			require.Equal(t, i+1, ask(t, k, move{By: 1}).State.Balance)
		}
		cache <- struct{}{} // a save was waiting
		close(cache)
		require.NoError(t, errOf(root.Stop(ctx)))
	})
}
