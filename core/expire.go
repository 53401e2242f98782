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
	return expireBatch(ctx, r, store.Reader.NextExpiry, store.Reader.Overdue, r.expire)
}

// expireQuestions is expireDue for questions.
func (r *Router) expireQuestions(ctx context.Context) time.Time {
	return expireBatch(ctx, r, store.Reader.NextQuestionDue, store.Reader.OverdueQuestions, expireQuestion)
}

func expireBatch[T any](ctx context.Context, r *Router,
	nextDue func(store.Reader, context.Context) (time.Time, error),
	overdue func(store.Reader, context.Context, time.Time, int) ([]T, error),
	expire func(context.Context, *store.Tx, T) error,
) time.Time {
	next, err := nextDue(r.store.Reader, ctx)
	if !next.IsZero() && !next.After(time.Now()) {
		err = r.store.Write(ctx, func(tx *store.Tx) error {
			batch, err := overdue(tx.Reader, ctx, tx.Now, expiryBatch)
			for _, item := range batch {
				if err == nil {
					err = expire(ctx, tx, item)
				}
			}
			return err
		})
	}
	if err != nil && ctx.Err() == nil {
		r.Log.Warn("cannot expire requests and questions", "err", err)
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
		e.problem, err = undelivered(ctx, tx, a)
		if err != nil {
			return err
		}
	}
	if e.problem != "" {
		e.cause = approval.Undeliverable
	}
	return r.end(ctx, tx, a, e)
}
