package searchstore

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"strconv"

	"github.com/lull-go/lull/resources/eventstore"
)

// prefix begins the ids of a stream's documents. It is a hash, as an id has at most 512 bytes.
type prefix string

func prefixOf(s eventstore.Stream) prefix {
	sum := sha256.Sum256(append(binary.AppendUvarint(nil, uint64(len(s.Kind))), s.Kind+s.Key...))
	return prefix(base64.RawURLEncoding.EncodeToString(sum[:]))
}

func (p prefix) head() string            { return string(p) + ".head" }
func (p prefix) snapshot() string        { return string(p) + ".snapshot" }
func (p prefix) record(seq int64) string { return string(p) + ".record." + strconv.FormatInt(seq, 10) }

func (p prefix) request(id string) string {
	return string(p) + ".request." + base64.RawURLEncoding.EncodeToString([]byte(id))
}

// head is a stream's one document that changes.
type head struct {
	// Kind and Key are for whoever inspects the index. Names are bytes, as they need not be text.
	Kind []byte `json:"kind"`
	Key  []byte `json:"key"`
	// Last is the number of the stream's last record.
	Last int64 `json:"last"`
	// Pending is the latest append, until its records and requests have documents of their own.
	Pending []record `json:"pending,omitempty"`
	// Write names that append, so that its writer can tell it from a rival's.
	Write string `json:"write,omitempty"`
}

type record struct {
	Seq     int64  `json:"seq"`
	Request []byte `json:"request"`
	Body    []byte `json:"body"`
}

// request says which record has a request id, and which append stored it.
type request struct {
	Seq   int64  `json:"seq"`
	Write string `json:"write"`
}

type snapshot struct {
	Seq  int64  `json:"seq"`
	Body []byte `json:"body"`
}

// How many documents one read asks for, of those that can be large and of the others.
const (
	largePerRead = 64
	smallPerRead = 1024
)
