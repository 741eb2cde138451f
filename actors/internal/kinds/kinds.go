// Package kinds knows where a runtime's aggregates keep their events. A subscription to a kind that
// is not in its store would pass over the whole log without a word.
package kinds

import (
	"fmt"

	"github.com/lull-go/lull/internal/host"
	"github.com/lull-go/lull/resources/eventstore"
)

type kind struct {
	name  string
	store eventstore.Store
}

// Register notes a kind of aggregate and its store.
func Register(root host.Root, name string, store eventstore.Store) {
	host.Register(root, kind{name, store})
}

// Check returns an error unless the named kind keeps its events in store.
func Check(root host.Root, name string, store eventstore.Store) error {
	var names []string
	for _, k := range host.Registered[kind](root) {
		switch {
		case k.name != name:
			names = append(names, k.name)
		case k.store != nil && store != nil && !eventstore.Same(k.store, store):
			return fmt.Errorf("the kind %q keeps its events in another store: give both the same one", name)
		default:
			return nil
		}
	}
	return fmt.Errorf("no kind of aggregate is named %q: this runtime has %q", name, names)
}
