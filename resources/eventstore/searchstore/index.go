package searchstore

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/lull-go/lull/resources/eventstore"
)

// format is the version of the documents' layout.
const format = 1

// Schema returns the body of the request that creates the index on first use: PUT /INDEX.
func Schema() string {
	return fmt.Sprintf(`{
  "settings": {
    "index.translog.durability": "request",
    "index.auto_expand_replicas": "0-1"
  },
  "mappings": {
    "_meta": { "lull_format": %d },
    "dynamic": false
  }
}
`, format)
}

// description is what start-up checks of an index.
type description struct {
	Settings struct {
		Durability string `json:"index.translog.durability"`
	}
	Mappings struct {
		Meta struct {
			Format int `json:"lull_format"`
		} `json:"_meta"`
		Source map[string]any `json:"_source"`
	}
}

func (d *driver) open(ctx context.Context) error {
	describe := func() (map[string]description, error) {
		return call[map[string]description](ctx, d, http.MethodGet, "?flat_settings=true", nil)
	}
	indexes, err := describe()
	if isRefusal(err, "index_not_found_exception") {
		_, err = call[struct{}](ctx, d, http.MethodPut, "", []byte(Schema()))
		if err != nil && !isRefusal(err, "resource_already_exists_exception") {
			return fmt.Errorf("create the index (`lull schema opensearch` prints it): %w", err)
		}
		indexes, err = describe()
	}
	if err != nil {
		return err
	}
	if len(indexes) != 1 {
		return fmt.Errorf("%q stands for %d indexes: the store needs one", d.index, len(indexes))
	}
	for name, index := range indexes {
		if err := index.check(); err != nil {
			return fmt.Errorf("index %q: %w", name, err)
		}
	}
	return d.awaitShard(ctx)
}

func (index description) check() error {
	switch stored, durability := index.Mappings.Meta.Format, index.Settings.Durability; {
	case stored > format:
		return fmt.Errorf("it has format %d: %w", stored, eventstore.ErrFormat)
	case stored < 1:
		return errors.New("it is not an event store's, as its mapping has no _meta.lull_format: choose another name")
	case durability != "" && !strings.EqualFold(durability, "request"):
		return fmt.Errorf("index.translog.durability is %q, so a crash would lose confirmed events: set it to \"request\"", durability)
	case len(index.Mappings.Source) > 0:
		return errors.New("its mapping changes _source, where the events are kept: look for an index template that matches its name")
	}
	return nil
}

// awaitShard waits out an index that another process is creating, or that is recovering.
func (d *driver) awaitShard(ctx context.Context) error {
	for try := 0; ; try++ {
		_, err := d.LoadSnapshot(ctx, eventstore.Stream{})
		away := isRefusal(err, "no_shard_available_action_exception") || isRefusal(err, "illegal_index_shard_state_exception")
		if !away || backOff(ctx, try) != nil {
			return err
		}
	}
}
