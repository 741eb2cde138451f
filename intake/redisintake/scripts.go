package redisintake

import (
	"strings"

	"github.com/redis/go-redis/v9"
)

// consumer is the one name under which every reader reads. Leases tell readers apart, so a
// successor finds the pending entries already its own, and no names pile up.
const consumer = "lull"

// keyPrefix begins the keys that go with a stream and group. In a cluster they share its slot.
func keyPrefix(stream, group string) string {
	if _, rest, _ := strings.Cut(stream, "{"); strings.Index(rest, "}") <= 0 {
		stream = "{" + stream + "}"
	}
	return "lull:1:" + stream + ":" + group + ":"
}

// Every script is safe to repeat. Redis lets one that has already written go on when it is out of
// memory, so those that allocate begin with a removal, and a full Redis can still be drained.

// rollScript takes the roll's key and a member, and first strikes off those that have gone silent.
func rollScript(body string) *redis.Script {
	return redis.NewScript(`
local roll, member, time = KEYS[1], ARGV[1], redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('ZREMRANGEBYSCORE', roll, '-inf', now)
` + body)
}

var (
	// answerRoll keeps the member on for ARGV[2] milliseconds, and returns all members.
	answerRoll = rollScript(`
redis.call('ZADD', roll, now + ARGV[2], member)
redis.call('PEXPIRE', roll, ARGV[2])
return redis.call('ZRANGE', roll, 0, -1)`)

	leaveRoll = rollScript(`return redis.call('ZREM', roll, member)`)
)

// The errors of the scripts on a lease.
const (
	notOurs = "NOTOURS"
	noGroup = "NOGROUP"
)

// leaseScript gives a script the keys and arguments of a [lease]. Its own begin at ARGV[5].
func leaseScript(body string) *redis.Script {
	return redis.NewScript(`
local stream, lease, pass = KEYS[1], KEYS[2], KEYS[3]
local group, token, ttl, minIdle = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4])
local us, released = '` + consumer + `', 'released'
local holder = redis.call('GET', lease)

local function info(...)
	local rows = redis.call('XINFO', ...)
	for _, row in ipairs(rows) do
		for i = 1, #row, 2 do row[row[i]] = row[i + 1] end
	end
	return rows
end

local function ourGroup()
	if redis.call('EXISTS', stream) == 0 then return nil end
	for _, row in ipairs(info('GROUPS', stream)) do
		if row.name == group then return row end
	end
end

-- Returns another program's consumer that has gone quiet with entries pending.
local function deserter()
	for _, row in ipairs(info('CONSUMERS', stream, group)) do
		if row.name ~= us and row.pending > 0 and row.idle >= minIdle then return row.name end
	end
end
` + body)
}

const (
	ifOurs  = "if holder ~= token then return redis.error_reply('" + notOurs + " the lease has been lost') end\n"
	ifGroup = "local found = ourGroup()\nif not found then return redis.error_reply('" + noGroup + " the stream or group is gone') end\n"
)

var (
	// acquire answers "granted", "wait", or "rival" with the name of a live consumer that is not ours.
	acquire = leaseScript(`
if holder and holder ~= token and holder ~= released then return {'wait'} end
` + ifGroup + `
for _, row in ipairs(info('CONSUMERS', stream, group)) do
	if row.pending > 0 and row.idle < minIdle then
		if row.name ~= us then return {'rival', row.name} end
		if not holder then return {'wait'} end
	end
end
redis.call('DEL', lease)
redis.call('SET', lease, token, 'PX', ttl)
return {'granted'}`)

	// renew returns the group's lag, and whether a deserter's entries wait to be adopted.
	renew = leaseScript(ifOurs + `
redis.call('PEXPIRE', lease, ttl)
redis.call('PEXPIRE', pass, ttl)
local found = ourGroup()
if not found then return {-1, 0} end
return {found.lag or -1, deserter() and 1 or 0}`)

	// release leaves a mark, until pending entries would be idle anyway, that nobody is at work on them.
	release = leaseScript(`
redis.call('DEL', pass)
if holder == token then redis.call('SET', lease, released, 'PX', math.max(minIdle, 1)) end
return 0`)

	// replacePass voids the pass, and issues KEYS[4] for as long as the lease has left.
	replacePass = leaseScript(ifOurs + ifGroup + `
redis.call('DEL', pass, KEYS[4])
redis.call('XGROUP', 'CREATE', KEYS[4], group, '$', 'MKSTREAM')
return redis.call('PEXPIRE', KEYS[4], redis.call('PTTL', lease))`)

	// adopt claims some of a deserter's entries, and returns the ids of those that no longer exist.
	// It returns nil when there is no deserter.
	adopt = leaseScript(ifOurs + ifGroup + `
local name = deserter()
if not name then return false end
local page, trimmed = redis.call('XPENDING', stream, group, '-', '+', 1000, name), {}
for _, entry in ipairs(page) do
	if #redis.call('XCLAIM', stream, group, us, 0, entry[1], 'JUSTID') == 0 then
		redis.call('XACK', stream, group, entry[1])
		trimmed[#trimmed + 1] = entry[1]
	end
end
return trimmed`)

	acknowledge = leaseScript(ifOurs + `return redis.call('XACK', stream, group, unpack(ARGV, 5))`)
)
