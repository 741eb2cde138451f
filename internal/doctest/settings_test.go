package doctest

import (
	"flag"
	"go/ast"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	settingsPage = module + "/docs/settings.md"
	regenerate   = "go test ./internal/doctest -run SettingsPage -update"
)

var update = flag.Bool("update", false, "rewrite docs/settings.md")

// sections is the page's contents. An entry is a folder and the name of a struct, a type of
// functional option, or a function whose comment says what its argument may hold.
var sections = []struct {
	title   string
	entries []string
}{
	{"The runtime", []string{
		"supervisor.Config", "supervisor.GroupConfig", "supervisor.Worker", "supervisor/inspect.Config",
	}},
	{"Actors and aggregates", []string{
		"actors.Config", "actors/aggregate.Behavior", "actors/aggregate.Option", "actors/saga.Behavior",
	}},
	{"Failure policies", []string{
		"supervisor/policy.Policy", "supervisor/policy.Backoff", "supervisor/policy.Rule",
		"supervisor/policy.Intensity", "supervisor/policy.Breaker",
	}},
	{"Intakes", []string{
		"intake.Config", "intake/httpintake.New", "intake/httpintake.Option", "intake/kafkaintake.Config",
		"intake/redisintake.Config", "intake/sqsintake.Config", "intake/membus.Config", "intake/localfirst.Config",
	}},
	{"Producers", []string{
		"resources/producer/kafkaproducer.Config", "resources/producer/redisproducer.Config", "resources/producer/sqsproducer.Config",
	}},
	{"Stores", []string{
		"resources/eventstore/sqlstore.OpenSQLite", "resources/eventstore/sqlstore.OpenPostgres",
		"resources/eventstore/mongostore.Open", "resources/eventstore/searchstore.Open",
		"resources/eventstore/redisstore.Open", "resources/eventstore/redisstore.Config",
		"resources/eventstore/dynamostore.Config", "resources/eventstore/s3snapshots.Config", "resources/databases.Source",
	}},
	{"CloudWatch", []string{"resources/cwlogs.Config", "resources/cwmetrics.Config", "resources/buffering.Config"}},
	{"Adapters of your own", []string{
		"intake.Traits", "intake/intaketest.Harness", "resources/producer.Broker", "resources.WriterConfig",
		"resources/eventstore.Limits", "resources/eventstore/storetest.Config",
	}},
	{"Models", []string{
		"supervisor/model.Model", "supervisor/model.Load", "supervisor/model.FollowUp", "supervisor/model.Kind",
		"supervisor/model.Child", "supervisor/model.Stop", "supervisor/model.Scenario", "supervisor/model.Fault",
		"supervisor/model.Expect", "supervisor/model.Run", "supervisor/model.Options",
	}},
	{"Benchmarks", []string{"bench.Options", "bench.Workload", "bench.Load", "bench.Tuning"}},
}

// plainVariables are read with os.Getenv, and have no default. Those that stand in for a flag come
// from its tags.
var plainVariables = [][]string{
	{"`LULL_ADMIN_TOKEN`", "`lull`, the examples", "none", "The `Token` of [`inspect.Config`](#inspectconfig)."},
	{"`LULL_TEST_POSTGRES`, `LULL_TEST_MONGO`, `LULL_TEST_REDIS`", "`lull bench`", "none", "A server's URL. Without it, that server's workloads are skipped."},
	{"`LULL_TEST_MOTO`", "`lull bench`", "none", "An SQS emulator's URL, in the same way."},
	{"`LULL_TEST_KAFKA`", "`lull bench`", "none", "Brokers, with commas between. Without it, kfake runs in the same process."},
}

func listed(entry string) bool {
	for _, section := range sections {
		if slices.Contains(section.entries, entry) {
			return true
		}
	}
	return false
}

func TestTheSettingsPageIsWhatTheCommentsSay(t *testing.T) {
	want := renderSettings(t, publicPackages(t))
	if *update {
		require.NoError(t, os.WriteFile(settingsPage, []byte(want), 0o600))
	}
	got, err := os.ReadFile(settingsPage)
	require.NoError(t, err)
	if line, same := firstDifference(want, string(got)); !same {
		t.Errorf("docs/settings.md is stale. Run: %s\nThe first line to differ should be: %s", regenerate, line)
	}
}

func firstDifference(want, got string) (line string, same bool) {
	for line := range strings.Lines(want) {
		if got, same = strings.CutPrefix(got, line); !same {
			return line, false
		}
	}
	return "the end of the page", got == ""
}

func TestTheSettingsPageLeavesOutNoType(t *testing.T) {
	named := regexp.MustCompile(`(Config|Options?|Limits|Behavior)$`)
	hasDefault := func(field *ast.Field) bool { return defaultSentence.MatchString(squeezed(commentOn(field))) }
	for folder, p := range publicPackages(t) {
		for _, declared := range p.Types {
			if p.Name != "main" && ast.IsExported(declared.Name) &&
				(named.MatchString(declared.Name) || slices.ContainsFunc(fields(declared), hasDefault)) {
				entry := folder + "." + declared.Name
				assert.True(t, listed(entry), "add %q to sections in settings_test.go, and run: %s", entry, regenerate)
			}
		}
	}
}

func TestTheSettingsPageLeavesOutNoVariable(t *testing.T) {
	page, err := os.ReadFile(settingsPage)
	require.NoError(t, err)
	variable := regexp.MustCompile(`"(LULL_\w+)"|(?:Getenv|LookupEnv)\("(\w+)"`)
	for name, code := range files(t, ".go") {
		if strings.HasSuffix(name, "_test.go") || strings.HasPrefix(filepath.ToSlash(name), module+"/integration/") {
			continue
		}
		for _, match := range variable.FindAllStringSubmatch(code, -1) {
			read := match[1] + match[2]
			assert.True(t, strings.Contains(string(page), "`"+read+"`"), "%s reads %s: add it to plainVariables in settings_test.go", name, read)
		}
	}
}

func TestEveryNumberOnTheSettingsPageStatesItsDefault(t *testing.T) {
	number := regexp.MustCompile(`^(u?int\d*|float\d+|time\.Duration)$`)
	for folder, p := range publicPackages(t) {
		for _, declared := range p.Types {
			if !listed(folder + "." + declared.Name) {
				continue
			}
			for _, field := range fields(declared) {
				text := squeezed(commentOn(field))
				if number.MatchString(types.ExprString(field.Type)) && field.Names[0].IsExported() {
					assert.True(t, defaultSentence.MatchString(text) || strings.Contains(text, "required"),
						`%s.%s.%s needs a sentence that begins with "Default", or to say that it is required`, folder, declared.Name, field.Names[0])
				}
			}
		}
	}
}
