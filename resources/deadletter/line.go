package deadletter

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/lull-go/lull/actors"
)

// A line begins with its format version and then, at a fixed place, the digit that says whether it
// has been removed. Removal overwrites that one byte, so no crash can leave it half done.
const (
	version     = 1
	opening     = `{"v":` // found nowhere else in a line, since a string's quotes are escaped
	preamble    = opening + `1,"removed":`
	removedAt   = len(preamble)
	removedMark = '1'
)

// ErrFormat refuses a line that a later release wrote.
var ErrFormat = errors.New("the letter is in a newer format: read it with a newer release")

var errDamaged = errors.New("the line is not a whole letter")

type record struct {
	Version  int       `json:"v"`
	Removed  int       `json:"removed"`
	Time     time.Time `json:"time"`
	Kind     exact     `json:"kind"`
	Error    exact     `json:"error"`
	Attempts int       `json:"attempts"`
	ID       exact     `json:"id,omitempty"`
	Source   exact     `json:"source,omitempty"`
	Intake   exact     `json:"intake,omitempty"`
	Sent     *[2]int64 `json:"sent,omitempty"` // Unix seconds and nanoseconds: a producer may give a year that RFC 3339 cannot hold
	Key      exact     `json:"key,omitempty"`
	Headers  []header  `json:"headers,omitempty"`
	Payload  exact     `json:"payload,omitzero"`
	Text     exact     `json:"text,omitempty"`
}

type header struct {
	Name  exact `json:"name"`
	Value exact `json:"value,omitzero"`
}

func encode(l actors.DeadLetter) ([]byte, error) {
	r := record{
		Version: version, Time: l.Time, Kind: exact(l.Kind), Error: exact(l.Error), Attempts: l.Attempts,
		ID: exact(l.ID), Source: exact(l.Source), Key: exact(l.Key), Payload: l.Payload, Text: exact(l.Text),
		Intake: exact(l.Intake),
	}
	if !l.Sent.IsZero() {
		r.Sent = &[2]int64{l.Sent.Unix(), int64(l.Sent.Nanosecond())}
	}
	for _, h := range l.Headers {
		r.Headers = append(r.Headers, header{exact(h.Name), h.Value})
	}
	return readableJSON(r)
}

func decode(line []byte) (actors.DeadLetter, error) {
	var r record
	err := json.Unmarshal(line, &r)
	if r.Version > version { // set even if a later field has changed its type
		return actors.DeadLetter{}, fmt.Errorf("%w (it has version %d, and this one reads %d)", ErrFormat, r.Version, version)
	}
	if err != nil || !bytes.HasPrefix(line, []byte(preamble)) {
		return actors.DeadLetter{}, errDamaged
	}
	l := actors.DeadLetter{
		Time: r.Time, Kind: string(r.Kind), Error: string(r.Error), Attempts: r.Attempts, Text: string(r.Text),
		Origin: actors.Origin{ID: string(r.ID), Source: string(r.Source), Intake: string(r.Intake), Key: string(r.Key), Payload: r.Payload},
	}
	if r.Sent != nil {
		l.Sent = time.Unix(r.Sent[0], r.Sent[1]).UTC()
	}
	for _, h := range r.Headers {
		l.Headers = append(l.Headers, actors.Header{Name: string(h.Name), Value: h.Value})
	}
	return l, nil
}

func isRemoved(line []byte) bool {
	return bytes.HasPrefix(line, []byte(preamble+string(removedMark)))
}

// exact is bytes that survive JSON, which would replace any in a string that are not UTF-8.
type exact []byte

type binary struct {
	Base64 []byte `json:"base64"`
}

func (e exact) MarshalJSON() ([]byte, error) {
	if utf8.Valid(e) {
		return readableJSON(string(e))
	}
	return json.Marshal(binary{e})
}

func (e *exact) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		var text string
		err := json.Unmarshal(data, &text)
		*e = exact(text)
		return err
	}
	var b binary
	err := json.Unmarshal(data, &b)
	*e = b.Base64
	return err
}

// readableJSON returns one line of JSON, in which <, > and & are left as they are.
func readableJSON[T record | string](value T) ([]byte, error) {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return line.Bytes(), err
}
