package adaptertest

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"time"

	"approvalbot/core/chat"
)

// FaultKind is a way for a platform to fail.
type FaultKind int

// The faults. All of them meet sends and edits; Revoked meets every other call too.
const (
	Healthy     FaultKind = iota
	ServerError           // HTTP 500
	RateLimited           // HTTP 429, with Fault.Wait
	Refused               // for good, as when a person has blocked the bot
	Revoked               // the credentials are no longer valid
	Dropped               // the connection breaks with no answer
	Hang                  // no answer until the caller gives up or Heal is called
)

// Fault makes calls fail.
type Fault struct {
	Kind FaultKind
	// Times is how many attempts fail. Zero is all, until Heal.
	Times int
	// To limits the fault to one conversation, or to one thread of it. Zero is all.
	To   chat.Address
	Wait time.Duration
}

// Fail adds a fault. Of those that apply to an attempt, the earliest meets it.
func (c *Core) Fail(f Fault) { c.change(func() { c.faults = append(c.faults, f) }) }

// Heal removes every fault. Calls that hang are dropped.
func (c *Core) Heal() {
	c.change(func() {
		c.faults = nil
		c.heals++
	})
}

// Attempts counts the sends and edits that have arrived, failed ones included.
func (c *Core) Attempts() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.attempts
}

// AwaitAttempts waits until Attempts is at least n.
func (c *Core) AwaitAttempts(tb testing.TB, n int) {
	tb.Helper()
	c.await(tb, "an attempt to send", func() bool { return c.attempts >= n })
}

// Attempt is for a fake to call once for each send or edit. It returns the fault
// to act out, if any. It sits out a Hang itself, and then returns Dropped.
func (c *Core) Attempt(ctx context.Context, to chat.Address) Fault {
	var fault Fault
	var heals int
	c.change(func() {
		c.attempts++
		heals = c.heals
		i := slices.IndexFunc(c.faults, func(f Fault) bool { return f.covers(to) })
		if i < 0 {
			fault = c.limits.spend(to)
			return
		}
		fault = c.faults[i]
		if fault.Times == 1 {
			c.faults = slices.Delete(c.faults, i, i+1)
		} else if fault.Times > 1 {
			c.faults[i].Times--
		}
	})
	if fault.Kind == Hang {
		_ = c.until(ctx, func() bool { return c.heals != heals }) // either end drops the call
		fault.Kind = Dropped
	}
	return fault
}

// AttemptHTTP is Attempt for a handler that has read its request's body. It acts
// out Dropped and Hang itself, by aborting the handler.
func (c *Core) AttemptHTTP(r *http.Request, to chat.Address) Fault {
	fault := c.Attempt(r.Context(), to)
	if fault.Kind == Dropped {
		panic(http.ErrAbortHandler)
	}
	return fault
}

// Failing reports whether a fault of that kind covers an address, and uses up
// nothing. Fakes ask it about Revoked, with a zero address, and about Refused.
func (c *Core) Failing(kind FaultKind, to chat.Address) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.faults, func(f Fault) bool { return f.Kind == kind && f.covers(to) })
}

func (f Fault) covers(to chat.Address) bool {
	return f.To == chat.Address{} || f.To == to || f.To == to.Conversation()
}
