package adaptertest

import (
	"context"
	"sync"
)

// Feed is a growing list of frames that any number of connections read, each at
// its own position. The zero value is empty.
type Feed[T any] struct {
	mu    sync.Mutex
	items []T
	grown Bell
}

// Add appends an item.
func (f *Feed[T]) Add(item T) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.items = append(f.items, item)
	f.grown.Ring()
}

// Len is the position of the next item to be added.
func (f *Feed[T]) Len() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.items)
}

// At waits for the item at a position. It reports false when ctx has ended.
func (f *Feed[T]) At(ctx context.Context, position int) (item T, ok bool) {
	for ctx.Err() == nil {
		f.mu.Lock()
		if position < len(f.items) {
			defer f.mu.Unlock()
			return f.items[position], true
		}
		grown := f.grown.Next()
		f.mu.Unlock()
		select {
		case <-grown:
		case <-ctx.Done():
		}
	}
	return item, false
}
