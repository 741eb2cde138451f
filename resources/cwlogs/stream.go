package cwlogs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"
)

// Client is the part of [cloudwatchlogs.Client] that a buffer uses.
type Client interface {
	CreateLogStream(context.Context, *cloudwatchlogs.CreateLogStreamInput, ...func(*cloudwatchlogs.Options)) (*cloudwatchlogs.CreateLogStreamOutput, error)
	PutLogEvents(context.Context, *cloudwatchlogs.PutLogEventsInput, ...func(*cloudwatchlogs.Options)) (*cloudwatchlogs.PutLogEventsOutput, error)
}

type stream struct {
	client      Client
	group, name string
}

func (s stream) create(ctx context.Context) error {
	_, err := s.client.CreateLogStream(ctx, &cloudwatchlogs.CreateLogStreamInput{LogGroupName: &s.group, LogStreamName: &s.name})
	switch {
	case is[*types.ResourceAlreadyExistsException](err):
		return nil
	case is[*types.ResourceNotFoundException](err):
		return fmt.Errorf("the log group must exist: %w", err)
	}
	return err
}

func (s stream) put(ctx context.Context, batch []event) (refused int, err error) {
	slices.SortStableFunc(batch, func(a, b event) int { return cmp.Compare(a.millis, b.millis) })
	in := &cloudwatchlogs.PutLogEventsInput{LogGroupName: &s.group, LogStreamName: &s.name, LogEvents: make([]types.InputLogEvent, len(batch))}
	for i, e := range batch {
		in.LogEvents[i] = types.InputLogEvent{Timestamp: &e.millis, Message: &e.message}
	}
	out, err := s.client.PutLogEvents(ctx, in)
	if is[*types.ResourceNotFoundException](err) { // it was deleted, or start-up did not get this far
		if err = s.create(ctx); err == nil {
			out, err = s.client.PutLogEvents(ctx, in)
		}
	}
	switch {
	case is[*types.InvalidParameterException](err):
		return len(batch), err
	case err != nil:
		return 0, err
	}
	if refused = rejected(out.RejectedLogEventsInfo, len(batch)); refused > 0 {
		return refused, fmt.Errorf("the service refused %d lines as too old or too new: check the clock", refused)
	}
	return 0, nil
}

// rejected counts the events, of n, that lie outside the range that the service accepted.
func rejected(info *types.RejectedLogEventsInfo, n int) int {
	if info == nil {
		return 0
	}
	from, to := int(max(aws.ToInt32(info.TooOldLogEventEndIndex), aws.ToInt32(info.ExpiredLogEventEndIndex))), n
	if info.TooNewLogEventStartIndex != nil {
		to = min(n, int(*info.TooNewLogEventStartIndex))
	}
	return n - max(0, to-from)
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
