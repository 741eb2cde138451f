package redisintake

import (
	"bytes"
	"errors"
	"strconv"
	"time"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/intake"
	"github.com/lull-go/lull/internal/redisclient"
)

// page is the reply to one XREADGROUP. It is read raw because go-redis makes a map of each entry,
// which loses the order of headers and those that repeat, and costs more than handling the entry.
type page struct {
	stream  string
	records []intake.Record
	trimmed []string // ids that are pending and have no entry
	last    string   // the last id of either sort
	bytes   int

	headers []actors.Header // scratch: the previous entry's, whose names the next will likely share
}

// parse replaces the page's content. No record refers to reply, so one that waits long in a
// mailbox keeps no other alive.
func (p *page) parse(reply []byte) error {
	clear(p.records)
	p.records, p.trimmed, p.bytes = p.records[:0], p.trimmed[:0], len(reply)
	if refusal, ok := bytes.CutPrefix(reply, []byte("-")); ok {
		return errors.New(string(bytes.TrimSpace(refusal)))
	}
	in := scanner{rest: reply}
	inPairs := bytes.HasPrefix(reply, []byte("*")) // RESP2 has no maps
	for streams := in.length(); streams > 0 && !in.broken; streams-- {
		if inPairs {
			in.length()
		}
		in.text() // the name: a pass has no entries, so all are the stream's
		for entries := in.length(); entries > 0 && !in.broken; entries-- {
			p.parseEntry(&in)
		}
	}
	if in.broken || len(in.rest) > 0 {
		return errors.New("the reply to XREADGROUP has an unknown shape")
	}
	return nil
}

func (p *page) parseEntry(in *scanner) {
	in.length()
	id := in.text()
	fields := in.length()
	if fields < 0 {
		p.last = string(id)
		p.trimmed = append(p.trimmed, p.last)
		return
	}
	milliseconds, _, _ := bytes.Cut(id, []byte("-"))
	ms, _ := strconv.ParseInt(string(milliseconds), 10, 64) // an id too large for a time gets the latest
	r := intake.Record{Stream: p.stream, Time: time.UnixMilli(ms)}

	var key []byte
	var hasKey, hasValue bool
	headers, size := 0, 0
	for ; fields > 0 && !in.broken; fields -= 2 {
		switch name, value := in.text(), in.text(); {
		case !hasKey && string(name) == redisclient.KeyField:
			key, hasKey = value, true
		case !hasValue && string(name) == redisclient.ValueField:
			r.Value, hasValue = value, true
		default:
			if headers == len(p.headers) {
				p.headers = append(p.headers, actors.Header{})
			}
			h := &p.headers[headers]
			if h.Value = value; h.Name != string(name) {
				h.Name = string(name)
			}
			headers, size = headers+1, size+len(value)
		}
	}

	names := string(id) + string(key) // one allocation
	r.Ref, r.Key = names[:len(id)], names[len(id):]
	p.last = r.Ref
	own := make([]byte, 0, size+len(r.Value))
	keep := func(b []byte) []byte {
		own = append(own, b...)
		return own[len(own)-len(b) : len(own) : len(own)]
	}
	if r.Value = keep(r.Value); headers > 0 {
		r.Headers = make([]actors.Header, headers)
	}
	for i := range headers {
		h := &p.headers[i]
		r.Headers[i], h.Value = actors.Header{Name: h.Name, Value: keep(h.Value)}, nil
	}
	p.records = append(p.records, r)
}

// scanner reads the arrays, maps, nulls and strings of RESP2 and RESP3.
type scanner struct {
	rest   []byte
	broken bool
}

// length reads the line that begins a value. It returns -1 for a null.
func (s *scanner) length() int {
	n := 0
	for i := 1; i < len(s.rest)-1; i++ {
		if c := s.rest[i]; c != '\r' {
			n = 10*n + int(c-'0')
			continue
		}
		if s.rest[0] == '_' || s.rest[1] == '-' {
			n = -1
		}
		s.rest = s.rest[i+2:]
		return n
	}
	s.broken = true
	return 0
}

func (s *scanner) text() []byte {
	n := s.length()
	if n < 0 || n > len(s.rest)-2 {
		s.broken = true
		return nil
	}
	text := s.rest[:n]
	s.rest = s.rest[n+2:]
	return text
}
