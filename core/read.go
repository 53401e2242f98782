package core

import (
	"cmp"
	"context"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/fault"
	"approvalbot/core/store"
)

// minPrefix keeps a slip of the finger from naming somebody else's request.
const minPrefix = 4

var errNotFound = fault.New(fault.NotFound, "approval not found on this gateway; check the id against the pending list")

// finder looks a request up, and returns nil if there is none.
type finder func(store.Reader) (*store.Approval, error)

func visibleTo(ctx context.Context, caller auth.Caller, id approval.ID) finder {
	return func(reader store.Reader) (*store.Approval, error) {
		return find(ctx, reader, id, func(a *store.Approval) bool { return caller.Sees(&a.Record) })
	}
}

// find returns the eligible request that a typed id or prefix stands for, or nil.
// It never guesses between two.
func find(ctx context.Context, reader store.Reader, typed approval.ID, eligible func(*store.Approval) bool) (*store.Approval, error) {
	if !typed.Valid() {
		return nil, nil
	}
	spellings := typed.Spellings()
	var taken bool
	for _, id := range spellings {
		a, err := reader.Approval(ctx, id)
		if err != nil || (a != nil && eligible(a)) {
			return a, err
		}
		taken = taken || a != nil
	}
	if taken || len(approval.ID(strings.ToLower(string(typed))).Short()) < minPrefix {
		return nil, nil
	}
	const scanned = 50
	var found *store.Approval
	for _, prefix := range spellings {
		matches, err := reader.ApprovalsByPrefix(ctx, prefix, scanned)
		if err != nil {
			return nil, err
		}
		for _, a := range matches {
			if !eligible(a) {
				continue
			}
			if found != nil || len(matches) == scanned {
				return nil, fault.New(fault.Ambiguous, "ambiguous approval id prefix %q: it fits more than one request; type more of it", typed)
			}
			found = a
		}
	}
	return found, nil
}

// present returns a copy of the record, with where its prompts went.
func present(a *store.Approval, prompts []*store.Delivery) *approval.Record {
	record := a.Record
	record.Deliveries = make([]approval.Delivery, len(prompts))
	for i, d := range prompts {
		record.Deliveries[i] = approval.Delivery{Origin: d.Target, Style: d.Style, State: d.State, Error: d.Error}
	}
	return &record
}

func (r *Router) view(ctx context.Context, a *store.Approval) (*approval.Record, error) {
	prompts, err := r.store.Deliveries(ctx, a)
	return present(a, prompts), err
}

// Get returns a request by its id or a unique prefix.
func (r *Router) Get(ctx context.Context, caller auth.Caller, id approval.ID) (*approval.Record, error) {
	a, err := visibleTo(ctx, caller, id)(r.store.Reader)
	if a == nil {
		return nil, cmp.Or(err, errNotFound)
	}
	return r.view(ctx, a)
}

// Ended is the usual thing to Wait for.
func Ended(r *approval.Record) bool { return r.Status != approval.Pending }

// Finished is Ended, but of an allowed request it also needs the run's result.
func Finished(r *approval.Record) bool {
	return Ended(r) && (r.Status != approval.Allowed || r.Result != nil)
}

// Wait returns a request once done holds of it, or as it stands after wait.
func (r *Router) Wait(ctx context.Context, caller auth.Caller, id approval.ID, wait time.Duration, done func(*approval.Record) bool) (*approval.Record, error) {
	if wait <= 0 {
		return r.Get(ctx, caller, id)
	}
	w := r.hub.await(topic{id: id})
	defer w.close()
	a, err := visibleTo(ctx, caller, id)(r.store.Reader)
	if a == nil {
		return nil, cmp.Or(err, errNotFound)
	}
	if a.ID != id {
		return r.Wait(ctx, caller, a.ID, wait, done)
	}
	timeout := time.After(wait)
	for !done(&a.Record) {
		select {
		case <-w.woken:
			a = w.latest.Load()
		case <-timeout:
			return r.Get(ctx, caller, id) // a redemption wakes nobody
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return r.view(ctx, a)
}
