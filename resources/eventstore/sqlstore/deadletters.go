package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/policy"
)

// DeadLetters is an [actors.DeadLetterStore] in the store's database, so that every process sees
// the same letters. A letter can have up to 64 MiB.
type DeadLetters struct {
	driver *driver
	writer *resources.Writer[letterRow]
}

// letterRow is a letter as the values of letterColumns.
type letterRow struct {
	values [10]any
	bytes  int
}

const letterColumns = `time, attempts, kind, key, error, message_id, source, printed, headers, payload`

func newDeadLetters(root *supervisor.Root, d *driver) *DeadLetters {
	s := &DeadLetters{driver: d}
	s.writer = resources.NewWriter(root, d.name+" dead letters", resources.WriterConfig[letterRow]{
		Write: s.write, Size: func(r letterRow) int { return r.bytes }, MaxItems: 64, MaxBytes: 64 << 20,
	})
	return s
}

// Put returns once the letter is durable.
func (s *DeadLetters) Put(ctx context.Context, letter actors.DeadLetter) error {
	row, err := encodeLetter(letter)
	if err != nil {
		return fmt.Errorf("encode a dead letter: %w", err)
	}
	if err = s.writer.Write(ctx, row); errors.Is(err, resources.ErrTooLarge) {
		return err
	}
	return policy.Unavailable(err)
}

func (s *DeadLetters) write(ctx context.Context, rows []letterRow, _ []error) error {
	var args []any
	for _, row := range rows {
		args = append(args, row.values[:]...)
	}
	_, err := s.driver.writes.ExecContext(ctx,
		`INSERT INTO lull_dead_letters (`+letterColumns+`) VALUES `+placeholders(len(rows), len(rows[0].values)), args...)
	return err
}

// List returns up to limit letters, oldest first. It begins after the letter whose Ref is after,
// which may have been removed since, or with the oldest if after is empty.
func (s *DeadLetters) List(ctx context.Context, after string, limit int) ([]actors.DeadLetter, error) {
	id, err := parseRef(cmp.Or(after, "0"))
	if err != nil {
		return nil, err
	}
	letters, err := query(ctx, s.driver.reads, scanLetter,
		`SELECT id, `+letterColumns+` FROM lull_dead_letters WHERE id > $1 ORDER BY id LIMIT $2`, id, max(limit, 0))
	return letters, s.driver.unavailable(err)
}

// Get returns the letter with a Ref, or [actors.ErrNoLetter].
func (s *DeadLetters) Get(ctx context.Context, ref string) (actors.DeadLetter, error) {
	id, err := parseRef(ref)
	if err != nil {
		return actors.DeadLetter{}, err
	}
	letter, err := first(query(ctx, s.driver.reads, scanLetter, `SELECT id, `+letterColumns+` FROM lull_dead_letters WHERE id = $1`, id))
	if err == nil && letter.Ref == "" {
		return letter, fmt.Errorf("%w: %s", actors.ErrNoLetter, ref)
	}
	return letter, s.driver.unavailable(err)
}

// Remove deletes the letter with a Ref, if it is there. No Ref is ever used again.
func (s *DeadLetters) Remove(ctx context.Context, ref string) error {
	id, err := parseRef(ref)
	if err != nil {
		return err
	}
	_, err = s.driver.writes.ExecContext(ctx, `DELETE FROM lull_dead_letters WHERE id = $1`, id)
	return s.driver.unavailable(err)
}

func parseRef(ref string) (int64, error) {
	id, err := strconv.ParseUint(ref, 10, 63)
	if err != nil {
		return 0, fmt.Errorf("%w: %q is not the Ref of one in this store", actors.ErrNoLetter, ref)
	}
	return int64(id), nil
}

func encodeLetter(l actors.DeadLetter) (letterRow, error) {
	entries := make([][][]byte, len(l.Headers)) // a name need not be UTF-8
	for i, h := range l.Headers {
		entries[i] = [][]byte{[]byte(h.Name), h.Value}
	}
	if l.Intake != "" || !l.Sent.IsZero() {
		sent, err := l.Sent.UTC().MarshalBinary() // as text it could not hold every year that a producer may give
		if err != nil {
			return letterRow{}, err
		}
		entries = append(entries, [][]byte{nil, []byte(l.Intake), sent})
	}
	headers, err := json.Marshal(entries)
	if err != nil {
		return letterRow{}, err
	}
	at, err := l.Time.UTC().MarshalText()
	return letterRow{
		values: [...]any{
			string(at), l.Attempts, []byte(l.Kind), []byte(l.Key), []byte(l.Error),
			[]byte(l.ID), []byte(l.Source), []byte(l.Text), string(headers), l.Payload,
		},
		bytes: len(l.Kind) + len(l.Key) + len(l.Error) + len(l.ID) + len(l.Source) + len(l.Text) + len(headers) + len(l.Payload),
	}, err
}

func scanLetter(rows *sql.Rows, l *actors.DeadLetter) error {
	var at, headers []byte
	var payload sql.Null[[]byte]
	if err := rows.Scan(&l.Ref, &at, &l.Attempts, &l.Kind, &l.Key, &l.Error, &l.ID, &l.Source, &l.Text, &headers, &payload); err != nil {
		return err
	}
	if payload.Valid { // a Kafka tombstone is not an empty record
		l.Payload = blob(payload.V)
	}
	var entries [][3][]byte
	err := errors.Join(l.Time.UnmarshalText(at), json.Unmarshal(headers, &entries))
	for _, e := range entries {
		if e[0] == nil {
			l.Intake, err = string(e[1]), errors.Join(err, l.Sent.UnmarshalBinary(e[2]))
		} else {
			l.Headers = append(l.Headers, actors.Header{Name: string(e[0]), Value: e[1]})
		}
	}
	return err
}
