package telemetry

import "go.opentelemetry.io/otel/metric"

// instruments are described in docs/telemetry.md.
type instruments struct {
	process, tell, client, decode, flush, request metric.Float64Histogram

	consumed, sent, settled, undecoded, written, events metric.Int64Counter

	finished, failures, restarts, deadLetters metric.Int64ObservableCounter

	resident, queued, running, failing, breaker metric.Int64ObservableGauge
	held, room, lag, outages, pending           metric.Int64ObservableGauge
	phase, stopMessages                         metric.Int64ObservableGauge
	logLag, stop, stopPhase                     metric.Float64ObservableGauge
}

func (m *maker) instruments() instruments {
	return instruments{
		process:  m.timer("messaging.process.duration", "Duration of one attempt at a message."),
		client:   m.timer("messaging.client.operation.duration", "Duration of a poll, an acknowledgement or a send."),
		consumed: m.counter("messaging.client.consumed.messages", "{message}", "Records fetched from a source."),
		sent:     m.counter("messaging.client.sent.messages", "{message}", "Messages that a producer tried to send."),
		request:  m.timer("http.server.request.duration", "Duration of an HTTP request."),

		tell:        m.timer("lull.kind.tell.duration", "Duration of the handler, for a sample of plain Tells."),
		finished:    m.total("lull.kind.finished", "{message}", "Messages handled, rejected, skipped or dead-lettered."),
		failures:    m.total("lull.kind.failures", "{attempt}", "Failed attempts, but for those whose error went to a caller."),
		restarts:    m.total("lull.kind.restarts", "{restart}", "Actors replaced after a failure."),
		deadLetters: m.total("lull.kind.dead_letters", "{message}", "Dead letters stored."),
		resident:    m.gauge("lull.kind.resident", "{key}", "Keys in memory."),
		queued:      m.gauge("lull.kind.queued", "{message}", "Messages in mailboxes, the running ones included."),
		running:     m.gauge("lull.kind.running", "{handler}", "Handlers that are running."),
		failing:     m.gauge("lull.kind.failing", "{key}", "Keys that are backing off, parked or held."),
		breaker:     m.gauge("lull.kind.breaker_open", "{breaker}", "1 while the breaker holds the kind."),

		decode:    m.timer("lull.intake.decode.duration", "Duration of the decoder, for a sample of records."),
		undecoded: m.counter("lull.intake.decode.failures", "{attempt}", "Failed attempts to decode a record."),
		settled:   m.counter("lull.intake.settled", "{message}", "Records that the source has been told the end of."),
		held:      m.gauge("lull.intake.held", "{message}", "Records handed over and not yet settled."),
		room:      m.gauge("lull.intake.room", "{message}", "Records that may still be handed over."),
		lag:       m.gauge("lull.intake.lag", "{message}", "Records not yet fetched."),
		outages:   m.gauge("lull.intake.outages", "{operation}", "Calls to the source that are failing and being retried."),
		logLag:    m.seconds("lull.subscription.lag", "Age of the oldest commit that may not have been handled."),

		flush:   m.timer("lull.writer.flush.duration", "Duration of the write of one batch."),
		written: m.counter("lull.writer.items", "{item}", "Items in batches that have ended."),
		pending: m.gauge("lull.writer.pending", "{item}", "Items waiting or in flight."),

		events:       m.counter("lull.events", "{event}", "Decisions of policies, changes of breakers and slow handlers."),
		phase:        m.gauge("lull.phase", "{runtime}", "1 for the present phase."),
		stop:         m.seconds("lull.stop.duration", "Duration of the stop."),
		stopPhase:    m.seconds("lull.stop.phase.duration", "Duration of each phase of the stop."),
		stopMessages: m.gauge("lull.stop.messages", "{message}", "Messages finished, handed back and lost during the stop."),
	}
}

// buckets are those that the conventions advise, and three below them for handlers that do no I/O.
var buckets = metric.WithExplicitBucketBoundaries(
	0.00001, 0.0001, 0.001, 0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10)

// maker makes instruments, and remembers their errors and which of them are observed.
type maker struct {
	meter    metric.Meter
	observed []metric.Observable
	errs     []error
}

func (m *maker) timer(name, about string) metric.Float64Histogram {
	h, err := m.meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(about), buckets)
	m.errs = append(m.errs, err)
	return h
}

func (m *maker) counter(name, unit, about string) metric.Int64Counter {
	c, err := m.meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(about))
	m.errs = append(m.errs, err)
	return c
}

func (m *maker) total(name, unit, about string) metric.Int64ObservableCounter {
	c, err := m.meter.Int64ObservableCounter(name, metric.WithUnit(unit), metric.WithDescription(about))
	m.observe(c, err)
	return c
}

func (m *maker) gauge(name, unit, about string) metric.Int64ObservableGauge {
	g, err := m.meter.Int64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(about))
	m.observe(g, err)
	return g
}

func (m *maker) seconds(name, about string) metric.Float64ObservableGauge {
	g, err := m.meter.Float64ObservableGauge(name, metric.WithUnit("s"), metric.WithDescription(about))
	m.observe(g, err)
	return g
}

func (m *maker) observe(instrument metric.Observable, err error) {
	m.observed, m.errs = append(m.observed, instrument), append(m.errs, err)
}
