package bench

import (
	"cmp"
	"time"
)

// demand is what one key asks of its handler.
type demand struct {
	messages float64
	seconds  float64
}

func (d *demand) add(cost time.Duration) {
	d.messages++
	d.seconds += cost.Seconds()
}

// bounds returns the rate of one goroutine that calls the handler with no dispatcher, and the rate
// if only the hottest key's messages took any time.
func (p *plan) bounds(demands []demand) (floor, ceiling float64, err error) {
	overhead, err := p.timeEmptyHandler()
	var messages, total, hottest float64
	for _, d := range demands {
		seconds := d.seconds + d.messages*overhead
		messages, total, hottest = messages+d.messages, total+seconds, max(hottest, seconds)
	}
	return messages / total, messages / hottest, err
}

// timeEmptyHandler returns the seconds per message of a plain loop that skips sleeping and spinning.
func (p *plan) timeEmptyHandler() (float64, error) {
	r := newRig(p)
	r.ledger.aborted.Store(true)
	s, next := r.senders[0], p.timed.feeds(maxMessages, r.ledger.want)[0]
	n, most := 0, cmp.Or(p.messages, 1<<18)
	began := time.Now()
	for n < most && time.Since(began) < p.load.Duration/8 {
		chunk, err := next(s.chunk[:chunkSize])
		if err == nil {
			err = s.number(chunk)
		}
		if err != nil {
			return 0, err
		}
		for i := range chunk {
			m := &chunk[i].Message
			if p.load.Payload > 0 {
				s.prepare(s.noteOf(m), false)
			}
			r.ledger.handle(*m)
		}
		if n += len(chunk); len(chunk) == 0 {
			break
		}
	}
	return max(time.Since(began), 1).Seconds() / float64(max(n, 1)), nil
}
