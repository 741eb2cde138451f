package aggregate

import (
	"crypto/rand"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"reflect"
	"sync"

	"github.com/lull-go/lull/internal/shape"
)

// schemaOf names what a kind's snapshots are good for. Nothing shows whether Evolve means the same
// in another build, so unless the user vouches for that with a version, they are for this build.
func schemaOf(state reflect.Type, version int) string {
	if version == 0 {
		return fmt.Sprintf("build-%s-%x", build(), shape.Digest(state))
	}
	return fmt.Sprintf("%d-%x", version, shape.Digest(state))
}

// build is the same in all processes that run the same program, if they may read it.
var build = sync.OnceValue(func() string {
	sum, err := programChecksum()
	if err != nil {
		return rand.Text()
	}
	return sum
})

func programChecksum() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close() //nolint:errcheck // only read
	sum := crc32.NewIEEE()
	size, err := io.Copy(sum, file)
	return fmt.Sprintf("%08x-%d", sum.Sum32(), size), err
}
