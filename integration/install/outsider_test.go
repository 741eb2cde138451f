//go:build integration

// Package install_test uses lull as its users do: from outside the checkout, by its module path.
package install_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	module   = "github.com/lull-go/lull"
	checkout = "../.."
)

// outsider is an empty folder, in which git gets lull from a local repository and nowhere else.
type outsider struct {
	dir    string
	env    []string
	commit string // as a pseudo-version abbreviates it
}

// newOutsider publishes the checkout's files, committed or not, as one commit. The same files give
// the same commit, so a second run compiles nothing.
func newOutsider(t *testing.T) *outsider {
	files, err := filepath.Abs(checkout)
	require.NoError(t, err)
	repository := t.TempDir()
	o := &outsider{dir: t.TempDir(), env: []string{
		"GOPRIVATE=" + module, "GOWORK=off", "GOFLAGS=-buildvcs=false -ldflags=-w",
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_COUNT=3",
		"GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
		"GIT_CONFIG_KEY_1=protocol.allow", "GIT_CONFIG_VALUE_1=never",
		"GIT_CONFIG_KEY_2=protocol.file.allow", "GIT_CONFIG_VALUE_2=always",
		"GIT_AUTHOR_DATE=2026-01-01T00:00:00Z", "GIT_COMMITTER_DATE=2026-01-01T00:00:00Z",
	}}
	o.run(t, "git", "init", "--bare", repository)
	git := func(args ...string) string {
		return o.run(t, "git", append([]string{
			"-C", files, "--git-dir", repository, "--work-tree", files, "-c", "user.name=lull", "-c", "user.email=lull@example.com",
		}, args...)...)
	}
	git("add", "--all")
	git("commit", "--message", "Publish the checkout")
	o.commit = git("rev-parse", "HEAD")[:12]
	o.borrowModuleCache(t)
	return o
}

// run returns the standard output of a command that must succeed.
func (o *outsider) run(t *testing.T, program string, args ...string) string {
	t.Helper()
	var complaints strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = o.dir, &complaints
	cmd.Env = append(cmd.Environ(), o.env...)
	output, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, output, &complaints)
	return strings.TrimSpace(string(output))
}

// borrowModuleCache takes our commit out of the module cache when the test ends. With a cache of its
// own the test would compile every dependency again, because the build cache knows them by path.
func (o *outsider) borrowModuleCache(t *testing.T) {
	cache := o.run(t, "go", "env", "GOMODCACHE")
	lock, err := os.Open(cache)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, lock.Close()) })
	require.NoError(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX), "runs in other checkouts share Go's clone")

	t.Cleanup(func() {
		find := func(pattern string) []string {
			paths, err := filepath.Glob(filepath.Join(cache, pattern))
			require.NoError(t, err)
			return paths
		}
		for _, note := range find("cache/vcs/*.info") {
			if origin, _ := os.ReadFile(note); strings.HasSuffix(string(origin), ":https://"+module) {
				clone := strings.TrimSuffix(note, ".info")
				remove(t, clone, clone+".lock", note)
			}
		}
		remove(t, find(module+"@*-"+o.commit+"*")...)
		remove(t, find("cache/download/"+module+"/@v/*-"+o.commit+".*")...)
		remove(t, find("cache/download/"+module+"/@v/list")...) // which Go writes again from what is there
	})
}

// remove deletes files and folders, though they are read-only.
func remove(t *testing.T, paths ...string) {
	for _, root := range paths {
		require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.IsDir() {
				return err
			}
			return os.Chmod(path, 0o700)
		}))
		require.NoError(t, os.RemoveAll(root))
	}
}
