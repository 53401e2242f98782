package core

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/fault"
	"approvalbot/core/store"
	"approvalbot/core/wire"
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

// Wait returns a request once done holds of it, or as it stands after patience.
func (r *Router) Wait(ctx context.Context, caller auth.Caller, id approval.ID, patience time.Duration, done func(*approval.Record) bool) (*approval.Record, error) {
	if patience <= 0 {
		return r.Get(ctx, caller, id)
	}
	w := r.hub.await(topic{id: id})
	defer w.close()
	a, err := visibleTo(ctx, caller, id)(r.store.Reader)
	if a == nil {
		return nil, cmp.Or(err, errNotFound)
	}
	if a.ID != id {
		return r.Wait(ctx, caller, a.ID, patience, done)
	}
	for timeout := time.After(patience); !done(&a.Record); {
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

// List returns a page of the requests that a caller may see, newest first.
func (r *Router) List(ctx context.Context, caller auth.Caller, q wire.Query) (page wire.Page[*approval.Record], err error) {
	filter, err := filterFor(caller, q)
	if err != nil {
		return page, err
	}
	page.Items = []*approval.Record{}
	var size int
	var last int64
	for a, err := range r.store.Matching(ctx, filter) {
		if err != nil {
			return page, err
		}
		if len(page.Items) == filter.Limit || size >= maxPageText {
			page.NextCursor = strconv.FormatInt(last, 10)
			break
		}
		record, err := r.view(ctx, a)
		if err != nil {
			return page, err
		}
		page.Items, size, last = append(page.Items, record), size+textSize(record), a.Seq
	}
	return page, nil
}

// maxPageText ends a page of large requests early.
const maxPageText = 8 << 20

// textSize counts the parts of a record that can be large.
func textSize(r *approval.Record) int {
	size := len(r.Command) + len(r.Description) + len(r.Detail)
	for name, value := range r.Env {
		size += len(name) + len(value)
	}
	if r.Result != nil {
		size += len(r.Result.Output)
	}
	return size
}

func filterFor(caller auth.Caller, q wire.Query) (f store.Filter, err error) {
	f = store.Filter{Visible: caller.Sees, Kind: q.Kind, Agent: q.Agent, Search: q.Search, Since: q.Since, Limit: min(cmp.Or(q.Limit, wire.DefaultPage), wire.MaxPage)}
	if caller.Scope == auth.Request {
		// This only spares the store from reading what Sees would refuse.
		f.Owner, f.Agent = &caller.Person, cmp.Or(q.Agent, caller.Agent)
	}
	f.Ended = q.Status == wire.Ended
	if !f.Ended {
		f.Status = q.Status
	}
	if q.Cursor != "" {
		f.Before, err = strconv.ParseInt(q.Cursor, 10, 64)
	}
	switch {
	case err != nil || f.Before < 0:
		return f, fault.New(fault.Invalid, "cursor must be the nextCursor of an earlier page")
	case f.Limit < 0:
		return f, fault.New(fault.Invalid, "limit must be between 1 and %d", wire.MaxPage)
	case f.Status != "" && !slices.Contains(approval.Statuses, f.Status):
		return f, fault.New(fault.Invalid, "status must be %s or %s", joined(approval.Statuses), wire.Ended)
	case f.Kind != "" && !slices.Contains(approval.Kinds, f.Kind):
		return f, fault.New(fault.Invalid, "kind must be %s", joined(approval.Kinds))
	}
	return f, nil
}

// Activity counts, by the hour, the ended requests that a caller may see.
func (r *Router) Activity(ctx context.Context, caller auth.Caller, since time.Time) ([]store.Hour, error) {
	return r.store.Activity(ctx, caller, since)
}
