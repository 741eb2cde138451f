package intake

import (
	"cmp"
	"context"
	"errors"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/internal/host"
	"github.com/lull-go/lull/internal/telemetry"
)

func (in *Intake) observe() *telemetry.Intake {
	t := in.traits
	return host.Telemetry(in.root).Intake(telemetry.Source{
		Name: t.Name, System: t.System, Destination: cmp.Or(t.Destination, t.Name), Group: t.Group,
		Parts: func(part func(string, int, int, int64)) {
			for _, p := range in.Parts() {
				part(p.Name, p.Held, p.Room.Records, p.Lag)
			}
		},
		Outages: func() int {
			in.mu.Lock()
			defer in.mu.Unlock()
			return in.outages
		},
	})
}

func (t *term) fetch(ctx context.Context, room Room) ([]Record, error) {
	began := t.in.telemetry.Now()
	records, err := t.reader.Fetch(ctx, room)
	t.in.telemetry.Polled(ctx, began, len(records), unless(ErrTermOver, err))
	return records, err
}

func (t *term) settle(ctx context.Context, batch *Batch) error {
	began := t.in.telemetry.Now()
	err := t.reader.Settle(ctx, batch)
	t.in.telemetry.Acknowledged(ctx, began, err)
	return err
}

func (p *parcel[M]) decode() (M, error) {
	observed := p.term.in.telemetry
	began := observed.Decoding()
	message, err := p.route.open(&p.Record)
	observed.Decoded(began, unless(actors.ErrRejected, err))
	return message, err
}

// unless returns err, or nil if it is the one that is no failure.
func unless(expected, err error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}
