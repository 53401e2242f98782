package core

import (
	"context"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/store"
)

const (
	// expiryCheck is the longest sleep, which bounds the effect of a clock change.
	expiryCheck = 5 * time.Second
	// expiryBatch keeps a mass expiry from holding up other writes.
	expiryBatch = store.Handful
)

// expireDue expires a batch of overdue requests, and returns when to look again.
func (r *Router) expireDue(ctx context.Context) time.Time {
	next, err := r.store.NextExpiry(ctx)
	if !next.IsZero() && !next.After(time.Now()) {
		err = r.store.Write(ctx, func(tx *store.Tx) error {
			overdue, err := tx.Overdue(ctx, tx.Now, expiryBatch)
			for _, a := range overdue {
				if err == nil {
					err = r.expire(ctx, tx, a)
				}
			}
			return err
		})
	}
	if err != nil && ctx.Err() == nil {
		r.Log.Warn("cannot expire requests", "err", err)
		return time.Now().Add(time.Second)
	}
	if latest := time.Now().Add(expiryCheck); next.IsZero() || next.After(latest) {
		return latest
	}
	return next
}

func (r *Router) expire(ctx context.Context, tx *store.Tx, a *store.Approval) (err error) {
	e := ending{status: approval.Expired, cause: approval.Timeout}
	if len(a.Surfaces) == 0 {
		if e.problem, err = undelivered(ctx, tx, a); err != nil {
			return err
		}
	}
	if e.problem != "" {
		e.cause = approval.Undeliverable
	}
	return r.end(ctx, tx, a, e)
}
