//go:build integration

package servers

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// source says where a program comes from.
type source struct {
	conda, apt  string // package names, if it has one there
	variable    string // holds the address of a server to use instead
	refusesRoot bool
}

var sources = map[string]source{
	"redis-server": {conda: "redis-server", apt: "redis-server", variable: redisVariable},
	"redis-cli":    {conda: "redis-server", apt: "redis-server"},
	"postgres":     {conda: "postgresql", variable: postgresVariable, refusesRoot: true},
	"psql":         {conda: "postgresql"},
	"mongod":       {conda: "mongodb", variable: mongoVariable},
	"moto_server":  {conda: "moto", variable: motoVariable},
	"opensearch":   {conda: "opensearch", variable: openSearchVariable, refusesRoot: true},
	"chromium":     {apt: "chromium"},
	"kcat":         {apt: "kcat"},
}

// Tool returns the path of a program such as kcat, redis-cli or psql, installing it if need be.
func Tool(t testing.TB, program string) string {
	t.Helper()
	path, err := find(program)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// InstallAll installs each program that is neither on PATH nor replaced by a server in the environment.
func InstallAll() (failures error) {
	for program, src := range sources {
		if os.Getenv(src.variable) == "" {
			_, err := find(program)
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

func find(program string) (string, error) {
	if path, err := exec.LookPath(program); err == nil {
		return path, nil
	}
	src, known := sources[program]
	if !known {
		return "", fmt.Errorf("%s is not on PATH, and no package is listed for it", program)
	}
	tools, err := toolsFolder(src)
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(tools, cmp.Or(src.conda, src.apt))
	if err := installOnce(prefix, src.install); err != nil {
		return "", fmt.Errorf("%s is not on PATH and could not be installed: %w\n%s", program, err, src.advice())
	}
	return filepath.Join(prefix, "bin", program), nil
}

func (s source) advice() string {
	ways := []string{"put it on PATH"}
	if s.conda != "" {
		ways = append(ways, "install micromamba, which gets conda-forge's "+s.conda)
	}
	if s.apt != "" {
		ways = append(ways, "run apt-get install "+s.apt)
	}
	if s.variable != "" {
		ways = append(ways, "set "+s.variable+" to a running server")
	}
	return "To get it, " + strings.Join(ways, ", or ") + "."
}

func toolsFolder(src source) (string, error) {
	if dir := os.Getenv("LULL_TOOLS"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.Getwd()
	for ; err == nil && dir != "/"; dir = filepath.Dir(dir) {
		if _, missing := os.Stat(filepath.Join(dir, "go.mod")); missing != nil {
			continue
		}
		if src.refusesRoot && os.Geteuid() == 0 && !public(dir) {
			return "/var/cache/lull-tools", nil // the server's user could not reach the repository
		}
		return filepath.Join(dir, ".tools"), nil
	}
	return "", errors.Join(errors.New("the repository's folder was not found: set LULL_TOOLS"), err)
}

// public reports whether any user can reach dir.
func public(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&0o001 != 0 && (dir == "/" || public(filepath.Dir(dir)))
}

// installer fills a folder. Its commands inherit the folder's lock, in case they outlive us.
type installer struct {
	prefix string
	lock   *os.File
}

// installOnce runs install unless it has succeeded before. Conda's files hold their own path, so
// they cannot be moved into place: a mark, written last, tells a whole install from half of one.
func installOnce(prefix string, install func(installer) error) (err error) {
	mark := filepath.Join(prefix, ".installed")
	if err := os.MkdirAll(filepath.Dir(prefix), 0o755); err != nil {
		return err
	}
	lock, err := os.Create(prefix + ".lock")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("lock %s: %w", lock.Name(), err)
	}
	if _, err := os.Stat(mark); err == nil {
		return nil
	}
	if err := os.RemoveAll(prefix); err != nil {
		return err
	}
	if err := install(installer{prefix, lock}); err != nil {
		return err
	}
	return os.WriteFile(mark, nil, 0o644)
}

func (s source) install(in installer) error {
	if _, err := exec.LookPath("micromamba"); s.apt == "" || s.conda != "" && err == nil {
		return in.run(fromConda, s.conda)
	}
	return in.run(fromApt, s.apt)
}

// The scripts get a folder and a package.
const (
	fromConda = `micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "$2"`

	// The package and those of its dependencies that the system lacks are unpacked, not installed.
	fromApt = `
mkdir -p "$1/bin" && cd "$1"
plan() { apt-get install --simulate --reinstall --no-install-recommends "$1"; }
plan "$2" >plan || { apt-get update && plan "$2" >plan; }
apt-get download $(awk '$1 == "Inst" { print $2 }' plan)
for deb in *.deb; do dpkg-deb --extract "$deb" . && rm "$deb"; done
for program in usr/bin/*; do
	cat >"bin/${program##*/}" <<'END'
#!/bin/sh
usr=${0%/*}/../usr
name=${0##*/}
for lib in "$usr"/lib/*-linux-*; do export LD_LIBRARY_PATH="$lib:$lib/pulseaudio:$usr/../lib/${lib##*/}"; done
# Chromium's own launcher looks for it in the system's /usr/lib.
if [ -x "$usr/lib/$name/$name" ]; then exec "$usr/lib/$name/$name" "$@"; fi
exec "$usr/bin/$name" "$@"
END
done
chmod +x bin/*`
)

func (in installer) run(script, pkg string) error {
	cmd := exec.Command("sh", "-ec", "umask 022\n"+script, "install", in.prefix, pkg)
	cmd.ExtraFiles = []*os.File{in.lock}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
}
