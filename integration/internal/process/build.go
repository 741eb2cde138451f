//go:build integration

// Package process builds and runs a real service process for a test.
//
//	func TestMain(m *testing.M) { process.Main(m) }
//
//	p := process.Start(t, process.Build(t, "examples/ledger"), "serve", "--listen", "127.0.0.1:0")
//	url := p.Await(`listening on (\S+)\n`)
//	p.Signal(syscall.SIGTERM)
//	code := p.Wait()
package process

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
)

const module = "github.com/lull-go/lull"

var (
	folder string   // holds the executables
	builds sync.Map // of package to func() (string, error)
)

// Main runs a package's tests, and then deletes what they built. Call it from TestMain.
func Main(m *testing.M) {
	var err error
	if folder, err = os.MkdirTemp("", "lull-build-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(folder) //nolint:errcheck // a temporary folder
	m.Run()
}

// Build compiles a main package, given by its folder in the module, and returns the executable. A
// package is compiled once for all tests, and with the race detector if they were.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	if folder == "" {
		t.Fatal("process.Build needs a TestMain that calls process.Main")
	}
	once, _ := builds.LoadOrStore(pkg, sync.OnceValues(func() (string, error) { return compile(pkg) }))
	executable, err := once.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return executable
}

func compile(pkg string) (string, error) {
	executable := filepath.Join(folder, pkg, path.Base(pkg))
	info, ok := debug.ReadBuildInfo()
	race := ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	build := exec.Command("go", "build", "-tags=integration", "-buildvcs=false", "-ldflags=-w", fmt.Sprint("-race=", race), "-o", executable, path.Join(module, pkg))
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", pkg, err, output)
	}
	return executable, nil
}
