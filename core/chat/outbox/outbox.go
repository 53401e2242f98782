// Package outbox closes the difference between what each chat shows and what the
// store says that it should. That one job covers first sends, retries, restarts
// and a decision that lands in mid-send.
//
// The store holds all that is owed, and the queues in memory only point at it: a
// delivery is read again just before each call, so waking the outbox twice or too
// late is harmless. A message is sent first and recorded second, so a crash can
// repeat one but never lose one. Each chat has one call in progress at a time, in
// the order that queue describes, and no chat waits for another.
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
	// Failed and QuestionFailed run in the transaction that fails a card for good.
	Failed         func(context.Context, *store.Tx, *store.Approval) error
	QuestionFailed func(context.Context, *store.Tx, *store.Question) error
	// Frozen reports whether cards are to be held back. It must not block.
	Frozen func() bool
	// Observe hears of every call to a platform.
	Observe func(account chat.Account, err error)

	senders sync.Map // chat.Account to *sender
	alarm   alarm.Alarm
	// sweepFailed is kept so that an outage is logged once.
	sweepFailed atomic.Bool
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
			for _, s := range o.senders.Range {
				s.(*sender).prune()
			}
		}
		soon := now.Add(sweepEvery)
		if !o.sweep(ctx, from, now) {
			return soon
		}
		last = now
		if o.Store.Shared() {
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
	failedBefore := o.sweepFailed.Swap(err != nil)
	if err != nil {
		if !failedBefore {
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
		} else if s, ok := o.senders.Load(job.Place.Account); ok {
			s.(*sender).enqueue(job)
		}
	}
}

// Deliver serves one account until ctx ends.
func (o *Outbox) Deliver(ctx context.Context, account config.Account, held *lease.Lease) {
	s := newSender(ctx, o, account, held)
	o.senders.Store(account.Account, s)
	defer o.senders.Delete(account.Account)
	defer s.stop()
	// Nothing is sent until the queues know all that is owed and open, or a restart would let ten more cards out.
	for !s.countOpenCards() || !o.sweep(ctx, time.Time{}, time.Now()) {
		if chat.Pause(ctx, sweepEvery) != nil {
			return
		}
	}
	s.start()
	<-ctx.Done()
}

// Find returns the delivery for which a message was sent, or nil if it is not one of ours. The
// message is that delivery's card only if ref is its Ref: it may be a part or a closing reply.
func (o *Outbox) Find(ctx context.Context, account chat.Account, ref chat.Ref) (*store.Delivery, error) {
	if ref == "" {
		return nil, nil
	}
	if d, err := o.Store.DeliveryByRef(ctx, account, ref); d != nil || err != nil {
		return d, err
	}
	o.AwaitSends(ctx, account)
	return o.Store.DeliveryByRef(ctx, account, ref)
}

// AwaitSends waits a little for the account's sends in progress to be stored. A reaction
// or a reply can arrive before the platform's answer that names the message it is on.
func (o *Outbox) AwaitSends(ctx context.Context, account chat.Account) {
	const maxWait = 3 * time.Second
	s, ok := o.senders.Load(account)
	if !ok {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	for _, recorded := range s.(*sender).sendsInProgress() {
		select {
		case <-recorded:
		case <-ctx.Done():
		}
	}
}
