package core

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strconv"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/fault"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
	"approvalbot/core/wire"
)

// List returns a page of the requests that a caller may see.
func (r *Router) List(ctx context.Context, caller auth.Caller, q wire.Query) (wire.Page[*approval.Record], error) {
	none := wire.Page[*approval.Record]{Items: []*approval.Record{}}
	filter, err := filterFor(caller, q)
	if err != nil {
		return none, err
	}
	if q.Session != "" {
		session, err := r.store.Session(ctx, q.Session)
		if session == nil || err != nil || cmp.Or(filter.Agent, session.Agent) != session.Agent {
			return none, err
		}
		filter.Owner, filter.Agent, filter.Session = &session.Owner, session.Agent, string(session.Key)
	}
	return firstPage(r.store.Matching(ctx, filter), filter.Limit, func(a *store.Approval) (listed[*approval.Record], error) {
		record, err := r.view(ctx, a)
		return listed[*approval.Record]{record, a.Seq, textSize(record)}, err
	})
}

// Pending yields every pending request that a caller may see, newest first and without its deliveries. An empty kind selects both.
func (r *Router) Pending(ctx context.Context, caller auth.Caller, kind approval.Kind) iter.Seq2[*store.Approval, error] {
	return r.store.Matching(ctx, store.Filter{Visible: caller.Sees, Status: approval.Pending, Kind: kind})
}

// Unasked returns a page of the calls that policy allowed or refused without asking, newest first.
// A caller sees those whose session it would see.
func (r *Router) Unasked(ctx context.Context, caller auth.Caller, q wire.Query) (wire.Page[wire.UnaskedCall], error) {
	filter, err := filterFor(caller, q)
	if err == nil && !slices.Contains([]approval.Status{"", approval.Allowed, approval.Denied}, q.Status) {
		err = fault.New(fault.Invalid, "the status of an unasked call is %s or %s", approval.Allowed, approval.Denied)
	}
	if err != nil {
		return wire.Page[wire.UnaskedCall]{}, err
	}
	filter.Session = string(q.Session)
	filter.Visible = func(call *approval.Record) bool { return caller.Sees(r.StandIn(call.Owner, call.Subject)) }
	return firstPage(r.store.Unasked(ctx, filter), filter.Limit, func(e *audit.Event) (listed[wire.UnaskedCall], error) {
		return listed[wire.UnaskedCall]{unaskedCall(e), e.Seq, len(e.Command)}, nil
	})
}

func unaskedCall(e *audit.Event) wire.UnaskedCall {
	return wire.UnaskedCall{
		At: e.At, Allowed: e.Unasked() == approval.Allowed, Kind: e.Kind, Command: e.Command, Cwd: e.Cwd,
		Owner: e.Owner, Agent: e.Agent, Session: e.Session, Rule: e.Rule, Grants: e.Grants,
	}
}

// listed is an item of a page, with its row's Seq and the size of its text.
type listed[T any] struct {
	item T
	seq  int64
	size int
}

// maxPageText ends a page of large items early.
const maxPageText = 8 << 20

// firstPage shows the first limit rows, and sets the cursor if there are more.
func firstPage[Row, T any](rows iter.Seq2[Row, error], limit int, show func(Row) (listed[T], error)) (wire.Page[T], error) {
	page := wire.Page[T]{Items: []T{}}
	var last listed[T]
	size := 0
	for row, err := range rows {
		if err != nil {
			return page, err
		}
		if len(page.Items) == limit || size >= maxPageText {
			page.NextCursor = strconv.FormatInt(last.seq, 10)
			break
		}
		last, err = show(row)
		if err != nil {
			return page, err
		}
		page.Items = append(page.Items, last.item)
		size += last.size
	}
	return page, nil
}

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

var errBadCursor = fault.New(fault.Invalid, "cursor must be the nextCursor of an earlier page")

func pageLimit(asked int) (int, error) {
	if asked < 0 {
		return 0, fault.New(fault.Invalid, "limit must be between 1 and %d", wire.MaxPage)
	}
	return min(cmp.Or(asked, wire.DefaultPage), wire.MaxPage), nil
}

// pageBounds reads the size and the start of a page whose cursor is a Seq.
func pageBounds(asked int, cursor string) (limit int, before int64, err error) {
	before, err = strconv.ParseInt(cmp.Or(cursor, "0"), 10, 64)
	if err != nil || before < 0 {
		return 0, 0, errBadCursor
	}
	limit, err = pageLimit(asked)
	return limit, before, err
}

func filterFor(caller auth.Caller, q wire.Query) (f store.Filter, err error) {
	f = store.Filter{Visible: caller.Sees, Kind: q.Kind, Agent: q.Agent, Search: q.Search, Since: q.Since}
	if caller.Scope == auth.Request {
		// This only spares the store from reading what Sees would refuse.
		f.Owner, f.Agent = &caller.Person, cmp.Or(q.Agent, caller.Agent)
	}
	f.ByExpiry = q.Order == wire.ByExpiry
	f.Ended = q.Status == wire.Ended
	if !f.Ended {
		f.Status = q.Status
	}
	f.Limit, f.Before, err = pageBounds(q.Limit, q.Cursor)
	switch {
	case err != nil:
		return f, err
	case f.Status != "" && !slices.Contains(approval.Statuses, f.Status):
		return f, fault.New(fault.Invalid, "status must be %s or %s", joined(approval.Statuses), wire.Ended)
	case q.Order != "" && (!f.ByExpiry || f.Status != approval.Pending):
		return f, fault.New(fault.Invalid, "order must be %s, with status %s, or be left out", wire.ByExpiry, approval.Pending)
	case f.Kind != "" && !slices.Contains(approval.Kinds, f.Kind):
		return f, fault.New(fault.Invalid, "kind must be %s", joined(approval.Kinds))
	}
	return f, nil
}

// Activity counts, by the hour, the ended requests that a caller may see.
func (r *Router) Activity(ctx context.Context, caller auth.Caller, since time.Time) ([]store.Hour, error) {
	return r.store.Activity(ctx, caller, since)
}
