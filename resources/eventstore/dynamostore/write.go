package dynamostore

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"

	"github.com/lull-go/lull/resources/eventstore"
)

var absent = aws.String("attribute_not_exists(" + partitionKey + ")")

// Append gives each stream a transaction of its own. Sharing one would save no capacity, and one
// stream's conflict would cancel, and charge for, the writes of all.
func (d *driver) Append(ctx context.Context, batch []eventstore.Append, results []error) error {
	var appends sync.WaitGroup
	for i, a := range batch {
		appends.Go(func() { results[i] = d.append(ctx, a) })
	}
	appends.Wait()
	return nil
}

// append never says "not written": whatever the SDK's last try met, an earlier one may have landed.
func (d *driver) append(ctx context.Context, a eventstore.Append) error {
	write := []byte(rand.Text())
	actions := d.transaction(a, write)
	return persist(ctx, func() (again bool, err error) {
		_, err = d.client.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: actions})
		cancelled, ok := errors.AsType[*types.TransactionCanceledException](err)
		if !ok {
			return is[*types.TransactionInProgressException](err), err
		}
		conflict := false
		for _, reason := range cancelled.CancellationReasons {
			switch aws.ToString(reason.Code) {
			case "ConditionalCheckFailed":
				if bytes.Equal(blobOf(reason.Item["write"]), write) {
					return false, nil // it has met itself
				}
				conflict = true
			case "TransactionConflict", "ThrottlingError", "ProvisionedThroughputExceeded":
				again = true
			}
		}
		if conflict && !again { // an item that was not looked at might have shown this very write
			return false, eventstore.ErrConflict
		}
		return again, err
	})
}

func (d *driver) transaction(a eventstore.Append, write []byte) (actions []types.TransactWriteItem) {
	put := func(sort string, attributes item) *types.Put {
		p := &types.Put{TableName: &d.table, Item: at(a.Stream, sort, attributes), ConditionExpression: absent}
		actions = append(actions, types.TransactWriteItem{Put: p})
		return p
	}
	head := put(headKey, item{"seq": number(a.Records[len(a.Records)-1].Seq)})
	if last := a.Records[0].Seq - 1; last > 0 {
		head.ConditionExpression, head.ExpressionAttributeValues = aws.String("seq = :last"), item{":last": number(last)}
	}
	for _, r := range a.Records {
		put(recordKey(r.Seq), item{"seq": number(r.Seq), "request": blob([]byte(r.RequestID)), "body": blob(r.Body)})
		request := put(requestKey(r.RequestID), item{"seq": number(r.Seq), "write": blob(write)})
		request.ReturnValuesOnConditionCheckFailure = types.ReturnValuesOnConditionCheckFailureAllOld
	}
	return actions
}

// SaveSnapshots makes a request for each, because BatchWriteItem takes no conditions.
func (d *driver) SaveSnapshots(ctx context.Context, snapshots []eventstore.Snapshot) error {
	var puts errgroup.Group
	puts.SetLimit(limits.BatchAppends)
	for _, s := range snapshots {
		puts.Go(func() error {
			_, err := d.client.PutItem(ctx, &dynamodb.PutItemInput{
				TableName:                 &d.table,
				Item:                      at(s.Stream, snapshotKey, item{"seq": number(s.Seq), "body": blob(s.Body)}),
				ConditionExpression:       aws.String(*absent + " OR seq <= :seq"),
				ExpressionAttributeValues: item{":seq": number(s.Seq)},
			})
			if is[*types.ConditionalCheckFailedException](err) {
				return nil
			}
			return err
		})
	}
	return puts.Wait()
}
