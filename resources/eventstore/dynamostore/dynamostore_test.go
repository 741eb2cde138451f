package dynamostore

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/internal/fakeclock"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor"
)

// script gives the answers that DynamoDB can give and an emulator does not. The last of each sort
// is repeated.
type script struct {
	Client
	statuses     []types.TableStatus // "" for "not found"
	pages        []*dynamodb.QueryOutput
	batches      []*dynamodb.BatchGetItemOutput
	transactions []error

	creations int
	asked     [][]item               // by each BatchGetItem
	from      []types.AttributeValue // by each Query
}

func next[T any](answers *[]T) T {
	answer := (*answers)[0]
	if len(*answers) > 1 {
		*answers = (*answers)[1:]
	}
	return answer
}

func (s *script) DescribeTable(context.Context, *dynamodb.DescribeTableInput, ...func(*dynamodb.Options)) (*dynamodb.DescribeTableOutput, error) {
	if status := next(&s.statuses); status != "" {
		return &dynamodb.DescribeTableOutput{Table: &types.TableDescription{TableStatus: status}}, nil
	}
	return nil, &types.ResourceNotFoundException{}
}

func (s *script) CreateTable(context.Context, *dynamodb.CreateTableInput, ...func(*dynamodb.Options)) (*dynamodb.CreateTableOutput, error) {
	s.creations++
	return nil, &types.ResourceInUseException{}
}

func (s *script) Query(_ context.Context, in *dynamodb.QueryInput, _ ...func(*dynamodb.Options)) (*dynamodb.QueryOutput, error) {
	s.from = append(s.from, in.ExpressionAttributeValues[":first"])
	return next(&s.pages), nil
}

func (s *script) BatchGetItem(_ context.Context, in *dynamodb.BatchGetItemInput, _ ...func(*dynamodb.Options)) (*dynamodb.BatchGetItemOutput, error) {
	s.asked = append(s.asked, in.RequestItems["t"].Keys)
	return next(&s.batches), nil
}

func (s *script) TransactWriteItems(context.Context, *dynamodb.TransactWriteItemsInput, ...func(*dynamodb.Options)) (*dynamodb.TransactWriteItemsOutput, error) {
	return nil, next(&s.transactions)
}

var stream = eventstore.Stream{Kind: "k", Key: "a"}

func (s *script) driver() *driver { return &driver{client: s, table: "t"} }

func numbered(seqs ...int64) (items []item) {
	for _, seq := range seqs {
		items = append(items, item{"seq": number(seq)})
	}
	return items
}

func seqsOf(records []eventstore.Record) (seqs []int64) {
	for _, r := range records {
		seqs = append(seqs, r.Seq)
	}
	return slices.Sorted(slices.Values(seqs))
}

func TestStartNamesEachMistake(t *testing.T) {
	root := supervisor.New(supervisor.Config{})
	New(root, Config{})
	err := root.Start(context.Background())
	require.ErrorContains(t, err, "Client is nil")
	require.ErrorContains(t, err, "Table is empty")
}

func TestANewTableIsAwaitedEvenWhileItIsNotFound(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		s := &script{statuses: []types.TableStatus{"", "", types.TableStatusCreating, types.TableStatusActive}}
		table, err := s.driver().awaitTable(t.Context())
		require.NoError(t, err)
		require.Equal(t, types.TableStatusActive, table.TableStatus)
		require.Equal(t, 1, s.creations)
	})
}

func TestLoadFollowsPagesAndWaitsOutAHalfVisibleTransaction(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		s := &script{pages: []*dynamodb.QueryOutput{
			{Items: numbered(1), LastEvaluatedKey: numbered(1)[0]}, {Items: numbered(2, 4)}, {Items: numbered(3, 4)},
		}}
		records, err := s.driver().Load(t.Context(), stream, 0, 10)
		require.NoError(t, err)
		require.Equal(t, []int64{1, 2, 3, 4}, seqsOf(records))
		require.Equal(t, []types.AttributeValue{text(recordKey(1)), text(recordKey(2)), text(recordKey(3))}, s.from)
	})
}

func TestAGapThatStaysIsAnError(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		s := &script{pages: []*dynamodb.QueryOutput{{Items: numbered(1, 3)}, {Items: numbered(3)}}}
		_, err := s.driver().Load(t.Context(), stream, 0, 10)
		require.ErrorContains(t, err, "record 2 is missing")
	})
}

func TestFindAsksAgainForUnreadKeysAndForARecordThatIsNotYetVisible(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		read := func(seqs ...int64) *dynamodb.BatchGetItemOutput {
			return &dynamodb.BatchGetItemOutput{Responses: map[string][]item{"t": numbered(seqs...)}}
		}
		throttled, unread := read(1), []item{at(stream, requestKey("b"), item{})}
		throttled.UnprocessedKeys = map[string]types.KeysAndAttributes{"t": {Keys: unread}}
		s := &script{batches: []*dynamodb.BatchGetItemOutput{throttled, read(2), read(1), read(2, 1)}}
		records, err := s.driver().Find(t.Context(), stream, []string{"a", "b"})
		require.NoError(t, err)
		require.Equal(t, []int64{1, 2}, seqsOf(records))
		require.Equal(t, unread, s.asked[1])

		s.batches = []*dynamodb.BatchGetItemOutput{throttled}
		_, err = s.driver().Find(t.Context(), stream, []string{"a", "b"})
		require.ErrorContains(t, err, "left 1 items unread")
	})
}

func TestOnlyAFailedConditionIsAConflict(t *testing.T) {
	cancelled := func(codes ...string) error {
		err := &types.TransactionCanceledException{}
		for _, code := range codes {
			err.CancellationReasons = append(err.CancellationReasons, types.CancellationReason{Code: &code})
		}
		return err
	}
	busy, failed := cancelled("TransactionConflict", "None"), cancelled("None", "ConditionalCheckFailed")
	for _, c := range []struct {
		answers []error
		want    error
	}{
		{[]error{busy, cancelled("ThrottlingError"), &types.TransactionInProgressException{}, nil}, nil},
		{[]error{busy, failed}, eventstore.ErrConflict},
		{[]error{cancelled("ConditionalCheckFailed", "TransactionConflict"), nil}, nil},
		{[]error{busy}, resources.ErrOutcomeUnknown},
		{[]error{&types.InternalServerError{}, nil}, resources.ErrOutcomeUnknown},
	} {
		fakeclock.Test(t, func(t *testing.T) {
			root := supervisor.New(supervisor.Config{})
			store := eventstore.New(root, "t", (&script{transactions: c.answers}).driver(), limits)
			require.NoError(t, root.Start(t.Context()))
			defer func() { _, _ = root.Force() }()
			err := store.Append(t.Context(), eventstore.Append{Stream: stream, Records: []eventstore.Record{{Seq: 1, RequestID: "r"}}})
			require.ErrorIs(t, err, c.want, "after %v", c.answers)
		})
	}
}

// FuzzLoad checks that an item which is not the next record is never taken for it.
func FuzzLoad(f *testing.F) {
	f.Add("1", []byte("r"), []byte("{}"))
	f.Add("1e0", []byte{}, []byte{})
	f.Fuzz(func(t *testing.T, seq string, request, body []byte) {
		fakeclock.Test(t, func(t *testing.T) {
			stored := item{"seq": &types.AttributeValueMemberN{Value: seq}, "request": blob(request), "body": blob(body)}
			s := &script{pages: []*dynamodb.QueryOutput{{Items: []item{stored}}}}
			records, err := s.driver().Load(t.Context(), stream, 0, 10)
			require.Equal(t, strings.TrimLeft(strings.TrimPrefix(seq, "+"), "0") == "1", err == nil, err)
			if err == nil {
				require.Equal(t, []eventstore.Record{{Seq: 1, RequestID: string(request), Body: append([]byte{}, body...)}}, records)
			}
		})
	})
}
