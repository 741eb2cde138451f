// Package policyfile loads a service's settings from the file that "lull model" checks, so that
// production runs what was modelled.
package policyfile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/lull-go/lull/actors"
	"github.com/lull-go/lull/supervisor"
	"github.com/lull-go/lull/supervisor/model"
	"github.com/lull-go/lull/supervisor/policy"
)

// Errors gives meaning to the names in a file's "errors" list. See [policy.Is] and [policy.As].
type Errors map[string]func(error) bool

// Settings is what a model file says of the service. Whatever it leaves out is zero: the default.
type Settings struct {
	// Kind has the file's "kind" block and the chosen policy. Add the dead-letter sink.
	Kind actors.Config
	// Root has the "stop" block.
	Root supervisor.Config
	// Groups has the groups of the "tree" block by path, such as "pipeline" or "pipeline/parsers".
	Groups map[string]supervisor.GroupConfig
}

// Load reads a model file and returns its settings under the named policy. A mistake anywhere in the
// file is an error, and so is a name in its "errors" list that errs does not have.
func Load(path, name string, errs Errors) (Settings, error) {
	supplied := Errors{} // never nil, which would ask for none
	maps.Copy(supplied, errs)
	m, err := model.ReadFile(path, model.Options{Errors: supplied})
	if err != nil {
		return Settings{}, err
	}
	i := slices.IndexFunc(m.Policies, func(p model.Policy) bool { return p.Name == name })
	if i < 0 {
		return Settings{}, fmt.Errorf("%s has no policy named %q", path, name)
	}
	s := Settings{
		Kind: actors.Config{
			Concurrency: m.Kind.Concurrency, Capacity: m.Kind.Capacity, KeyCapacity: m.Kind.KeyCapacity,
			HandlerTimeout: m.Kind.HandlerTimeout, Policy: m.Policies[i].Policy,
		},
		Root:   supervisor.Config{StopTimeout: m.Stop.Timeout, QuietPeriod: m.Stop.QuietPeriod, ListenerDelay: m.Stop.ListenerDelay},
		Groups: map[string]supervisor.GroupConfig{},
	}
	s.addGroups("", m.Tree, &s.Kind.Policy)
	return s, nil
}

func (s Settings) addGroups(prefix string, children []model.Child, chosen *policy.Policy) {
	for _, child := range children {
		if len(child.Children) > 0 {
			s.Groups[prefix+child.Name] = supervisor.GroupConfig{Strategy: child.Strategy, Policy: *cmp.Or(child.Policy, chosen)}
			s.addGroups(prefix+child.Name+"/", child.Children, chosen)
		}
	}
}
