# An outage is not the messages' fault.
#
# The database is away for 40 seconds. Retries alone run out of attempts and fill the dead-letter
# queue with healthy messages. More attempts only hammer the database. The breaker sees many keys
# fail together, holds the mail and sends one probe at a time.

load:
  rate: 2000
  keys: 5000
  service: lognormal:4ms:20ms

kind:
  concurrency: 32 # the size of the connection pool
  handler_timeout: 2s

policies:
  default: {}
  retries-only:
    breaker: {off: true}
  many-retries:
    attempts: 100
    backoff: {min: 50ms, max: 1s}
    breaker: {off: true}

require: [default]

scenarios:
  database-down:
    faults:
      - {type: down, at: 10s, for: 40s}
  database-hangs:
    faults:
      - {type: hanging, at: 10s, for: 40s}

expect:
  healthy_dead_lettered: 0
  failing_calls: 1000
  recovery: 30s
