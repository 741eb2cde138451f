package producer

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/lull-go/lull/actors"
)

// DeadLetterHeader holds, as JSON, why a message is a dead letter: its format (1), time, kind,
// source, intake, error and attempts. It is one header because SQS allows only ten.
const DeadLetterHeader = "dead-letter"

const longestError = 2048

// DeadLetters returns a sink that publishes each letter with its own key, value, headers and id,
// and a [DeadLetterHeader]. Publishing such a message to its source again redrives it.
func (p *Producer) DeadLetters() actors.DeadLetterSink { return sink{p} }

type sink struct{ *Producer }

func (s sink) Put(ctx context.Context, l actors.DeadLetter) error {
	why, err := json.Marshal(struct {
		Format   int       `json:"format"`
		Time     time.Time `json:"time"`
		Kind     string    `json:"kind"`
		Source   string    `json:"source"`
		Intake   string    `json:"intake,omitempty"`
		Error    string    `json:"error"`
		Attempts int       `json:"attempts"`
	}{1, l.Time, l.Kind, l.Source, l.Intake, strings.ToValidUTF8(l.Error[:min(len(l.Error), longestError)], ""), l.Attempts})
	if err != nil {
		return err
	}
	headers := slices.DeleteFunc(slices.Clone(l.Headers), func(h actors.Header) bool { return h.Name == DeadLetterHeader })
	headers = append(headers, actors.Header{Name: DeadLetterHeader, Value: why})
	return s.Publish(ctx, Message{Key: l.Key, Value: l.Payload, Headers: headers, ID: l.ID})
}
