//go:build integration

package stores_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/integration/internal/servers"
	"github.com/lull-go/lull/resources/eventstore"
	"github.com/lull-go/lull/resources/eventstore/s3snapshots"
	"github.com/lull-go/lull/resources/eventstore/storetest"
	"github.com/lull-go/lull/supervisor"
)

func TestS3(t *testing.T) {
	bucket := servers.Name()
	cfg, _ := tapMoto(t, servers.Moto(t).Config, func(r *http.Request, _ []byte) {
		if name, isObject := strings.CutPrefix(r.URL.Path, "/"+bucket+"/"); isObject && name != "" {
			assert.LessOrEqual(t, len(name), 1024, "bytes in an object's name")
			conditional := r.Header.Get("If-Match") != "" || r.Header.Get("If-None-Match") == "*"
			assert.Equal(t, r.Method == http.MethodPut, conditional, "every write is conditional")
		}
	})
	client := s3.NewFromConfig(cfg, func(o *s3.Options) { o.UsePathStyle = true })
	_, err := client.CreateBucket(context.Background(), &s3.CreateBucketInput{Bucket: &bucket})
	require.NoError(t, err)

	t.Run("Conformance", func(t *testing.T) {
		storetest.Snapshots(t, func(root *supervisor.Root) eventstore.Snapshots {
			return s3snapshots.New(root, s3snapshots.Config{Client: client, Bucket: bucket, Prefix: strings.Repeat("p", 960)})
		}, storetest.Config{Slow: true})
	})

	t.Run("AMissingBucketFailsStartUp", func(t *testing.T) {
		root := supervisor.New(supervisor.Config{})
		s3snapshots.New(root, s3snapshots.Config{Client: client, Bucket: "missing"})
		require.ErrorContains(t, root.Start(context.Background()), "open s3 missing")
	})
}
