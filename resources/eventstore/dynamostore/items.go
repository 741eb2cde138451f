package dynamostore

import (
	"encoding/binary"
	"fmt"
	"net/url"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/lull-go/lull/resources/eventstore"
)

// A stream is one partition. These are its sort keys, and the attributes that go with them:
//
//	head          seq, the number of the last record
//	record#NUMBER seq, request, body
//	request#ID    seq, and write, which names the append that stored it
//	snapshot      seq, body
const (
	partitionKey = "pk"
	sortKey      = "sk"
	headKey      = "head"
	snapshotKey  = "snapshot"
)

func recordKey(seq int64) string  { return fmt.Sprintf("record#%019d", seq) }
func requestKey(id string) string { return "request#" + url.QueryEscape(id) }

type item = map[string]types.AttributeValue

// partition is binary because the longest names, escaped as text, would not fit in a key.
func partition(s eventstore.Stream) types.AttributeValue {
	return blob(append(binary.AppendUvarint(nil, uint64(len(s.Kind))), s.Kind+s.Key...))
}

// at returns the attributes with the primary key of an item added.
func at(s eventstore.Stream, sort string, attributes item) item {
	attributes[partitionKey], attributes[sortKey] = partition(s), text(sort)
	return attributes
}

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func blob(b []byte) types.AttributeValue {
	if b == nil {
		b = []byte{} // or it would be sent as null
	}
	return &types.AttributeValueMemberB{Value: b}
}

func number(n int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}
}

func blobOf(v types.AttributeValue) []byte {
	if b, ok := v.(*types.AttributeValueMemberB); ok {
		return b.Value
	}
	return nil
}

func numberOf(v types.AttributeValue) (n int64) {
	if digits, ok := v.(*types.AttributeValueMemberN); ok {
		n, _ = strconv.ParseInt(digits.Value, 10, 64) // zero, which numbers nothing, if it is not ours
	}
	return n
}

func recordOf(i item) eventstore.Record {
	return eventstore.Record{Seq: numberOf(i["seq"]), RequestID: string(blobOf(i["request"])), Body: blobOf(i["body"])}
}
