package doctest

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "../.."

var (
	goBlock     = regexp.MustCompile("(?ms)^ *```go\n(.*?)^ *```")
	link        = regexp.MustCompile(`\]\(([^)#:]*)(#[^)]*)?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// files returns the module's files with an extension, by path.
func files(t *testing.T, extension string) map[string]string {
	found := map[string]string{}
	require.NoError(t, filepath.WalkDir(module, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != module && strings.HasPrefix(entry.Name(), "."):
			return filepath.SkipDir
		case filepath.Ext(path) != extension:
			return nil
		}
		content, err := os.ReadFile(path)
		found[path] = string(content)
		return err
	}))
	require.NotEmpty(t, found)
	return found
}

func squeezed(code string) string { return strings.Join(strings.Fields(code), " ") }

func TestGoInTheDocsIsAProgramThatBuildsOrAQuoteOfCompiledCode(t *testing.T) {
	var compiled strings.Builder
	for _, code := range files(t, ".go") {
		compiled.WriteString(squeezed(code))
	}
	dir := t.TempDir()
	var programs []string
	for page, text := range files(t, ".md") {
		for _, block := range goBlock.FindAllStringSubmatch(text, -1) {
			code := block[1]
			if !strings.HasPrefix(code, "package main\n") {
				assert.True(t, strings.Contains(compiled.String(), squeezed(code)), "%s has code that no Go file has:\n%s", page, code)
				continue
			}
			program := filepath.Join(dir, strings.TrimSuffix(filepath.Base(page), ".md")+strconv.Itoa(len(programs))+"main.go")
			require.NoError(t, os.WriteFile(program, []byte(code), 0o600))
			programs = append(programs, program)
		}
	}
	require.NotEmpty(t, programs)
	for _, program := range programs {
		output, err := exec.CommandContext(t.Context(), "go", "vet", program).CombinedOutput()
		assert.NoError(t, err, "%s", output)
	}
}

// anchor returns the fragment by which GitHub knows a heading.
func anchor(title string) string {
	return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title), ""), " ", "-")
}

func TestLinksInTheDocsLeadToFilesAndHeadings(t *testing.T) {
	pages := files(t, ".md")
	for page, text := range pages {
		for _, target := range link.FindAllStringSubmatch(goBlock.ReplaceAllString(text, ""), -1) {
			file, fragment := page, target[2]
			if target[1] != "" {
				file = filepath.Join(filepath.Dir(page), target[1])
			}
			_, err := os.Stat(file)
			assert.NoError(t, err, "in %s", page)
			if linked, isPage := pages[file]; isPage && fragment != "" {
				matches := func(title []string) bool { return "#"+anchor(title[1]) == fragment }
				assert.True(t, slices.ContainsFunc(heading.FindAllStringSubmatch(linked, -1), matches), "%s links to %s%s", page, file, fragment)
			}
		}
	}
}

func TestActorsAndTheSupervisorCompileNoBrokerOrDatabase(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module+"/actors", module+"/supervisor", module+"/bench").CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "protoactor-go/actor")
	assert.NotRegexp(t, `kafka|redis|aws-sdk|sqlite|pgx|mongo|opensearch`, string(output))
}
