package redisintake

import (
	"context"
	"time"
)

// trimCheckEvery spaces the looks for entries that were trimmed unread, so that a busy reader does
// not pay a round trip for each page.
const trimCheckEvery = 100 * time.Millisecond

// overtaken returns by how many the entries removed from the stream exceed those that the group
// has read, and counts them as read so that they are reported once. A new group begins at whatever
// entry is the oldest. It must run before a read, which makes Redis 8 forget the difference.
var overtaken = leaseScript(ifOurs + ifGroup + `
local about = redis.call('XINFO', 'STREAM', stream)
for i = 1, #about, 2 do about[about[i]] = about[i + 1] end
local removed, read, last = (about['entries-added'] or 0) - about.length, found['entries-read'], found['last-delivered-id']
if removed >= 0 and (read and read < removed or not read and last == '0-0') then
	redis.call('XGROUP', 'SETID', stream, group, last, 'ENTRIESREAD', string.format('%d', removed))
	return removed - (read or removed)
end
return 0`)

func (r *reader) reportTrimmedUnread(ctx context.Context) error {
	if time.Since(r.trimChecked) < trimCheckEvery {
		return nil
	}
	count, err := r.lease.run(ctx, overtaken).Int64()
	if err != nil {
		return termError(err)
	}
	if r.trimChecked = time.Now(); count > 0 {
		r.logger.Error("entries were trimmed or deleted before they were read, and cannot be delivered", "stream", r.lease.stream, "count", count)
	}
	return nil
}
