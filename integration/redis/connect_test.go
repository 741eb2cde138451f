//go:build integration

package redis_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/lull-go/lull/intake/redisintake"
	"github.com/lull-go/lull/integration/internal/servers"
	"github.com/lull-go/lull/resources/producer/redisproducer"
)

// roundTrip publishes and reads with the same means of reaching Redis.
func (r *rig) roundTrip(cfg redisintake.Config) {
	s := r.start(setup{Config: cfg})
	p := r.startProducer(redisproducer.Config{
		Addr: cfg.Addr, Username: cfg.Username, Password: cfg.Password, TLS: cfg.TLS, Client: cfg.Client, Streams: r.streams,
	})
	for _, key := range manyKeys(20) {
		require.NoError(r, p.Publish(r.Context(), r.next(key)))
	}
	r.requireEachOnceInOrder()
	s.stop()
	require.Empty(r, r.logged())
}

func (r *rig) startError(cfg redisintake.Config) error {
	return r.wire(setup{Config: cfg}).root.Start(r.Context())
}

func TestPasswordsWorkAndAWrongOneFailsStartUpUnquoted(t *testing.T) {
	r := newRig(t, 1, servers.Args("--requirepass", "s3cret/1"))
	r.admin = r.client(func(o *redis.Options) { o.Password = "s3cret/1" })
	r.roundTrip(redisintake.Config{Addr: r.server.Addr, Password: "s3cret/1"})
	r.roundTrip(redisintake.Config{Addr: "redis://:s3cret%2F1@" + r.server.Addr})

	// These are the rights that the manual asks for.
	grant := func(rules string) redisintake.Config {
		require.NoError(t, r.admin.ACLSetUser(t.Context(), "app", strings.Fields("reset on >s3cret/2 ~"+r.streams[0]+" "+rules)...).Err())
		return redisintake.Config{Addr: r.server.Addr, Username: "app", Password: "s3cret/2"}
	}
	r.roundTrip(grant("~lull:* +@read +@write +@scripting +@transaction +@connection +time +info +config|get"))
	require.ErrorContains(t, r.startError(grant("+@all")), "NOPERM")
	require.ErrorContains(t, r.startError(grant("~lull:* +@all -time")), "time")

	for _, addr := range []string{r.server.Addr, "redis://app:s3cret-3@" + r.server.Addr} {
		err := r.startError(redisintake.Config{Addr: addr})
		require.ErrorContains(t, err, "password is missing or wrong")
		require.NotContains(t, err.Error()+r.logged(), "s3cret")
	}
}

func TestTLSWorksAndAnUntrustedServerFailsStartUp(t *testing.T) {
	issuer := httptest.NewTLSServer(nil) // for its certificate, which names 127.0.0.1
	issuer.Close()
	key, err := x509.MarshalPKCS8PrivateKey(issuer.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "redis.pem")
	require.NoError(t, os.WriteFile(file, append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	trusted := x509.NewCertPool()
	trusted.AddCert(issuer.Certificate())

	port := servers.Port(t)
	r := newRig(t, 1, servers.Args("--tls-port", port, "--tls-cert-file", file, "--tls-key-file", file, "--tls-auth-clients", "no"))
	r.roundTrip(redisintake.Config{Addr: "127.0.0.1:" + port, TLS: &tls.Config{RootCAs: trusted}})
	require.ErrorContains(t, r.startError(redisintake.Config{Addr: "rediss://127.0.0.1:" + port}), "certificate")
	require.ErrorContains(t, r.startError(redisintake.Config{Addr: "127.0.0.1:" + port}), "TLS")
}

func TestABadAddressOrAKeyThatIsNoStreamFailsStartUp(t *testing.T) {
	r := newRig(t, 1, servers.Private())
	require.NoError(t, r.admin.Set(t.Context(), r.streams[0], "text", 0).Err())
	require.ErrorContains(t, r.startError(redisintake.Config{}), r.streams[0]+": WRONGTYPE")
	r.server.Kill()
	require.ErrorContains(t, r.startError(redisintake.Config{}), r.server.Addr+": connect: connection refused")
}

func TestAnInjectedClientMaySpeakRESP2AndHaveAShortTimeout(t *testing.T) {
	r := newRig(t, 2)
	r.roundTrip(redisintake.Config{Client: r.client(func(o *redis.Options) { o.Protocol, o.ReadTimeout = 2, 900*time.Millisecond })})
}

func TestAClusterClientWorks(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3, servers.Args("--cluster-enabled", "yes", "--cluster-port", servers.Port(t), "--cluster-announce-ip", "127.0.0.1"))
	r.streams[2] = "tagged:{7}"
	require.NoError(t, r.admin.ClusterAddSlotsRange(t.Context(), 0, 16383).Err())
	r.await("the cluster", func() bool { return strings.Contains(r.admin.ClusterInfo(t.Context()).Val(), "cluster_state:ok") })
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{r.server.Addr}})
	r.roundTrip(redisintake.Config{Client: client})
	require.NoError(t, client.Close())
}
