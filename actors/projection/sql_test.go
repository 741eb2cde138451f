package projection_test

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/actors/internal/rig"
	"github.com/lull-go/lull/actors/projection"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/sqlstore"
	"github.com/lull-go/lull/supervisor"
)

// table is a process with a projection that inserts a row for each event.
type table struct {
	*sqlstore.Store
	*projection.Projection
	root     *supervisor.Root
	accounts *rig.Accounts
	// loseAnswer has the next transaction commit, and report that it may not have.
	loseAnswer atomic.Bool
}

func (p *table) Transact(ctx context.Context, name, owner string, at eventstore.Position, fn func(*sql.Tx) error) error {
	err := p.Store.Transact(ctx, name, owner, at, fn)
	if err == nil && p.loseAnswer.Swap(false) {
		return errors.New("the connection broke")
	}
	return err
}

func openTable(t *testing.T, file string, afterInsert func(event) error) *table {
	t.Helper()
	p := &table{root: rig.NewRoot(t)}
	p.Store = sqlstore.OpenSQLite(p.root, file)
	p.accounts = rig.NewAccounts(p.root, "account", p.Store)
	p.Projection = projection.NewSQL(p.root, "list", p,
		func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, `DROP TABLE IF EXISTS list; CREATE TABLE list (amount INTEGER)`)
			return err
		},
		projection.On(p.accounts, func(ctx context.Context, tx *sql.Tx, e event) error {
			if _, err := tx.ExecContext(ctx, `INSERT INTO list VALUES ($1)`, e.Event); err != nil {
				return err
			}
			return afterInsert(e)
		}))
	require.NoError(t, p.root.Start(t.Context()))
	return p
}

func (p *table) add(t *testing.T, commands ...amounts) {
	t.Helper()
	for _, command := range commands {
		_, err := p.accounts.Ask(t.Context(), "x", command)
		require.NoError(t, err)
	}
}

func (p *table) rows(t *testing.T) (list string) {
	t.Helper()
	require.NoError(t, p.Wait(t.Context()))
	require.NoError(t, p.DB().QueryRowContext(t.Context(), `SELECT group_concat(amount ORDER BY rowid) FROM list`).Scan(&list))
	return list
}

func TestAFailureInATransactionRepeatsAndSkipsNoEvent(t *testing.T) {
	for name, fail := range rig.Failures() {
		if name == "malformed" {
			continue // its retry comes only after the longest delay, and this clock is real
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var failures atomic.Int64
			p := openTable(t, filepath.Join(t.TempDir(), "db"), func(e event) error {
				if e.Event == 3 && failures.Add(1) <= 2 {
					return fail()
				}
				return nil
			})
			p.add(t, amounts{1}, amounts{2, 3, 4}, amounts{5})
			require.Equal(t, "1,2,3,4,5", p.rows(t))

			failures.Store(0) // now they come in one batch
			require.NoError(t, p.Rebuild(t.Context()))
			require.Equal(t, "1,2,3,4,5", p.rows(t))
			require.EqualValues(t, 3, failures.Load())
		})
	}
}

func TestACommitWithAnUnknownOutcomeTakesEffectOnce(t *testing.T) {
	t.Parallel()
	p := openTable(t, filepath.Join(t.TempDir(), "db"), fine)
	p.loseAnswer.Store(true)
	p.add(t, amounts{1, 2}, amounts{3})
	require.Equal(t, "1,2,3", p.rows(t))
	p.add(t, amounts{4})
	require.Equal(t, "1,2,3,4", p.rows(t))
	require.False(t, p.loseAnswer.Load())
}

func TestAForceAmidATransactionLeavesTheNextRunnerExact(t *testing.T) {
	t.Parallel()
	file, reached, forced := filepath.Join(t.TempDir(), "db"), make(chan struct{}), make(chan struct{})
	first := openTable(t, file, func(e event) error {
		if e.Event == 3 {
			close(reached)
			<-forced
		}
		return nil
	})
	first.add(t, amounts{1}, amounts{2, 3})
	<-reached
	_, _ = first.root.Force()
	close(forced)
	require.Equal(t, "1,2,3", openTable(t, file, fine).rows(t))
}
