package s3snapshots

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"golang.org/x/sync/errgroup"

	"github.com/lull-go/lull/resources/eventstore"
)

// An object's metadata holds the format and the snapshot's number. Its content is the number again,
// in eight bytes, and then the body. An ETag covers only content, so without that a conditional
// write could not tell a snapshot from a later one of the same state.
const (
	format      = 1
	formatField = "lull-format"
	seqField    = "lull-seq"
	seqBytes    = 8

	uploads = 16 // at once
	races   = 8  // that one save may lose
)

// driver is an [eventstore.SnapshotDriver].
type driver struct{ Config }

// object is a hash, because a stream's names can be longer than an object's, and hold any bytes.
func (d driver) object(s eventstore.Stream) *string {
	name := append(binary.AppendUvarint(nil, uint64(len(s.Kind))), s.Kind+s.Key...)
	return aws.String(fmt.Sprintf("%s%x", d.Prefix, sha256.Sum256(name)))
}

func (d driver) SaveSnapshots(ctx context.Context, snapshots []eventstore.Snapshot) error {
	var saves errgroup.Group
	saves.SetLimit(uploads)
	for _, s := range snapshots {
		saves.Go(func() (err error) {
			for range races {
				if err = d.save(ctx, s); !hasCode(err, "PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey") {
					break
				}
			}
			return err
		})
	}
	return saves.Wait()
}

// save replaces the object that it has looked at, unless that is later or has changed since.
func (d driver) save(ctx context.Context, s eventstore.Snapshot) error {
	put := &s3.PutObjectInput{
		Bucket: &d.Bucket, Key: d.object(s.Stream),
		Metadata: map[string]string{formatField: strconv.Itoa(format), seqField: strconv.FormatInt(s.Seq, 10)},
	}
	stored, err := d.Client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: put.Bucket, Key: put.Key})
	switch {
	case hasCode(err, "NotFound"):
		put.IfNoneMatch = aws.String("*")
	case err != nil:
		return err
	default:
		if seq, err := seqOf(stored.Metadata); err != nil || seq > s.Seq {
			return err
		}
		put.IfMatch = stored.ETag
	}
	put.Body = bytes.NewReader(append(binary.BigEndian.AppendUint64(nil, uint64(s.Seq)), s.Body...))
	_, err = d.Client.PutObject(ctx, put)
	return err
}

// LoadSnapshot takes an object that is not a snapshot for none.
func (d driver) LoadSnapshot(ctx context.Context, stream eventstore.Stream) (eventstore.Snapshot, error) {
	none := eventstore.Snapshot{Stream: stream}
	stored, err := d.Client.GetObject(ctx, &s3.GetObjectInput{Bucket: &d.Bucket, Key: d.object(stream)})
	if hasCode(err, "NoSuchKey") {
		return none, nil
	} else if err != nil {
		return none, err
	}
	defer func() { _ = stored.Body.Close() }() // it was only read
	seq, err := seqOf(stored.Metadata)
	if size := aws.ToInt64(stored.ContentLength); seq <= 0 || size > int64(seqBytes+limits.SnapshotBytes) {
		return none, err
	}
	content, err := io.ReadAll(stored.Body)
	if err != nil || len(content) < seqBytes {
		return none, err
	}
	return eventstore.Snapshot{Stream: stream, Seq: seq, Body: content[seqBytes:]}, nil
}

// seqOf returns 0 for an object that is not a snapshot.
func seqOf(metadata map[string]string) (int64, error) {
	if stored, _ := strconv.Atoi(metadata[formatField]); stored > format {
		return 0, fmt.Errorf("the snapshot has format %d: %w", stored, eventstore.ErrFormat)
	}
	seq, _ := strconv.ParseInt(metadata[seqField], 10, 64)
	return seq, nil
}

func hasCode(err error, codes ...string) bool {
	answer, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains(codes, answer.ErrorCode())
}
