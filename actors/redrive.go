package actors

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/lull-go/lull/internal/host"
	"github.com/lull-go/lull/internal/shape"
)

// Redrive gives the letter with a ref, in the kind's [DeadLetterStore], to [Kind.Resend], and
// removes it once that has succeeded. After any error the letter is still there.
func (k *Kind[M, R]) Redrive(ctx context.Context, ref string) error {
	store, ok := k.cfg.DeadLetters.(DeadLetterStore)
	if !ok {
		return fmt.Errorf("%s: %w that can be read back", k.name, ErrNoSink)
	}
	ctx, release, err := k.root.Lease(ctx) // or a stop could close the store ahead of the removal
	if err != nil {
		return err
	}
	defer release()
	if _, busy := k.redriving.LoadOrStore(ref, nil); busy {
		return fmt.Errorf("dead letter %s is already being redriven", ref)
	}
	defer k.redriving.Delete(ref)

	letter, err := store.Get(ctx, ref)
	if err != nil {
		return err
	}
	if letter.Kind != k.name {
		return fmt.Errorf("dead letter %s is for %q, not %q", ref, letter.Kind, k.name)
	}
	if err := k.Resend(ctx, letter); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), k.cfg.AskTimeout)
	defer cancel()
	if err := store.Remove(ctx, ref); err != nil {
		return fmt.Errorf("dead letter %s was handled, but could not be removed: %w", ref, err)
	}
	return nil
}

// Resend gives a dead letter one attempt, as an Ask, under its original request id. It returns nil
// if the handler succeeds or rejects it. The letter goes behind its key's waiting messages.
//
// A record goes through the decoder of the intake that delivered it. A message that was sent in
// process is read from its JSON, and refused if JSON cannot bring it back whole: if its type has
// unexported fields, or it has a value in an interface.
func (k *Kind[M, R]) Resend(ctx context.Context, letter DeadLetter) error {
	if letter.Intake != "" {
		return k.resendRecord(ctx, letter.Origin)
	}
	message, err := shape.FromJSON[M](letter.Payload)
	if !errors.Is(err, shape.ErrInterface) && letter.Source != fmt.Sprintf("%T", message) {
		err = fmt.Errorf("it came from %s", letter.Source)
	}
	if err != nil {
		return fmt.Errorf("the letter cannot be read as a %v, so send its message again from your own code: %w", reflect.TypeFor[M](), err)
	}
	if _, err = k.Ask(ctx, letter.Key, message); final(err) {
		return nil
	}
	return err
}

// resender is what package intake registers for each intake.
type resender interface {
	Name() string
	Resend(ctx context.Context, record Origin) error
}

// resending marks the context of a record on its way back through an intake's route, whose target
// may wrap the parcel before it reaches Deliver.
type resending struct{}

func (b *base) resendRecord(ctx context.Context, record Origin) error {
	for _, intake := range host.Registered[resender](b.root) {
		if intake.Name() == record.Intake {
			return intake.Resend(context.WithValue(ctx, resending{}, true), record)
		}
	}
	return fmt.Errorf("the letter needs the decoder of intake %q, which this runtime does not have", record.Intake)
}

func (k *Kind[M, R]) askParcel(ctx context.Context, key string, parcel Parcel[M]) error {
	var none M
	_, err := k.ask(ctx, key, none, parcel)
	if !final(err) {
		return err
	}
	parcel.Close(Acknowledged)
	return nil
}
