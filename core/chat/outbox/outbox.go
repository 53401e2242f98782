// Package outbox closes the difference between what each chat shows and what the
// store says that it should. That one job covers first sends, retries, restarts
// and a decision that lands in mid-send.
package outbox

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"approvalbot/core/chat"
	"approvalbot/core/config"
	"approvalbot/core/store"
	"approvalbot/core/store/lease"
	"approvalbot/internal/alarm"
)

// Outbox delivers for the accounts that this replica holds.
type Outbox struct {
	Store *store.Store
	Log   *slog.Logger
	// Failed runs in the transaction that fails a prompt for good.
	Failed func(context.Context, *store.Tx, *store.Approval) error
	// Observe hears of every call to a platform.
	Observe func(account chat.Account, err error)

	couriers sync.Map // chat.Account to *courier
	alarm    alarm.Alarm
	// blind means that the last sweep failed, so that an outage is logged once.
	blind atomic.Bool
}

const (
	// sweepEvery finds the notices that other replicas store. Without replicas it spaces out the sweeps for escalations.
	sweepEvery = 500 * time.Millisecond
	// sweepOverlap covers slow commits and the other replicas' clocks.
	sweepOverlap = 2 * time.Second
	// heldCheck is the longest sleep while an escalation waits, since timers stop when the machine sleeps.
	heldCheck = 5 * time.Second
	// fullSweepEvery is the safety net.
	fullSweepEvery = time.Minute
)

// Run sweeps the store for owed deliveries until ctx ends.
func (o *Outbox) Run(ctx context.Context) {
	last, lastFull := time.Now(), time.Now()
	o.alarm.Run(ctx, func() time.Time {
		now, from := time.Now(), last.Add(-sweepOverlap)
		if now.Sub(lastFull) >= fullSweepEvery {
			from, lastFull = time.Time{}, now
			for _, c := range o.couriers.Range {
				c.(*courier).prune()
			}
		}
		soon := now.Add(sweepEvery)
		if !o.sweep(ctx, from, now) {
			return soon
		}
		if last = now; o.Store.Shared() {
			return soon
		}
		next, err := o.Store.NextDue(ctx, now)
		switch {
		case err != nil:
			return soon
		case next.IsZero():
			return lastFull.Add(fullSweepEvery)
		}
		return now.Add(min(max(next.Sub(now), sweepEvery), heldCheck))
	})
}

func (o *Outbox) sweep(ctx context.Context, from, until time.Time) bool {
	owed, err := o.Store.DueBetween(ctx, from, until)
	if wasBlind := o.blind.Swap(err != nil); err != nil {
		if !wasBlind {
			o.Log.Warn("cannot read the outbox", "err", err)
		}
		return false
	}
	o.Wake(owed)
	return true
}

// Wake hands deliveries to their accounts, each when it is due. It does not block.
func (o *Outbox) Wake(owed []store.Owed) {
	now := time.Now()
	for _, job := range owed {
		if job.Due.After(now) {
			o.alarm.SetBy(job.Due)
		} else if c, ok := o.couriers.Load(job.Place.Account); ok {
			c.(*courier).enqueue(job)
		}
	}
}

// Deliver serves one account until ctx ends.
func (o *Outbox) Deliver(ctx context.Context, account config.Account, held *lease.Lease) {
	c := newCourier(ctx, o, account, held)
	o.couriers.Store(account.Account, c)
	defer o.couriers.Delete(account.Account)
	for !o.sweep(ctx, time.Time{}, time.Now()) && chat.Pause(ctx, sweepEvery) == nil {
		continue
	}
	<-ctx.Done()
	c.close()
}

// Settle waits for the account's sends in progress to be stored. A reaction can
// arrive before the platform's answer that names the message it is on.
func (o *Outbox) Settle(ctx context.Context, account chat.Account) {
	if c, ok := o.couriers.Load(account); ok {
		c.(*courier).settle(ctx)
	}
}
