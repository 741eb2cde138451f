// Package s3snapshots keeps aggregates' snapshots in an Amazon S3 bucket, beside the events in any
// store. It suits states that are too large for the store's own snapshots. Several processes can
// share a bucket: conditional writes keep a snapshot from replacing a later one.
package s3snapshots

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/lull-go/lull/internal/settings"
	"github.com/lull-go/lull/resources"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/supervisor"
)

// Client is the part of [s3.Client] that the cache uses.
type Client interface {
	HeadBucket(context.Context, *s3.HeadBucketInput, ...func(*s3.Options)) (*s3.HeadBucketOutput, error)
	HeadObject(context.Context, *s3.HeadObjectInput, ...func(*s3.Options)) (*s3.HeadObjectOutput, error)
	GetObject(context.Context, *s3.GetObjectInput, ...func(*s3.Options)) (*s3.GetObjectOutput, error)
	PutObject(context.Context, *s3.PutObjectInput, ...func(*s3.Options)) (*s3.PutObjectOutput, error)
}

// Config holds the cache's settings. Client and Bucket are required.
type Config struct {
	// Client is never closed by the cache. See package awsclient for one that the runtime owns.
	Client Client
	// Bucket must exist.
	Bucket string
	// Prefix starts the name of every object. Each event store needs a prefix or a bucket of its
	// own. Default "snapshots/".
	Prefix string
}

// maxPrefix is what an object's name of 1,024 bytes leaves beside a hash.
const maxPrefix = 1024 - 64

var limits = eventstore.Limits{SnapshotBytes: 64 << 20, BatchBytes: 64 << 20, Timeout: 20 * time.Second}

// New returns a snapshot cache and registers it with the root. Mistakes in the configuration come
// back from the root's Start.
func New(root *supervisor.Root, cfg Config) eventstore.Snapshots {
	var check settings.Check
	check.Require(cfg.Client != nil, "Client is nil")
	check.Require(cfg.Bucket != "", "Bucket is empty")
	check.Require(len(cfg.Prefix) <= maxPrefix, "Prefix has %d bytes: the most is %d", len(cfg.Prefix), maxPrefix)
	if cfg.Prefix == "" {
		cfg.Prefix = "snapshots/"
	}
	name := "s3 " + cfg.Bucket
	resources.Add(root, resources.Resource{Name: name, Validate: check.Err, Open: func(ctx context.Context) error {
		// This also proves the right to list, without which S3 calls a missing object forbidden.
		_, err := cfg.Client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &cfg.Bucket})
		return err
	}})
	return eventstore.NewSnapshots(root, name, driver{cfg}, limits)
}
