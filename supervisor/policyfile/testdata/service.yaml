errors: [missing]

load: {rate: 100}

kind: {concurrency: 32, handler_timeout: 2s}

policies:
  production:
    attempts: 8
    rules:
      - {when: missing, then: dead-letter}

tree:
  feed:
    strategy: rest-for-one
    children:
      connection:
      parsers:
        policy: {intensity: {restarts: 3, within: 1m}}
        children: {orders: {}}

stop: {timeout: 20s, quiet_period: 0s, listener_delay: 10ms}

scenarios:
  bad-message:
    faults: [{type: poison, error: missing}]
