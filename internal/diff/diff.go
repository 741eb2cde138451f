// Package diff shows how two of a user's values differ, for the test kits.
package diff

import (
	"reflect"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"google.golang.org/protobuf/proto"
)

// Of returns "" if the values are equal, and otherwise their differences under a legend.
// Unexported fields count. A nil slice or map equals an empty one, and a type with an Equal method,
// such as time.Time, is compared by it.
func Of[T any](want, got T) string {
	lines := cmp.Diff(want, got,
		cmp.Exporter(func(reflect.Type) bool { return true }), cmpopts.EquateEmpty(), cmp.Comparer(proto.Equal))
	if lines == "" {
		return ""
	}
	return "(-want +got)\n" + lines
}
