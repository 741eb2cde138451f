# A stop has to outlast the gaps in its work, and still fit the grace period.
#
# Some messages cause a second one, which comes back 250 ms later with nothing in the process to show
# that it is on its way. The default quiet period of 100 ms would close admission first and lose it:
#
#   lull model examples/models/deploy.yaml --sweep stop.quiet_period=100ms,400ms

load:
  rate: 200
  keys: 500
  service: lognormal:5ms:50ms
  follow_up: {after: 250ms, share: 0.02}

kind:
  concurrency: 16

stop:
  timeout: 25s
  quiet_period: 400ms
  grace: 30s

scenarios:
  rolling-deploy:
    faults:
      - {type: sigterm, at: 10s}
  deploy-with-a-backlog:
    faults:
      - {type: slow, at: 5s, for: 10s, delay: 150ms}
      - {type: slow-flush, delay: 3s}
      - {type: sigterm, at: 10s}

expect:
  outcome: clean
  lost: 0
  repeated: 0
