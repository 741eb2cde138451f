package redisstore

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/lull-go/lull/internal/redisclient"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor"
)

// driver is an [eventstore.LogDriver].
//
// A stream is a hash. Field "7" holds its seventh record, and field "@" + a request id holds that
// request's number. The log is a Redis stream of references to those.
type driver struct {
	client  redis.UniversalClient // nil if the settings are invalid
	prefix  string
	digests sync.Map // from a script to the name by which Redis knows it
}

// replyBytes ends a reply early, so that no read keeps the server from its other clients for long.
const replyBytes = 8 << 20

// run sends a script, once, and returns its list of strings. Reads are scripts too, because no
// client sends a script to a replica or answers it from a cache.
func (d *driver) run(ctx context.Context, script string, keys []string, args ...any) ([]string, error) {
	if d.client == nil {
		return nil, supervisor.ErrInvalid
	}
	words := append(make([]any, 0, 3+len(keys)+len(args)), "evalsha", d.digest(script), len(keys))
	for i := range keys {
		words = append(words, &keys[i]) // a pointer becomes an argument without an allocation
	}
	words = append(words, args...)
	reply, err := d.send(ctx, words)
	if redis.HasErrorPrefix(err, "NOSCRIPT") {
		words[0], words[1] = "eval", script
		return d.send(ctx, words)
	}
	return reply, err
}

func (d *driver) send(ctx context.Context, words []any) ([]string, error) {
	cmd := redis.NewStringSliceCmd(ctx, words...)
	if err := d.client.Process(ctx, redisclient.Once(cmd)); err != nil {
		return nil, err
	}
	return cmd.Val(), nil
}

func (d *driver) digest(script string) string {
	digest, ok := d.digests.Load(script)
	if !ok {
		digest, _ = d.digests.LoadOrStore(script, redis.NewScript(script).Hash())
	}
	return digest.(string)
}

// join makes one string of two, whatever bytes they hold: "account" and "42" give "7:account42".
func join(head, tail string) string { return strconv.Itoa(len(head)) + ":" + head + tail }

func split(joined string) (head, tail string, err error) {
	length, rest, whole := strings.Cut(joined, ":")
	n, err := strconv.Atoi(length)
	if !whole || err != nil || n < 0 || n > len(rest) {
		return "", "", errors.New("a stored value is missing or damaged")
	}
	return rest[:n], rest[n:], nil
}

func (d *driver) streamKey(s eventstore.Stream) string { return d.streamKeys() + join(s.Kind, s.Key) }
func (d *driver) streamKeys() string                   { return d.prefix + "stream:" }
func (d *driver) logKey() string                       { return d.prefix + "log" }

func (d *driver) snapshotKey(s eventstore.Stream) string {
	return d.prefix + "snapshot:" + join(s.Kind, s.Key)
}

// Redis undoes nothing when a script fails, so this one must not fail between an append's writes.
// It refuses a script for lack of memory only at its first write.
//
// KEYS are the log and the streams. ARGV is the length of a stream key's prefix and then, for each
// append, its first number, its count of records, and each record's request field and value.
const appendScript = `
local log, skip, at, verdicts = KEYS[1], ARGV[1] + 1, 2, {}
if redis.acl_check_cmd and not redis.acl_check_cmd('HSET', KEYS[2], '', '') then
	return redis.error_reply('NOPERM this user may not run HSET')
end
for i = 2, #KEYS do
	local stream, first, count = KEYS[i], tonumber(ARGV[at]), tonumber(ARGV[at + 1])
	local asked, fields = {string.format('%d', first - 1), ARGV[at]}, {}
	for n = 1, count do
		local seq, request = string.format('%d', first + n - 1), ARGV[at + 2 * n]
		asked[n + 2] = request
		fields[4 * n - 3], fields[4 * n - 2], fields[4 * n - 1], fields[4 * n] = seq, ARGV[at + 2 * n + 1], request, seq
	end
	at = at + 2 + 2 * count

	local found = redis.pcall('HMGET', stream, unpack(asked))
	local verdict = found.err or (first > 1 and not found[1] and 'conflict')
	for n = 2, #found do
		if found[n] then verdict = 'conflict' end
	end
	if not verdict then
		local name = string.sub(stream, skip)
		for n = 1, count do
			redis.call('XADD', log, '*', 'stream', name, 'seq', fields[4 * n])
		end
		redis.call('HSET', stream, unpack(fields))
	end
	verdicts[i - 1] = verdict or ''
end
return verdicts`

func (d *driver) Append(ctx context.Context, batch []eventstore.Append, results []error) error {
	keys := append(make([]string, 0, 1+len(batch)), d.logKey())
	args := append(make([]any, 0, 1+4*len(batch)), len(d.streamKeys()))
	for _, a := range batch {
		keys = append(keys, d.streamKey(a.Stream))
		args = append(args, a.Records[0].Seq, len(a.Records))
		for _, r := range a.Records {
			args = append(args, requestField(r.RequestID), join(r.RequestID, string(r.Body)))
		}
	}
	verdicts, err := d.run(ctx, appendScript, keys, args...)
	if err != nil {
		return redisclient.Outcome(err)
	}
	for i, verdict := range verdicts {
		switch verdict {
		case "":
		case "conflict":
			results[i] = eventstore.ErrConflict
		default:
			results[i] = fmt.Errorf("%w: %s", resources.ErrNotWritten, verdict)
		}
	}
	return nil
}

func requestField(id string) string { return "@" + id }

func decodeRecord(seq, value string) (eventstore.Record, error) {
	number, badNumber := strconv.ParseInt(seq, 10, 64)
	id, body, badValue := split(value)
	if err := errors.Join(badNumber, badValue); err != nil {
		return eventstore.Record{}, fmt.Errorf("record %s: %w", seq, err)
	}
	return eventstore.Record{Seq: number, RequestID: id, Body: []byte(body)}, nil
}

// decodeRecords adds the records in a list of numbers and values.
func decodeRecords(records []eventstore.Record, reply []string) ([]eventstore.Record, error) {
	for ; len(reply) >= 2; reply = reply[2:] {
		r, err := decodeRecord(reply[0], reply[1])
		if err != nil {
			return nil, err
		}
		records = append(records, r)
	}
	return records, nil
}

// The reply has one more element, and so an odd length, if it was cut short for its size.
const loadScript = `
local reply, room = {}, tonumber(ARGV[3])
for n = 1, tonumber(ARGV[2]) do
	local seq = string.format('%d', ARGV[1] + n)
	local value = redis.call('HGET', KEYS[1], seq)
	if not value then break end
	reply[2 * n - 1], reply[2 * n], room = seq, value, room - #value
	if room < 0 then reply[2 * n + 1] = 'more' break end
end
return reply`

func (d *driver) Load(ctx context.Context, s eventstore.Stream, after int64, limit int) (records []eventstore.Record, _ error) {
	for {
		reply, err := d.run(ctx, loadScript, []string{d.streamKey(s)}, after+int64(len(records)), limit-len(records), replyBytes)
		if err != nil {
			return nil, err
		}
		if records, err = decodeRecords(records, reply); err != nil || len(reply)%2 == 0 {
			return records, err
		}
	}
}

const findScript = `
local reply = {}
for _, request in ipairs(ARGV) do
	local seq = redis.call('HGET', KEYS[1], request)
	if seq then
		table.insert(reply, seq)
		table.insert(reply, redis.call('HGET', KEYS[1], seq) or '')
	end
end
return reply`

func (d *driver) Find(ctx context.Context, s eventstore.Stream, requestIDs []string) ([]eventstore.Record, error) {
	fields := make([]any, len(requestIDs))
	for i, id := range requestIDs {
		fields[i] = requestField(id)
	}
	reply, err := d.run(ctx, findScript, []string{d.streamKey(s)}, fields...)
	if err != nil {
		return nil, err
	}
	return decodeRecords(nil, reply)
}
