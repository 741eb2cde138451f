package redisstore

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lull-go/lull/resources/eventstore"
)

// position pads both halves of a log entry's id, which Redis takes back as it is. Scripts run one
// at a time, so ids are given out in the order in which entries appear.
func position(id string) eventstore.Position {
	millis, serial, _ := strings.Cut(id, "-")
	return eventstore.Position(fmt.Sprintf("%020s-%020s", millis, serial))
}

var validPosition = regexp.MustCompile(`^\d{20}-\d{20}$`)

const readLogScript = `
local reply, room = {}, tonumber(ARGV[4])
for i, entry in ipairs(redis.call('XRANGE', KEYS[1], ARGV[1], '+', 'COUNT', ARGV[2])) do
	local name, seq = entry[2][2], entry[2][4]
	local value = redis.call('HGET', ARGV[3] .. name, seq) or ''
	reply[4 * i - 3], reply[4 * i - 2], reply[4 * i - 1], reply[4 * i] = entry[1], name, seq, value
	room = room - #value
	if room < 0 then break end
end
return reply`

func (d *driver) ReadLog(ctx context.Context, after eventstore.Position, limit int) ([]eventstore.Entry, error) {
	from := "-"
	if after != "" {
		if !validPosition.MatchString(string(after)) {
			return nil, fmt.Errorf("%q is not a position in this log", after)
		}
		from = "(" + string(after)
	}
	reply, err := d.run(ctx, readLogScript, []string{d.logKey()}, from, limit, d.streamKeys(), replyBytes)
	if err != nil {
		return nil, err
	}
	entries := make([]eventstore.Entry, 0, len(reply)/4)
	for row := range slices.Chunk(reply, 4) {
		kind, key, badName := split(row[1])
		record, badRecord := decodeRecord(row[2], row[3])
		if err := errors.Join(badName, badRecord); err != nil {
			return nil, fmt.Errorf("log entry %s: %w", row[0], err)
		}
		entries = append(entries, eventstore.Entry{Position: position(row[0]), Stream: eventstore.Stream{Kind: kind, Key: key}, Record: record})
	}
	return entries, nil
}

const headScript = `
local last = redis.call('XREVRANGE', KEYS[1], '+', '-', 'COUNT', 1)[1]
return {last and last[1]}`

func (d *driver) Head(ctx context.Context) (eventstore.Position, error) {
	reply, err := d.run(ctx, headScript, []string{d.logKey()})
	if len(reply) == 0 {
		return "", err
	}
	return position(reply[0]), nil
}
