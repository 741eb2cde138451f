package s3snapshots

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/storetest"
	"github.com/lull-go/lull/supervisor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// bucket is S3 in memory. As there, an ETag depends on the content alone.
type bucket struct {
	beforePut func()
	mu        sync.Mutex
	objects   map[string]object
}

type object struct {
	content  []byte
	metadata map[string]string
}

func (o object) etag() *string { return aws.String(fmt.Sprintf("%x", sha256.Sum256(o.content))) }

func newBucket() *bucket { return &bucket{objects: map[string]object{}, beforePut: func() {}} }

func (b *bucket) find(key *string) (object, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	o, ok := b.objects[*key]
	return o, ok
}

func (*bucket) HeadBucket(context.Context, *s3.HeadBucketInput, ...func(*s3.Options)) (*s3.HeadBucketOutput, error) {
	return &s3.HeadBucketOutput{}, nil
}

func (b *bucket) HeadObject(_ context.Context, in *s3.HeadObjectInput, _ ...func(*s3.Options)) (*s3.HeadObjectOutput, error) {
	if o, ok := b.find(in.Key); ok {
		return &s3.HeadObjectOutput{ETag: o.etag(), Metadata: o.metadata}, nil
	}
	return nil, &types.NotFound{}
}

func (b *bucket) GetObject(_ context.Context, in *s3.GetObjectInput, _ ...func(*s3.Options)) (*s3.GetObjectOutput, error) {
	if o, ok := b.find(in.Key); ok {
		return &s3.GetObjectOutput{Body: io.NopCloser(bytes.NewReader(o.content)), Metadata: o.metadata}, nil
	}
	return nil, &types.NoSuchKey{}
}

func (b *bucket) PutObject(_ context.Context, in *s3.PutObjectInput, _ ...func(*s3.Options)) (*s3.PutObjectOutput, error) {
	b.beforePut()
	b.mu.Lock()
	defer b.mu.Unlock()
	if old, exists := b.objects[*in.Key]; in.IfNoneMatch != nil && exists || in.IfMatch != nil && *in.IfMatch != *old.etag() {
		return nil, &smithy.GenericAPIError{Code: "PreconditionFailed"}
	}
	content, err := io.ReadAll(in.Body)
	b.objects[*in.Key] = object{content, in.Metadata}
	return &s3.PutObjectOutput{}, err
}

func TestConformance(t *testing.T) {
	b := newBucket()
	storetest.Snapshots(t, func(root *supervisor.Root) eventstore.Snapshots { return New(root, Config{Client: b, Bucket: "b"}) }, storetest.Config{})
}

func TestStartNamesEachMistake(t *testing.T) {
	root := supervisor.New(supervisor.Config{})
	New(root, Config{Prefix: strings.Repeat("p", 961)})
	err := root.Start(context.Background())
	for _, want := range []string{"Client is nil", "Bucket is empty", "Prefix has 961 bytes"} {
		require.ErrorContains(t, err, want)
	}
}

var stream = eventstore.Stream{Kind: "k", Key: "a"}

func save(b *bucket, seq int64) error {
	return driver{Config{Client: b}}.SaveSnapshots(context.Background(), []eventstore.Snapshot{{Stream: stream, Seq: seq, Body: []byte("same")}})
}

func load(b *bucket) (int64, error) {
	s, err := driver{Config{Client: b}}.LoadSnapshot(context.Background(), stream)
	return s.Seq, err
}

func TestTheLaterSnapshotWinsWhenAnotherLandsBetweenTheLookAndTheWrite(t *testing.T) {
	for _, c := range []struct{ stored, mine, theirs int64 }{{0, 2, 3}, {0, 3, 2}, {1, 2, 3}, {1, 3, 2}} {
		b := newBucket()
		if c.stored > 0 {
			require.NoError(t, save(b, c.stored))
		}
		var theirs error
		b.beforePut = func() {
			b.beforePut = func() {}
			theirs = save(b, c.theirs)
		}
		require.NoError(t, save(b, c.mine))
		require.NoError(t, theirs)
		seq, err := load(b)
		require.NoError(t, err)
		require.EqualValues(t, 3, seq, "%+v", c)
	}
}

func TestANewerFormatIsNeitherReadNorReplaced(t *testing.T) {
	b := newBucket()
	b.objects[*driver{}.object(stream)] = object{metadata: map[string]string{"lull-format": "2"}}
	require.ErrorIs(t, save(b, 1), eventstore.ErrFormat)
	_, err := load(b)
	require.ErrorIs(t, err, eventstore.ErrFormat)
}

func TestAnObjectThatIsNoSnapshotIsIgnoredAndReplaced(t *testing.T) {
	b := newBucket()
	b.objects[*driver{}.object(stream)] = object{content: []byte("something else")}
	for want := range int64(2) {
		seq, err := load(b)
		require.NoError(t, err)
		require.Equal(t, want, seq)
		require.NoError(t, save(b, 1))
	}
}

// FuzzLoadSnapshot checks that any object is a snapshot, none, or of a newer format.
func FuzzLoadSnapshot(f *testing.F) {
	f.Add("1", "7", []byte("\x00\x00\x00\x00\x00\x00\x00\x07state"))
	f.Add("2", "-1", []byte("short"))
	f.Fuzz(func(t *testing.T, format, seq string, content []byte) {
		b, stream := newBucket(), eventstore.Stream{Kind: "k", Key: "a"}
		d := driver{Config{Client: b}}
		b.objects[*d.object(stream)] = object{content, map[string]string{formatField: format, seqField: seq}}
		switch s, err := d.LoadSnapshot(t.Context(), stream); {
		case err != nil:
			require.ErrorIs(t, err, eventstore.ErrFormat)
		case s.Seq != 0:
			require.Positive(t, s.Seq)
			require.Equal(t, content[seqBytes:], s.Body)
		}
	})
}
