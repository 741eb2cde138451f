package redisstore

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/lull-go/lull/resources/eventstore"
)

// onSubscription runs a script on a subscription's hash. The script returns a checkpoint, or
// nothing if another runner has the claim.
func (d *driver) onSubscription(ctx context.Context, script, name string, args ...any) (eventstore.Position, error) {
	reply, err := d.run(ctx, script, []string{d.prefix + "subscription:" + name}, args...)
	switch {
	case err != nil:
		return "", err
	case len(reply) == 0:
		return "", eventstore.ErrClaimed
	}
	return eventstore.Position(reply[0]), nil
}

// A claim's end is a field, not an expiry, which would make the key fit for eviction.
const claimScript = `
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local owner, ends, checkpoint = unpack(redis.call('HMGET', KEYS[1], 'owner', 'until', 'checkpoint'))
if owner ~= ARGV[1] and now < tonumber(ends or 0) then return {} end
redis.call('HSET', KEYS[1], 'owner', ARGV[1], 'until', string.format('%d', now + ARGV[2]))
return {checkpoint or ''}`

func (d *driver) Claim(ctx context.Context, name, owner string, term time.Duration) (eventstore.Position, error) {
	return d.onSubscription(ctx, claimScript, name, owner, term.Milliseconds())
}

const saveCheckpointScript = `
if redis.call('HGET', KEYS[1], 'owner') ~= ARGV[1] then return {} end
redis.call('HSET', KEYS[1], 'checkpoint', ARGV[2])
return {ARGV[2]}`

func (d *driver) SaveCheckpoint(ctx context.Context, name, owner string, at eventstore.Position) error {
	_, err := d.onSubscription(ctx, saveCheckpointScript, name, owner, string(at))
	return err
}

func (d *driver) Checkpoint(ctx context.Context, name string) (eventstore.Position, error) {
	return d.onSubscription(ctx, `return {redis.call('HGET', KEYS[1], 'checkpoint') or ''}`, name)
}

func (d *driver) Rewind(ctx context.Context, name string) error {
	_, err := d.onSubscription(ctx, `redis.call('HDEL', KEYS[1], 'owner', 'checkpoint') return {''}`, name)
	return err
}

// timerKeys are a sorted set of ids by when they are due, and a hash of bodies.
func (d *driver) timerKeys(name string) []string {
	return []string{d.prefix + "timers:" + name, d.prefix + "timer-bodies:" + name}
}

const setTimerScript = `
redis.call('HSET', KEYS[2], ARGV[1], ARGV[3])
redis.call('ZADD', KEYS[1], ARGV[2], ARGV[1])
return {}`

func (d *driver) SetTimer(ctx context.Context, name string, t eventstore.Timer) error {
	_, err := d.run(ctx, setTimerScript, d.timerKeys(name), t.ID, t.Due.UnixMilli(), t.Body)
	return err
}

const deleteTimerScript = `
redis.call('ZREM', KEYS[1], ARGV[1])
redis.call('HDEL', KEYS[2], ARGV[1])
return {}`

func (d *driver) DeleteTimer(ctx context.Context, name, id string) error {
	_, err := d.run(ctx, deleteTimerScript, d.timerKeys(name), id)
	return err
}

const timersScript = `
local soonest, reply = redis.call('ZRANGE', KEYS[1], 0, ARGV[1], 'WITHSCORES'), {}
for i = 1, #soonest, 2 do
	table.insert(reply, soonest[i])
	table.insert(reply, soonest[i + 1])
	table.insert(reply, redis.call('HGET', KEYS[2], soonest[i]) or '')
end
return reply`

func (d *driver) Timers(ctx context.Context, name string, limit int) (timers []eventstore.Timer, _ error) {
	reply, err := d.run(ctx, timersScript, d.timerKeys(name), limit-1)
	if err != nil {
		return nil, err
	}
	for row := range slices.Chunk(reply, 3) {
		due, err := strconv.ParseFloat(row[1], 64)
		if err != nil {
			return nil, fmt.Errorf("timer %s: %w", row[0], err)
		}
		timers = append(timers, eventstore.Timer{ID: row[0], Due: time.UnixMilli(int64(due)).UTC(), Body: []byte(row[2])})
	}
	return timers, nil
}
