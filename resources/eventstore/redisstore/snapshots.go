package redisstore

import (
	"context"
	"strconv"

	"github.com/lull-go/lull/resources/eventstore"
)

const saveSnapshotsScript = `
for i, key in ipairs(KEYS) do
	local seq, body = ARGV[2 * i - 1], ARGV[2 * i]
	if tonumber(seq) >= tonumber(redis.call('HGET', key, 'seq') or 0) then
		redis.call('HSET', key, 'seq', seq, 'body', body)
	end
end
return {}`

func (d *driver) SaveSnapshots(ctx context.Context, snapshots []eventstore.Snapshot) error {
	var keys []string
	var args []any
	for _, s := range snapshots {
		keys, args = append(keys, d.snapshotKey(s.Stream)), append(args, s.Seq, s.Body)
	}
	_, err := d.run(ctx, saveSnapshotsScript, keys, args...)
	return err
}

const loadSnapshotScript = `return redis.call('HMGET', KEYS[1], 'seq', 'body')`

func (d *driver) LoadSnapshot(ctx context.Context, stream eventstore.Stream) (eventstore.Snapshot, error) {
	reply, err := d.run(ctx, loadSnapshotScript, []string{d.snapshotKey(stream)})
	if err != nil || reply[0] == "" {
		return eventstore.Snapshot{}, err
	}
	seq, err := strconv.ParseInt(reply[0], 10, 64)
	return eventstore.Snapshot{Stream: stream, Seq: seq, Body: []byte(reply[1])}, err
}
