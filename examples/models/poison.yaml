# A poison message needs somewhere to go.
#
# One message for the busiest key always panics. Other keys carry on, but its own key's mail queues
# behind it. A policy that never gives up lets that mail use up the intake's demand, and then every
# key starves. The default dead-letters it after five attempts; a rule can do so at once.

load:
  rate: 500
  keys: 1000
  skew: hot:0.2
  service: exp:1ms
  max_records: 2000

policies:
  default: {}
  by-rule:
    rules:
      - {when: panic, then: dead-letter}
  never-give-up:
    rules:
      - {when: any, then: park}

require: [default, by-rule]

scenarios:
  one-bad-message:
    faults:
      - {type: poison, at: 10s, key: "0", error: panic}

expect:
  dead_lettered: 1
  recovery: 15s
  peak_backlog: 2000
