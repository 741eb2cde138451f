package dynamostore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/lull-go/lull/internal/dynamotable"
	"github.com/lull-go/lull/internal/pause"
	"github.com/lull-go/lull/resources/eventstore"
)

const (
	// format is the version of the table's layout. It is kept in an item of its own.
	format    = 1
	formatKey = "format"

	creationPoll = 500 * time.Millisecond
)

// definition has no table's name.
var definition = func() (input dynamodb.CreateTableInput) {
	_ = json.Unmarshal([]byte(dynamotable.Definition), &input) // a constant
	return input
}()

func (d *driver) open(ctx context.Context) error {
	table, err := d.awaitTable(ctx)
	if err != nil {
		return err
	}
	if !hasOurKeys(table) {
		return errors.New("the table is not an event store's: it needs the partition key pk (binary) and the sort key sk (string)")
	}
	return d.checkFormat(ctx)
}

// awaitTable creates the table if it must, and waits until it can be used. Others may do the same.
func (d *driver) awaitTable(ctx context.Context) (*types.TableDescription, error) {
	for created := false; ; {
		described, err := d.client.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &d.table})
		switch {
		case err == nil && described.Table.TableStatus != types.TableStatusCreating:
			return described.Table, nil
		case err != nil && !is[*types.ResourceNotFoundException](err):
			return nil, err
		case err != nil && !created:
			input := definition
			input.TableName = &d.table
			_, err = d.client.CreateTable(ctx, &input)
			if created = err == nil || is[*types.ResourceInUseException](err); !created {
				return nil, fmt.Errorf("the table does not exist, and could not be created: %w", err)
			}
		default: // a new table may also be "not found" for a while
			if err := pause.For(ctx, creationPoll); err != nil {
				return nil, fmt.Errorf("the table is still being created: %w", err)
			}
		}
	}
}

func hasOurKeys(table *types.TableDescription) bool {
	for i, key := range definition.KeySchema {
		placed := slices.ContainsFunc(table.KeySchema, func(k types.KeySchemaElement) bool {
			return *k.AttributeName == *key.AttributeName && k.KeyType == key.KeyType
		})
		typed := slices.ContainsFunc(table.AttributeDefinitions, func(a types.AttributeDefinition) bool {
			return *a.AttributeName == *key.AttributeName && a.AttributeType == definition.AttributeDefinitions[i].AttributeType
		})
		if !placed || !typed {
			return false
		}
	}
	return true
}

// checkFormat marks a new table with its format, and refuses a newer one.
func (d *driver) checkFormat(ctx context.Context) error {
	var nowhere eventstore.Stream
	stored, err := d.get(ctx, nowhere, formatKey)
	if err == nil && stored == nil {
		_, err = d.client.PutItem(ctx, &dynamodb.PutItemInput{
			TableName: &d.table, Item: at(nowhere, formatKey, item{"version": number(format)}), ConditionExpression: absent,
		})
		if is[*types.ConditionalCheckFailedException](err) {
			stored, err = d.get(ctx, nowhere, formatKey)
		}
	}
	if version := numberOf(stored["version"]); version > format {
		return fmt.Errorf("the table has format %d: %w", version, eventstore.ErrFormat)
	}
	return err
}
