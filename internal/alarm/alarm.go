// Package alarm wakes a goroutine when it has work, so that it need not poll.
// Waking never waits for the work, and several wakes may lead to one run.
package alarm

import (
	"context"
	"sync"
	"time"
)

// Alarm is ready to use as it is.
type Alarm struct {
	mu sync.Mutex
	// at is when timer rings, or zero while the job runs.
	at    time.Time
	timer *time.Timer
}

// SetBy has the job run no later than t. Before Run it does nothing, since Run starts with the job.
func (a *Alarm) SetBy(t time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.timer != nil && (a.at.IsZero() || t.Before(a.at)) {
		a.at = t
		a.timer.Reset(time.Until(t))
	}
}

// Run calls job at once, and again by each time that it returns, until ctx ends.
func (a *Alarm) Run(ctx context.Context, job func() time.Time) {
	a.mu.Lock()
	a.at, a.timer = time.Now(), time.NewTimer(0)
	a.mu.Unlock()
	for {
		select {
		case <-a.timer.C:
		case <-ctx.Done():
			return
		}
		a.mu.Lock()
		a.at = time.Time{}
		a.mu.Unlock()
		a.SetBy(job())
	}
}

// Poke wakes whoever waits on c, which has room for one. It never blocks.
func Poke(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
