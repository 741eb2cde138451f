package mongostore

import (
	"encoding/binary"

	"github.com/lull-go/lull/resources/eventstore"
)

// appendRecords bounds a document's records. It is part of the format: see ReadLog.
const appendRecords = 256

// document is one append, which makes it atomic. Names are binary, as they need not be text.
type document struct {
	// First and Last are the places of its records in the log, which counts from 1 with no gaps.
	First int64 `bson:"_id"`
	Last  int64 `bson:"last"`

	Kind    []byte   `bson:"kind"`
	Key     []byte   `bson:"key"`
	Records []record `bson:"records"`
	// Keys has a seqKey and a requestKey for each record. Its index is unique.
	Keys [][]byte `bson:"keys"`
}

type record struct {
	Seq       int64  `bson:"seq"`
	RequestID []byte `bson:"request"`
	Body      []byte `bson:"body"`
}

func newDocument(a eventstore.Append) *document {
	doc := &document{Kind: []byte(a.Stream.Kind), Key: []byte(a.Stream.Key)}
	for _, r := range a.Records {
		doc.Records = append(doc.Records, record{r.Seq, []byte(r.RequestID), r.Body})
		doc.Keys = append(doc.Keys, seqKey(a.Stream, r.Seq), requestKey(a.Stream, r.RequestID))
	}
	return doc
}

func (doc *document) stream() eventstore.Stream {
	return eventstore.Stream{Kind: string(doc.Kind), Key: string(doc.Key)}
}

func (r record) decode() eventstore.Record {
	return eventstore.Record{Seq: r.Seq, RequestID: string(r.RequestID), Body: r.Body}
}

// streamKey is a prefix of no other stream's. It has room for that many more bytes.
func streamKey(s eventstore.Stream, room int) []byte {
	key := make([]byte, 0, 4+len(s.Kind)+len(s.Key)+room)
	key = append(binary.BigEndian.AppendUint16(key, uint16(len(s.Kind))), s.Kind...)
	return append(binary.BigEndian.AppendUint16(key, uint16(len(s.Key))), s.Key...)
}

// seqKey sorts by number within a stream: MongoDB orders binary data by length, then by bytes.
func seqKey(s eventstore.Stream, seq int64) []byte {
	return binary.BigEndian.AppendUint64(append(streamKey(s, 9), '#'), uint64(seq))
}

func requestKey(s eventstore.Stream, id string) []byte {
	return append(append(streamKey(s, 1+len(id)), '@'), id...)
}
