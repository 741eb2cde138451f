package rig

import (
	"slices"
	"sync"
)

// Journal is a list that is safe for concurrent use.
type Journal[T any] struct {
	mu    sync.Mutex
	items []T
}

// Add appends an item and returns how many there are.
func (j *Journal[T]) Add(item T) int {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.items = append(j.items, item)
	return len(j.items)
}

// All returns a copy of the list.
func (j *Journal[T]) All() []T {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.items)
}

// Clear empties the list.
func (j *Journal[T]) Clear() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.items = nil
}
