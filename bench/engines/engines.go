// Package engines holds lull and the designs that it is measured against.
package engines

import "github.com/lull-go/lull/bench"

// All returns the built-in engines:
//
//   - lull: package actors under a root supervisor, with default settings.
//   - protoactor: a stock Proto.Actor actor per key, behind a concurrent map.
//   - goroutine: a goroutine and a buffered channel per key, behind the same map.
//   - lanes: keys hashed onto 64 channels, with nothing kept per key.
func All() []bench.Engine {
	return []bench.Engine{
		{Name: bench.Lull, Open: openLull, OpenFlow: openLullFlow},
		{Name: bench.ProtoActor, Open: openProtoActor},
		{Name: bench.Goroutine, Open: openGoroutine},
		{Name: bench.Lanes, Open: openLanes},
	}
}
