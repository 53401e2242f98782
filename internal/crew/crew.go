// Package crew runs tasks as a sync.WaitGroup does, but keeps one goroutine between
// them: a new one spends up to a tenth of a short task on growing its stack.
package crew

import (
	"sync"
	"sync/atomic"
)

// Crew is ready to use as it is.
type Crew struct {
	once    sync.Once
	tasks   chan func()
	spare   atomic.Bool
	running sync.WaitGroup
}

func (c *Crew) queue() chan func() {
	c.once.Do(func() { c.tasks = make(chan func()) })
	return c.tasks
}

// Go starts a task at once, however many are running. It must not be called after Close.
func (c *Crew) Go(task func()) {
	select {
	case c.queue() <- task:
	default:
		c.running.Go(func() {
			for ; task != nil; c.spare.Store(false) {
				if task(); !c.spare.CompareAndSwap(false, true) {
					return
				}
				task = nil // or an idle connection would hold on to its last frame
				task = <-c.tasks
			}
		})
	}
}

// Close waits for the tasks to end.
func (c *Crew) Close() {
	close(c.queue())
	c.running.Wait()
}
