package engines

import (
	"hash/maphash"
	"sync"
)

// directory is a concurrent map that makes a key's value on first use. It is whichever of the two
// usual ones is faster for the number of keys: a sync.Map, whose reads take no lock, or sharded
// maps, whose reads miss the cache less.
type directory[V any] struct {
	create func() V
	few    *sync.Map
	seed   maphash.Seed
	shards [256]struct {
		sync.Mutex
		values map[string]V
		_      [48]byte // fills the cache line
	}
}

func newDirectory[V any](keys int, create func() V) *directory[V] {
	d := &directory[V]{create: create, seed: maphash.MakeSeed()}
	if keys <= 1<<12 {
		d.few = new(sync.Map)
	}
	for i := range d.shards {
		d.shards[i].values = map[string]V{}
	}
	return d
}

func (d *directory[V]) get(key string) V {
	if d.few != nil {
		if v, ok := d.few.Load(key); ok {
			return v.(V)
		}
	}
	s := &d.shards[maphash.String(d.seed, key)%uint64(len(d.shards))]
	s.Lock()
	v, ok := s.values[key]
	if !ok {
		v = d.create()
		s.values[key] = v
		if d.few != nil {
			d.few.Store(key, v)
		}
	}
	s.Unlock()
	return v
}
