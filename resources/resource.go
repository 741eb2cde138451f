// Package resources holds what outlives a runtime's components: clients and batch writers. The
// resource actor opens them before any component prepares. After every component has stopped it
// flushes the writers and closes the clients.
//
// Whoever creates a client closes it. One that is registered here is closed exactly once, however
// the runtime ends. One that was handed to a constructor is never registered, and never closed.
package resources

import (
	"context"
	"io"

	"github.com/lull-go/lull/internal/host"
	"github.com/lull-go/lull/supervisor"
)

// Resource is something that the resource actor looks after. Every function is optional.
type Resource struct {
	// Name stands in errors and reports. It must hold no secret.
	Name string
	// Validate returns the mistakes in the resource's configuration.
	Validate func() error
	// Open runs during start-up, in order of registration.
	Open func(context.Context) error
	// Flush runs in an orderly stop, alongside the other flushes, if Open has succeeded.
	Flush func(context.Context) error
	// Abort runs on a force, alongside the other aborts. It may come before or during Open, and
	// during or after Flush, but not once Close has returned.
	Abort func(context.Context)
	// Close runs exactly once, in reverse order of registration, even if Open failed or never ran.
	// So register a client before whatever uses it. A Close that does not return in time is
	// abandoned and named in the report.
	Close func(context.Context) error
	// Telemetry puts Flush and Abort after those of the other resources, which may still log.
	Telemetry bool
}

// Add registers a resource. It panics after the root's Start or Stop.
func Add(root *supervisor.Root, r Resource) {
	keeper := host.FirstSlot(root, func() host.First { return &keeper{root: root, forced: make(chan struct{})} }).(*keeper)
	keeper.add(r)
}

// Own hands a client that the caller has created to the runtime, which closes it last. It returns
// the client.
func Own[C io.Closer](root *supervisor.Root, name string, client C) C {
	Add(root, Resource{Name: name, Close: func(context.Context) error { return client.Close() }})
	return client
}
