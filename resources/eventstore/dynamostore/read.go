package dynamostore

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/lull-go/lull/resources/eventstore"
)

// maxBatchKeys is how many items one BatchGetItem may ask for.
const maxBatchKeys = 100

// Load reads again when it meets a gap. A transaction's items appear one by one, so a query that
// overlaps it can see a record without the one before. A gap that stays is an error.
func (d *driver) Load(ctx context.Context, s eventstore.Stream, after int64, limit int) (records []eventstore.Record, err error) {
	err = persist(ctx, func() (again bool, err error) {
		for more := true; more && len(records) < limit && after < math.MaxInt64; {
			page, err := d.client.Query(ctx, &dynamodb.QueryInput{
				TableName:              &d.table,
				ConsistentRead:         aws.Bool(true),
				Limit:                  aws.Int32(int32(min(limit-len(records), math.MaxInt32))),
				KeyConditionExpression: aws.String("pk = :stream AND sk BETWEEN :first AND :last"),
				ExpressionAttributeValues: item{
					":stream": partition(s), ":first": text(recordKey(after + 1)), ":last": text(recordKey(math.MaxInt64)),
				},
			})
			if err != nil {
				return false, err
			}
			for _, i := range page.Items {
				r := recordOf(i)
				if r.Seq != after+1 {
					return true, fmt.Errorf("record %d is missing from the table", after+1)
				}
				records, after = append(records, r), r.Seq
			}
			more = len(page.LastEvaluatedKey) > 0
		}
		return false, nil
	})
	if err != nil {
		return nil, err
	}
	return records, nil
}

func (d *driver) Find(ctx context.Context, s eventstore.Stream, requestIDs []string) (records []eventstore.Record, err error) {
	var keys []item
	for _, id := range requestIDs {
		keys = append(keys, at(s, requestKey(id), item{}))
	}
	requests, err := d.getAll(ctx, keys)
	if err != nil {
		return nil, err
	}
	keys = nil
	for _, request := range requests {
		keys = append(keys, at(s, recordKey(numberOf(request["seq"])), item{}))
	}
	var found []item
	err = persist(ctx, func() (again bool, err error) { // as in Load, a request may appear before its record
		if found, err = d.getAll(ctx, keys); err == nil && len(found) < len(keys) {
			return true, errors.New("the record of a request is missing from the table")
		}
		return false, err
	})
	if err != nil {
		return nil, err
	}
	for _, i := range found {
		records = append(records, recordOf(i))
	}
	return records, nil
}

// getAll returns the items that exist, in no order. DynamoDB leaves keys unread when an answer
// reaches 16 MiB, and when it throttles.
func (d *driver) getAll(ctx context.Context, keys []item) (items []item, err error) {
	for unread := range slices.Chunk(keys, maxBatchKeys) {
		err := persist(ctx, func() (again bool, err error) {
			answer, err := d.client.BatchGetItem(ctx, &dynamodb.BatchGetItemInput{
				RequestItems: map[string]types.KeysAndAttributes{d.table: {Keys: unread, ConsistentRead: aws.Bool(true)}},
			})
			if err != nil {
				return false, err
			}
			for _, read := range answer.Responses { // of one table, by name or by ARN
				items = append(items, read...)
			}
			for _, left := range answer.UnprocessedKeys {
				if unread = left.Keys; len(unread) > 0 {
					return true, fmt.Errorf("DynamoDB left %d items unread: the table may lack read capacity", len(unread))
				}
			}
			return false, nil
		})
		if err != nil {
			return nil, err
		}
	}
	return items, nil
}

func (d *driver) LoadSnapshot(ctx context.Context, s eventstore.Stream) (eventstore.Snapshot, error) {
	stored, err := d.get(ctx, s, snapshotKey)
	return eventstore.Snapshot{Stream: s, Seq: numberOf(stored["seq"]), Body: blobOf(stored["body"])}, err
}

// get returns nil if there is no such item.
func (d *driver) get(ctx context.Context, s eventstore.Stream, sort string) (item, error) {
	answer, err := d.client.GetItem(ctx, &dynamodb.GetItemInput{TableName: &d.table, Key: at(s, sort, item{}), ConsistentRead: aws.Bool(true)})
	if err != nil || len(answer.Item) == 0 {
		return nil, err
	}
	return answer.Item, nil
}
