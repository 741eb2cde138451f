package benchcli

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/lull-go/lull/bench"
)

// shape holds the flags that change a load. Each is named as the field of [bench.Load] that it
// sets, and is nil unless given.
type shape struct {
	Keys      *int        `group:"Traffic" placeholder:"N" help:"Distinct keys (1000)."`
	KeyLength *int        `group:"Traffic" placeholder:"BYTES" help:"Length of a key (12)."`
	Skew      *bench.Skew `group:"Traffic" placeholder:"SKEW" help:"uniform, zipf[:EXPONENT], hot[:SHARE] or churn (uniform)."`
	Cold      *bool       `group:"Traffic" help:"Time the first message of each key."`
	Payload   *int        `group:"Traffic" placeholder:"BYTES" help:"Bytes allocated for each message and read by its handler (0)."`
	Senders   *int        `group:"Traffic" placeholder:"N" help:"Goroutines that send (2)."`
	Batch     *int        `group:"Traffic" placeholder:"N" help:"Messages to a call, where an engine has such a call (1)."`
	Ask       *bool       `group:"Traffic" help:"Wait for a reply to each message."`
	Rate      *float64    `group:"Traffic" placeholder:"N" help:"Arrivals per second (as many as the engine takes)."`
	Speed     *float64    `group:"Traffic" placeholder:"X" help:"Replay the trace X times as fast; inf for as fast as the engine takes it (1)."`

	SLO      *time.Duration `group:"Traffic" placeholder:"TIME" help:"Find the highest rate that keeps p99 latency within TIME."`
	Duration *time.Duration `group:"Length" placeholder:"TIME" help:"About how long to time each run (300ms; 1s with --rate or --slo)."`
	Messages *int           `group:"Length" placeholder:"N" help:"Time N messages, or the first N of a trace."`

	Cost     *bench.Cost    `group:"Handler" placeholder:"COST" help:"Time per message: 1ms, exp:MEAN, uniform:LEAST:MOST or lognormal:MEDIAN:P99 (0s)."`
	Spin     *bool          `group:"Handler" help:"Use the processor for that time, rather than sleep."`
	SlowKeys *int           `group:"Handler" placeholder:"N" help:"Keys that take --slow-cost instead, and are left out of latency (0)."`
	SlowCost *time.Duration `group:"Handler" placeholder:"TIME" help:"Time per message of a slow key (20ms)."`
	Hops     *int           `group:"Handler" placeholder:"N" help:"Times that handlers send a message on to another key (0)."`
	Failing  *float64       `group:"Handler" placeholder:"SHARE" help:"Share of messages that fail once and are retried in place (0)."`
	Backoff  *time.Duration `group:"Handler" placeholder:"TIME" help:"Wait before a retry, less jitter (1ms)."`

	Procs       *int  `group:"Engines" placeholder:"N" help:"GOMAXPROCS during each run."`
	KeyCapacity *int  `group:"Engines" placeholder:"N" help:"lull's bound on one key's messages."`
	Capacity    *int  `group:"Engines" placeholder:"N" help:"lull's bound on all messages."`
	Concurrency *int  `group:"Engines" placeholder:"N" help:"lull's bound on running handlers."`
	MaxResident *int  `group:"Engines" placeholder:"N" help:"lull's bound on idle keys in memory."`
	Metrics     *bool `group:"Engines" help:"Run lull with OpenTelemetry metrics, collected every 100ms."`
	Lanes       *int  `group:"Engines" placeholder:"N" help:"Channels of the lanes engine (64)."`
	Buffer      *int  `group:"Engines" placeholder:"N" help:"Capacity of each channel of the lanes and goroutine engines."`
}

// sets reports whether a flag of any of the groups was given.
func (s shape) sets(groups ...string) bool {
	for field, value := range reflect.ValueOf(s).Fields() {
		if !value.IsNil() && slices.Contains(groups, field.Tag.Get("group")) {
			return true
		}
	}
	return false
}

// alters reports whether the flags change more of a workload than its length.
func (s shape) alters() bool { return s.sets("Traffic", "Handler", "Engines") }

// apply returns d with the flags that were given. Its targets do not survive an alteration.
func (s shape) apply(d bench.Dispatch) bench.Dispatch {
	if s.Duration != nil {
		d.Load.Messages = 0
	}
	load := reflect.ValueOf(&d.Load).Elem()
	for field, value := range reflect.ValueOf(s).Fields() {
		if !value.IsNil() {
			load.FieldByName(field.Name).Set(value.Elem())
		}
	}
	if s.alters() {
		d.About, d.Targets = "", nil
	}
	return d
}

// sweep returns a variant of d for each value in "FLAG=A,B,C".
func sweep(d bench.Dispatch, spec string) (variants []bench.Dispatch, _ error) {
	flag, values, ok := strings.Cut(spec, "=")
	if !ok {
		return nil, fmt.Errorf("--sweep %s: give a flag and its values, as in --sweep keys=10,1000,100000", spec)
	}
	for value := range strings.SplitSeq(values, ",") {
		var s shape
		setting := flag + "=" + value
		if _, err := kong.Must(&s, kong.NoDefaultHelp()).Parse([]string{"--" + setting}); err != nil {
			return nil, fmt.Errorf("--sweep %s: %w", spec, err)
		}
		variant := s.apply(d)
		variant.Name += "/" + setting
		variants = append(variants, variant)
	}
	return variants, nil
}
