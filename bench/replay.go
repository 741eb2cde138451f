package bench

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"github.com/lull-go/lull/internal/traffic"
)

// replay is a trace, parsed once into a temporary file so that no run pays for parsing. Only its
// keys are in memory.
type replay struct {
	spool *os.File
	keys  []string
	// noted is set if rows have a time or a service time.
	noted bool
}

// A spooled row is its key's number, its time and its service time.
const rowSize = 4 + 8 + 8

// record reads the plan's trace, which checks all of it before any engine runs.
func (p *plan) record(ctx context.Context) (demands []demand, err error) {
	trace, err := traffic.Open(p.load.Trace)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, trace.Close()) }()
	if p.load.Speed > 0 && !math.IsInf(p.load.Speed, 1) && !trace.HasTimes {
		return nil, errors.New("speed scales a trace's times, and it has none: name them with --columns time=NAME, or use rate")
	}
	r := &replay{noted: trace.HasTimes || trace.HasService}
	if r.spool, err = os.CreateTemp("", "lull-trace-"); err != nil {
		return nil, err
	}
	p.timed, p.close = r, r.close

	spool := bufio.NewWriterSize(r.spool, 1<<16)
	numbers := map[string]uint32{}
	var span, longest time.Duration
	for p.messages = 0; p.load.Messages == 0 || p.messages < p.load.Messages; p.messages++ {
		a, err := trace.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err = errors.Join(err, ctx.Err()); err != nil {
			return nil, err
		}
		key, known := numbers[a.Key]
		if !known {
			if len(r.keys) == maxKeys {
				return nil, fmt.Errorf("the trace has more than %d keys: replay its first %d messages, or fewer", maxKeys, p.messages)
			}
			key = uint32(len(r.keys))
			numbers[a.Key], r.keys, demands = key, append(r.keys, a.Key), append(demands, demand{})
		}
		demands[key].add(a.Service + p.meanCost)
		span, longest = a.At, max(longest, a.Service)

		row := binary.LittleEndian.AppendUint32(spool.AvailableBuffer(), key)
		row = binary.LittleEndian.AppendUint64(row, uint64(a.At))
		if _, err := spool.Write(binary.LittleEndian.AppendUint64(row, uint64(a.Service))); err != nil {
			return nil, err
		}
	}
	p.keys, p.longest = len(r.keys), p.longest+longest
	p.settings += fmt.Sprintf(" (%d messages, %d keys", p.messages, p.keys)
	if l := p.load; span > time.Hour && l.Speed == 0 && l.Rate == 0 && l.SLO == 0 {
		return nil, fmt.Errorf("the trace lasts %v, and so would every run: give a speed (1 for real time), or fewer messages", span)
	}
	if span > 0 {
		p.settings += fmt.Sprintf(", over %v", span)
		p.recordedRate = float64(p.messages) / span.Seconds()
		if speed := p.load.Speed; p.rate == 0 && !math.IsInf(speed, 1) {
			p.rate = p.recordedRate * cmp.Or(speed, 1)
		}
	}
	p.settings += ")"
	return demands, spool.Flush()
}

func (r *replay) close() error { return errors.Join(r.spool.Close(), os.Remove(r.spool.Name())) }

func (r *replay) feeds(n int, want []uint32) []feed {
	spool := bufio.NewReaderSize(io.NewSectionReader(r.spool, 0, int64(n)*rowSize), 1<<14)
	var notes []note
	row := make([]byte, rowSize)
	return []feed{func(chunk []Keyed) ([]Keyed, error) {
		for i := range chunk {
			if _, err := io.ReadFull(spool, row); errors.Is(err, io.EOF) {
				return chunk[:i], nil
			} else if err != nil {
				return nil, err
			}
			m := Message{key: binary.LittleEndian.Uint32(row)}
			if r.noted {
				m.note = takeNote(&notes)
				m.note.due = time.Duration(binary.LittleEndian.Uint64(row[4:]))
				m.note.work = time.Duration(binary.LittleEndian.Uint64(row[12:]))
			}
			want[m.key]++
			chunk[i] = Keyed{Key: r.keys[m.key], Message: m}
		}
		return chunk, nil
	}}
}
