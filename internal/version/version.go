// Package version gives lull's commands their --version flag.
package version

import (
	"cmp"
	"fmt"
	"runtime/debug"

	"github.com/alecthomas/kong"
)

// stamp is set by `make dist`, through the linker. Go records the version of any other build itself.
var stamp string

// Flag is a kong flag that prints the command's name and version, and exits.
type Flag bool

// BeforeReset is called by kong if the flag is given, before it asks for required arguments.
func (Flag) BeforeReset(app *kong.Kong) error {
	var recorded string
	if info, ok := debug.ReadBuildInfo(); ok {
		recorded = info.Main.Version
	}
	if _, err := fmt.Fprintln(app.Stdout, app.Model.Name, cmp.Or(stamp, recorded, "(devel)")); err != nil {
		return err
	}
	app.Exit(0)
	return nil
}
