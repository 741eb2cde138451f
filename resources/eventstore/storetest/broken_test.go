package storetest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/memstore"
)

type (
	ctx      = context.Context
	stream   = eventstore.Stream
	record   = eventstore.Record
	batch    = []eventstore.Append
	position = eventstore.Position
)

// broken is the memory driver with one fault, or with none.
type broken struct {
	memstore.Database
	fault string

	claims atomic.Int32
	reads  atomic.Int32
	owners sync.Map
}

func (b *broken) stream(s stream) stream {
	switch b.fault {
	case "folds the case of keys":
		s.Key = strings.ToLower(s.Key)
	case "trims keys":
		s.Key = strings.TrimRight(s.Key, " ")
	case "cuts keys at 512 bytes":
		s.Key = s.Key[:min(len(s.Key), 512)]
	case "joins kind and key":
		s = stream{Kind: "joined", Key: s.Kind + ":" + s.Key}
	}
	return s
}

func (b *broken) Append(ctx ctx, appends batch, results []error) error {
	time.Sleep(time.Millisecond) // so that batches form
	for i, a := range appends {
		a.Stream, a.Records = b.stream(a.Stream), slices.Clone(a.Records)
		stored, _ := b.Database.Load(ctx, a.Stream, 0, 1<<30)
		for j := range a.Records {
			b.distort(&a.Records[j], int64(len(stored)+j+1))
		}
		parts := batch{a}
		if b.fault == "stores record by record" {
			parts = nil
			for j := range a.Records {
				parts = append(parts, eventstore.Append{Stream: a.Stream, Records: a.Records[j : j+1]})
			}
		}
		for _, part := range parts {
			_ = b.Database.Append(ctx, batch{part}, results[i:i+1])
		}
		if b.fault == "confirms the loser of a race" && a.Records[0].Seq <= int64(len(stored))+1 {
			results[i] = nil
		}
	}
	switch {
	case b.fault == "fails a batch for one conflict" && errors.Join(results...) != nil:
		return eventstore.ErrConflict
	case b.fault == "calls a stored write not written" && appends[0].Stream.Key != "timing":
		return resources.ErrNotWritten
	}
	return nil
}

func (b *broken) distort(r *record, next int64) {
	switch b.fault {
	case "allows gaps":
		r.Seq = min(r.Seq, next)
	case "allows a repeated id":
		r.RequestID += fmt.Sprint("\x01", r.Seq)
	case "mends invalid UTF-8 in ids":
		r.RequestID = strings.ToValidUTF8(r.RequestID, "\ufffd")
	case "compacts JSON":
		var compact bytes.Buffer
		_ = json.Compact(&compact, r.Body)
		r.Body = compact.Bytes()
	case "cuts large bodies":
		r.Body = r.Body[:min(len(r.Body), 1<<20-1)]
	}
}

func (b *broken) Load(ctx ctx, s stream, after int64, limit int) ([]record, error) {
	if b.fault == "loads 100 at most" {
		limit = min(limit, 100)
	}
	loaded, err := b.Database.Load(ctx, b.stream(s), after, limit)
	for i := range loaded {
		if b.fault == "allows a repeated id" {
			loaded[i].RequestID, _, _ = strings.Cut(loaded[i].RequestID, "\x01")
		}
	}
	return loaded, err
}

func (b *broken) Find(ctx ctx, s stream, ids []string) ([]record, error) {
	if b.fault == "finds 100 at most" {
		ids = ids[:min(len(ids), 100)]
	}
	return b.Database.Find(ctx, b.stream(s), ids)
}

func (b *broken) SaveSnapshots(ctx ctx, snapshots []eventstore.Snapshot) error {
	for i := range snapshots {
		s := &snapshots[i]
		s.Stream = b.stream(s.Stream)
		switch old, _ := b.Database.LoadSnapshot(ctx, s.Stream); b.fault {
		case "keeps the last snapshot":
			s.Seq = max(s.Seq, old.Seq)
		case "keeps snapshots as text":
			s.Body = bytes.ToValidUTF8(s.Body, nil)
		}
	}
	return b.Database.SaveSnapshots(ctx, snapshots)
}

func (b *broken) LoadSnapshot(ctx ctx, s stream) (eventstore.Snapshot, error) {
	return b.Database.LoadSnapshot(ctx, b.stream(s))
}

func (b *broken) ReadLog(ctx ctx, after position, limit int) ([]eventstore.Entry, error) {
	time.Sleep(100 * time.Microsecond) // or a follower that polls would stop the fake clock
	entries, err := b.Database.ReadLog(ctx, after, limit)
	switch {
	case b.fault == "passes over a late commit" && len(entries) > 1 && b.reads.Add(1) == 1:
		entries = entries[1:]
	case b.fault == "pads no position":
		for i := range entries {
			entries[i].Position = position(strings.TrimLeft(string(entries[i].Position), "0"))
		}
	}
	return entries, err
}

func (b *broken) Head(ctx ctx) (position, error) {
	at, err := b.Database.Head(ctx)
	switch {
	case b.fault == "has a head when empty" && at == "":
		at = "0"
	case b.fault == "pads no position":
		at = position(strings.TrimLeft(string(at), "0"))
	case b.fault == "has a stale head":
		previous, _ := b.owners.Swap("head", at)
		at, _ = previous.(position)
	}
	return at, err
}

func (b *broken) name(name string) string {
	if b.fault == "folds the case of subscriptions" {
		return strings.ToLower(name)
	}
	return name
}

func (b *broken) Claim(ctx ctx, name, owner string, term time.Duration) (position, error) {
	if _, known := b.owners.Swap(name+"\x00"+owner, true); known && b.fault == "renews nothing" {
		term = min(term, shortTerm)
	}
	if b.fault == "grants a second claim" && b.claims.Add(1) == 1 {
		return "", nil
	}
	return b.Database.Claim(ctx, b.name(name), owner, term)
}

func (b *broken) SaveCheckpoint(ctx ctx, name, owner string, at position) error {
	err := b.Database.SaveCheckpoint(ctx, b.name(name), owner, at)
	if _, former := b.owners.Load(name + "\x00" + owner); former && b.fault == "lets a former owner save" {
		return nil
	}
	return err
}

func (b *broken) Rewind(ctx ctx, name string) error {
	if b.fault == "frees the claim on a rewind" {
		_, _ = b.Database.Claim(ctx, name, "a", 0)
	}
	return b.Database.Rewind(ctx, name)
}

func (b *broken) SetTimer(ctx ctx, name string, t eventstore.Timer) error {
	if b.fault == "keeps timers to the second" {
		t.Due = t.Due.Truncate(time.Second)
	}
	return b.Database.SetTimer(ctx, name, t)
}

func (b *broken) DeleteTimer(ctx ctx, name, id string) error {
	if b.fault == "deletes no timer" {
		return nil
	}
	return b.Database.DeleteTimer(ctx, name, id)
}
