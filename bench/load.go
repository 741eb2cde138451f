package bench

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/internal/traffic"
)

// Skew says how messages spread over keys. Its UnmarshalText reads "uniform", "zipf" or "zipf:1.3" (the exponent), "hot" or
// "hot:0.9" (one key's share), or "churn".
type Skew = traffic.Skew

// Cost is a distribution of handler times. Its UnmarshalText reads "1ms", "exp:1ms", "uniform:1ms:5ms" or
// "lognormal:1ms:20ms" (the median and the 99th percentile).
type Cost = traffic.Cost

// Trace is the Path of a CSV or JSON Lines file of recorded traffic, and its Columns.
type Trace = traffic.File

// Columns names a trace's Key, Time and Service columns, the last two with any unit, as in "took:ms".
type Columns = traffic.Columns

// Load describes the traffic of a dispatch workload. The zero value is the defaults.
type Load struct {
	// Keys is the number of distinct keys. Default 1,000.
	Keys int
	// KeyLength is a key's length in bytes. Default 12.
	KeyLength int
	// Skew spreads messages over the keys. Default uniform.
	Skew Skew
	// Cold sends one message to each key, and times that. Otherwise that pass comes before the clock starts.
	Cold bool
	// Payload is the number of bytes allocated for each message and read by its handler. Default none.
	Payload int

	// Cost is the time that a handler takes. Default none.
	Cost Cost
	// Spin makes handlers use the processor for their time. By default they sleep.
	Spin bool
	// SlowKeys is how many keys take SlowCost in place of Cost. Latency leaves them out. Default none.
	SlowKeys int
	// SlowCost is their handler's time. Default 20 ms.
	SlowCost time.Duration
	// Hops is how many times handlers send a message on, each time to one of Keys further keys. Rates
	// and latencies are those of whole chains. Default none.
	Hops int
	// Failing is the share of messages whose first attempt fails, from 0 to 1. Default none.
	Failing float64
	// Backoff, less jitter, is the time after which each is retried in place. Default 1 ms.
	Backoff time.Duration

	// Senders is the number of goroutines that send. Default 2; a trace has one.
	Senders int
	// Batch is the number of messages to a call, where the engine is a [BatchSender]. Default 1.
	Batch int
	// Ask makes each sender wait for its message to be handled.
	Ask bool
	// Rate is the arrivals per second. Without it the loop is closed: senders go as fast as they are
	// let. Default none.
	Rate float64
	// SLO looks for the highest Rate at which the 99th percentile of latency is within this time.
	// Default none.
	SLO time.Duration

	// Duration is about how long a run is timed for. Default 300 ms, or 1 s at a Rate or an SLO.
	Duration time.Duration
	// Messages fixes the number of messages timed, in place of Duration. Default none.
	Messages int

	// Trace replays a file, in place of Keys, KeyLength and Skew.
	Trace Trace
	// Speed scales the pace of a trace that has times; +Inf closes the loop. Default 1.
	Speed float64

	// Procs is GOMAXPROCS during a run. Default: unchanged.
	Procs int
	Tuning
}

// The limits of a load.
const (
	maxKeys     = 10_000_000
	maxSenders  = 4096
	maxHops     = 64
	maxBatch    = 1 << 16
	maxPayload  = 1 << 24
	maxProcs    = 1024
	maxChannels = 1 << 20 // of Lanes and of Buffer
	maxMessages = 1 << 30 // in one round, so that a whole run's sequence numbers fit in 32 bits
	maxTable    = 1 << 28 // of Keys × KeyLength and of Keys × Senders
)

func (l Load) resolve() (Load, error) {
	var check settings.Check
	traced := l.Trace.Path != ""
	if traced {
		check.Require(l.Keys == 0 && l.KeyLength == 0 && l.Skew == Skew{} && l.SlowKeys == 0 && !l.Cold,
			"a trace brings its own keys: leave out keys, key length, skew, slow keys and cold")
		check.Require(l.Senders <= 1 && !l.Ask, "a trace has one sender, which keeps its order: leave out senders and ask")
		check.Require(l.Speed == 0 || l.Rate == 0, "speed and rate both set the pace: give one")
		l.Senders = 1
	}
	check.Require(traced || l.Trace == Trace{}, "columns are a trace's: give one")
	check.Require(traced || l.Speed == 0, "speed scales a trace: give one, or use rate")
	check.Require(!l.Ask || (l.Rate == 0 && l.SLO == 0 && l.Batch <= 1), "a sender that asks waits for each reply: leave out rate, SLO and batch")
	check.Require(l.SLO == 0 || (l.Rate == 0 && l.Speed == 0), "an SLO looks for the rate: leave out rate and speed")
	check.Require(!l.Cold || (l.Messages == 0 && l.Skew == Skew{}), "a cold run sends one message to each key: leave out messages and skew")
	check.Require(!l.Ask || !l.flows(), "an ask is neither sent on nor retried: leave out hops and failing")
	check.Require(l.Hops == 0 || (!traced && l.SlowKeys == 0), "every hop has the same keys and costs: leave out the trace and slow keys")
	check.Require(l.Failing >= 0 && l.Failing <= 1, "failing is %g: it is a share, from 0 to 1", l.Failing)
	check.Require(l.Failing > 0 || l.Backoff == 0, "backoff follows a failure: give failing")

	for _, f := range []struct {
		name           string
		field          *int
		fallback, most int
	}{
		{"keys", &l.Keys, 1000, maxKeys}, {"key length", &l.KeyLength, 12, actors.MaxKeyLength},
		{"payload", &l.Payload, 0, maxPayload}, {"slow keys", &l.SlowKeys, 0, maxKeys},
		{"senders", &l.Senders, 2, maxSenders}, {"batch", &l.Batch, 1, maxBatch},
		{"messages", &l.Messages, 0, maxMessages}, {"procs", &l.Procs, 0, maxProcs},
		{"lanes", &l.Lanes, 0, maxChannels}, {"buffer", &l.Buffer, 0, maxChannels},
		{"hops", &l.Hops, 0, maxHops},
	} {
		settings.Default(&check, f.name, f.field, f.fallback)
		check.Require(*f.field <= f.most, "%s is %d: the most is %d", f.name, *f.field, f.most)
	}
	duration := 300 * time.Millisecond
	if l.Rate > 0 || l.SLO > 0 {
		duration = time.Second
	}
	settings.Default(&check, "duration", &l.Duration, duration)
	settings.Default(&check, "slow cost", &l.SlowCost, 20*time.Millisecond)
	if l.Failing > 0 {
		settings.Default(&check, "backoff", &l.Backoff, time.Millisecond)
	}
	settings.Default(&check, "SLO", &l.SLO, 0)
	settings.Default(&check, "rate", &l.Rate, 0)
	settings.Default(&check, "speed", &l.Speed, 0)
	check.Require(l.Rate*l.Duration.Seconds() <= maxMessages, "rate %g for %v is more than a run's %d messages", l.Rate, l.Duration, maxMessages)
	check.Require(l.SlowKeys < l.Keys, "slow keys is %d: it must be fewer than the %d keys", l.SlowKeys, l.Keys)
	keys := l.Keys * (l.Hops + 1)
	check.Require(l.Hops == 0 || keys <= maxKeys, "%d hops make %d keys: the most is %d", l.Hops, keys, maxKeys)
	check.Require(len(strconv.Itoa(keys-1)) <= l.KeyLength, "key length is %d: too short to number %d keys", l.KeyLength, keys)
	check.Require(keys*max(l.KeyLength, l.Senders) <= maxTable, "keys × key length and keys × senders must each be at most %d", maxTable)
	return l, check.Err()
}

// describe lists a resolved load's settings as the flags that would give them.
func (l Load) describe() string {
	var parts []string
	add := func(set bool, format string, args ...any) {
		if set {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	traced := l.Trace.Path != ""
	add(traced, "trace=%s", l.Trace.Path)
	add(!traced, "keys=%d key-length=%d skew=%v senders=%d", l.Keys, l.KeyLength, l.Skew, l.Senders)
	add(l.Cold, "cold")
	add(l.Payload > 0, "payload=%d", l.Payload)
	add(l.Cost != Cost{}, "cost=%v", l.Cost)
	add(l.Spin, "spin")
	add(l.SlowKeys > 0, "slow-keys=%d slow-cost=%v", l.SlowKeys, l.SlowCost)
	add(l.Hops > 0, "hops=%d", l.Hops)
	add(l.Failing > 0, "failing=%g backoff=%v", l.Failing, l.Backoff)
	add(l.Batch > 1, "batch=%d", l.Batch)
	add(l.Ask, "ask")
	add(l.Metrics, "metrics")
	add(l.Rate > 0, "rate=%s", strconv.FormatFloat(l.Rate, 'f', -1, 64))
	add(l.Speed > 0, "speed=%g", l.Speed)
	add(l.SLO > 0, "slo=%v", l.SLO)
	add(l.Messages == 0 && !l.Cold && !traced, "duration=%v", l.Duration)
	for _, f := range []struct {
		name  string
		value int
	}{
		{"messages", l.Messages}, {"procs", l.Procs}, {"key-capacity", l.KeyCapacity}, {"capacity", l.Capacity},
		{"concurrency", l.Concurrency}, {"max-resident", l.MaxResident}, {"lanes", l.Lanes}, {"buffer", l.Buffer},
	} {
		add(f.value != 0, "%s=%d", f.name, f.value)
	}
	return strings.Join(parts, " ")
}
