//go:build integration

package servers

import (
	"context"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
)

const (
	motoVariable = "LULL_TEST_MOTO"
	motoRegion   = "us-east-1"
	motoSecret   = "testing"
)

// MotoServer stands in for SQS, DynamoDB, S3 and CloudWatch. A restart loses its data.
type MotoServer struct {
	*Server
	// Config has fake credentials and the server's endpoint. It reads nothing from the environment.
	Config aws.Config
	// Env says the same to a child process.
	Env []string
}

// Moto returns the server at $LULL_TEST_MOTO, or a new one.
func Moto(t testing.TB, opts ...Option) *MotoServer {
	t.Helper()
	s := open(t, motoVariable, "http", opts, func(s *Server) {
		s.command = []string{Tool(t, "moto_server"), "--host", "127.0.0.1", "--port", s.port}
		s.env = []string{"AWS_EC2_METADATA_DISABLED=true"}
		s.answers = func(ctx context.Context) error { return get(ctx, s.URL+"/moto-api/data.json") }
	})
	return &MotoServer{
		Server: s,
		Config: aws.Config{
			Region:       motoRegion,
			BaseEndpoint: aws.String(s.URL),
			Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
				return aws.Credentials{AccessKeyID: motoSecret, SecretAccessKey: motoSecret}, nil
			}),
		},
		Env: []string{
			"AWS_REGION=" + motoRegion,
			"AWS_ENDPOINT_URL=" + s.URL,
			"AWS_ACCESS_KEY_ID=" + motoSecret,
			"AWS_SECRET_ACCESS_KEY=" + motoSecret,
			"AWS_EC2_METADATA_DISABLED=true",
		},
	}
}
