package httpintake

import "sync"

// set is safe for concurrent use. Its zero value is empty.
type set[T comparable] struct {
	mu      sync.Mutex
	members map[T]struct{}
}

// add returns how many members there are now.
func (s *set[T]) add(member T) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.members == nil {
		s.members = map[T]struct{}{}
	}
	s.members[member] = struct{}{}
	return len(s.members)
}

func (s *set[T]) remove(member T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.members, member)
}

// each holds the lock throughout, so no member is visited once its remove has returned.
func (s *set[T]) each(visit func(T)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for member := range s.members {
		visit(member)
	}
}
