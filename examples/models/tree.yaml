# A restart intensity is a bet on how long trouble lasts.
#
# A reader and two parsers depend on a connection, so they restart with it; the reporter does not.
# When the connection cannot be made for 20 seconds, a limit of three restarts escalates from group
# to group until the whole service stops. Back-off with no limit rides it out.

load:
  rate: 50

policies:
  patient:
    backoff: {min: 200ms, max: 3s, factor: 2}
  three-strikes:
    backoff: {min: 200ms, max: 3s, factor: 2}
    intensity: {restarts: 3, within: 30s}

require: [patient]

tree:
  service:
    children:
      feed:
        strategy: rest-for-one
        children:
          connection:
          reader:
          parsers:
            strategy: one-for-all
            children: {orders: {}, prices: {}}
      reporter:

scenarios:
  a-parser-crashes:
    faults:
      - {type: crash, at: 10s, child: service/feed/parsers/orders}
    expect:
      restarts: 2
  no-connection:
    faults:
      - {type: crash, at: 10s, for: 20s, child: service/feed/connection}

expect:
  outcome: running
  recovery: 3s
