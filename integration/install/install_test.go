//go:build integration

package install_test

import (
	"debug/buildinfo"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const onlyActors = `package main

import (
	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/supervisor"
)

func main() {
	actors.New(supervisor.New(supervisor.Config{}), "idle", func(string) actors.Func[int, int] { return nil }, actors.Config{})
}
`

func TestFromOutsideTheCheckout(t *testing.T) {
	o, programs, bin := newOutsider(t), programsInTheDocs(t), t.TempDir()
	o.env = append(o.env, "GOBIN="+bin)
	t.Chdir(o.dir)

	t.Run("TheCommandsInstallAndKnowTheirVersion", func(t *testing.T) {
		o.run(t, "go", "install", module+"/cmd/lull@latest", module+"/examples/ledger@latest")
		for name, subcommand := range map[string]string{"lull": "bench", "ledger": "demo"} {
			command := filepath.Join(bin, name)
			assert.Regexp(t, `^`+name+` v0\.0\.0-\d+-`+o.commit+`$`, o.run(t, command, "--version"))
			assert.Regexp(t, `(?s)^Usage: `+name+` .*--version.*Commands:.*`+subcommand, o.run(t, command, "--help"))
		}
		assert.Contains(t, o.run(t, filepath.Join(bin, "lull"), "schema", "sqlite"), "CREATE TABLE")
		assert.Contains(t, o.run(t, filepath.Join(bin, "ledger"), "demo", "--commands", "2000", "--accounts", "100"), "OK: all 100 accounts")
	})

	write(t, "onlyactors", onlyActors)
	for _, p := range programs {
		write(t, p.name, p.code)
	}
	o.run(t, "go", "mod", "init", "example.com/newcomer")
	o.run(t, "go", "get", "./...")
	require.Contains(t, o.run(t, "go", "list", "-m", module), o.commit)
	o.run(t, "go", "install", "./...")

	t.Run("ActorsAndTheSupervisorLinkNoBrokerOrDatabase", func(t *testing.T) {
		const clients = `kafka|franz|redis|aws-sdk|sqlite|pgx|mongo|opensearch`
		linked := func(name string) string {
			info, err := buildinfo.ReadFile(filepath.Join(bin, name))
			require.NoError(t, err)
			return info.String()
		}
		require.Regexp(t, clients, linked("README-1"))
		assert.Contains(t, linked("onlyactors"), "protoactor-go")
		assert.NotRegexp(t, clients, linked("onlyactors"))
	})
	for _, p := range programs {
		t.Run("AProgramOfTheDocsRuns/"+p.name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			p.run(t, filepath.Join(bin, p.name))
		})
	}
}

func write(t *testing.T, folder, code string) {
	require.NoError(t, os.Mkdir(folder, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "main.go"), []byte(code), 0o600))
}
