package storetest

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"

	"github.com/lull-go/lull/resources/eventstore"
)

// awkwardText is names that a database might confuse with each other, or read as syntax.
var awkwardText = []string{
	"a", "A", "a ", " a", "\u00e9", "e\u0301", "ключ🔑", "1", "01", "a/b", "a%2Fb", "a:b", "a.b", ".", "..",
	"$a", "{a}", "{}", "*", "a_", "a%", `'"\`, "a\n", "#?&=+,|", "_id", "null",
}

// awkward adds names that are not text, and two of the greatest length that differ in the last byte.
func awkward(limit int) []string {
	long := longest("", limit-1)
	return append(slices.Clone(awkwardText), "\x00", "a\x00", "a\x00b", "\xff", "\xfe", "\ufffd", long+"a", long+"b")
}

// longest fills a name up with bytes that neither compress nor pass for text.
func longest(prefix string, limit int) string { return prefix + string(random(limit-len(prefix))) }

func random(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b) // it never fails
	return b
}

// noise returns JSON of n bytes that hardly compresses.
func noise(n int) []byte {
	return []byte(`"` + base64.StdEncoding.EncodeToString(random(n))[:n-2] + `"`)
}

// awkwardStreams returns distinct streams whose kinds start with id.
func awkwardStreams(id string) (streams []eventstore.Stream) {
	for _, key := range awkward(eventstore.MaxKeyLength) {
		streams = append(streams, eventstore.Stream{Kind: id, Key: key})
	}
	for _, kind := range awkward(eventstore.MaxKindLength - len(id)) {
		streams = append(streams, eventstore.Stream{Kind: id + kind, Key: "k"})
	}
	// Each pair is one name to a store that joins kind and key with that separator.
	for _, s := range []string{"", "/", ":", "#", "|", ".", "-", "\x00"} {
		streams = append(streams, eventstore.Stream{Kind: id + "x" + s + "y", Key: "z"}, eventstore.Stream{Kind: id + "x", Key: "y" + s + "z"})
	}
	return streams
}

// fillAwkwardStreams gives each awkward stream one record of its own.
func fillAwkwardStreams[S eventstore.Store](r *rig[S], store S) map[eventstore.Stream][]eventstore.Record {
	streams, stored := awkwardStreams(r.id), map[eventstore.Stream][]eventstore.Record{}
	for i, stream := range streams {
		stored[stream] = records(1, fmt.Sprint(i, "\x00\xff"))
	}
	crowd := r.scaled(len(streams), 8)
	for some := range slices.Chunk(streams, crowd) {
		together(len(some), func(i int) {
			assert.NoError(r, tape{r, store, some[i]}.try(stored[some[i]]), "append to %q", some[i])
		})
	}
	return stored
}

func streamsHoldAnyBytes(r *storeRig) {
	store := r.open()
	for stream, want := range fillAwkwardStreams(r, store) {
		t := tape{r, store, stream}
		t.holds(want)
		t.finds(want, want[0].RequestID, "0\x00")
	}
}

func requestIDsHoldAnyBytes(r *storeRig) {
	t, all := tape{r, r.open(), r.stream("a")}, records(1, awkward(eventstore.MaxRequestIDLength)...)
	t.add(all[:1])
	t.add(all[1:])
	t.holds(all)
	for i, record := range all {
		t.finds(all[i:i+1], record.RequestID)
		t.refuses(records(len(all)+1, record.RequestID), fmt.Sprintf("a repeat of request id %q", record.RequestID))
	}
}

// bodiesAreExact stores JSON that a database would change or refuse if it parsed it.
func bodiesAreExact(r *storeRig) {
	bodies := []string{
		`{"b":1,"a":2,"a":3}`,
		" {\n\t\"spaced\" : [ ] } ",
		`[1.0,1e2,-0,12345678901234567890123,1e999]`,
		`{"$set":{"a.b":null},"":{},"_id":"<&>"}`,
		`"\u0000\ud800\u00e9\/é🔑"`,
		"\"\xff\"",
		`0`,
		strings.Repeat("[", 200) + strings.Repeat("]", 200),
	}
	t, all := tape{r, r.open(), r.stream("a")}, series("r", 1, len(bodies))
	for i, body := range bodies {
		all[i].Body = []byte(body)
	}
	t.add(all)
	t.holds(all)
	t.finds(all, requestIDs(all)...)
}
