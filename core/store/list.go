package store

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"time"

	"approvalbot/core/approval"
)

// Filter selects requests, or calls that policy settled unasked. Zero fields select everything.
type Filter struct {
	// Visible is the caller's rule of who sees what. For an unasked call it gets a record with only a subject and an owner.
	Visible func(*approval.Record) bool
	Status  approval.Status
	// Ended leaves out the pending ones.
	Ended bool
	Kind  approval.Kind
	Owner *approval.Person
	Agent approval.AgentID
	// Session is a session's key for requests, and its id for unasked calls.
	Session string
	// Search is text to find, in any case. See requestText and unaskedText for where.
	Search string
	Since  time.Time
	// ByExpiry lists only pending requests, and first the one that expires first. Otherwise the newest comes first.
	ByExpiry bool
	// Before is the Seq of the last row of the previous page.
	Before int64
	Limit  int
}

// subject returns the conditions on the columns that requests and unasked calls share.
func (f Filter) subject() *conditions {
	c := new(conditions)
	c.equal("kind", string(f.Kind))
	c.equal("agent", string(f.Agent))
	c.equal("session", f.Session)
	if f.Owner != nil {
		c.add("owner = ?", string(*f.Owner))
	}
	return c
}

func (f Filter) sees(r *approval.Record) bool { return f.Visible == nil || f.Visible(r) }

func requestConditions(f Filter) *conditions {
	c := f.subject()
	if f.Status == approval.Pending {
		c.add("status = 'pending'") // a parameter would rule out the partial index
	} else {
		c.equal("status", string(f.Status))
	}
	if f.Ended {
		c.add("resolved_at IS NOT NULL")
	}
	if !f.Since.IsZero() {
		// Adding zero keeps either database from using the index, and then sorting all that it finds.
		c.add("created_at + 0 >= ?", f.Since.UnixMilli())
	}
	return c
}

// requestText is where a search looks in a request.
func requestText(a *Approval) string {
	fields := []string{
		string(a.ID), a.Command, a.Title, a.Description, a.Detail, a.Tool, a.Cwd,
		string(a.Owner), string(a.Agent), string(a.Session), a.Host, a.Comment(),
	}
	if a.ResolvedBy != nil {
		fields = append(fields, a.ResolvedBy.Name, displayed(*a.ResolvedBy))
	}
	for _, vote := range a.Votes {
		fields = append(fields, vote.By.Name, displayed(vote.By))
	}
	return searchText(fields, a.Grants)
}

// displayed is an identity as cards, the console and the command line show it: "alice (telegram:42)".
func displayed(a approval.Actor) string {
	return fmt.Sprintf("%s (%s:%s)", cmp.Or(string(a.Person), a.Name), a.Channel, a.User)
}

func requestHistory() history[*Approval] {
	return history[*Approval]{
		table: "approvals", columns: "seq, version, data", index: "search_approvals",
		scan: scanApproval, where: requestConditions, text: requestText,
		seq:    func(a *Approval) int64 { return a.Seq },
		record: func(a *Approval) *approval.Record { return &a.Record },
	}
}

// Approvals returns the first Limit of Matching.
func (r Reader) Approvals(ctx context.Context, f Filter) (page []*Approval, err error) {
	for a, err := range r.Matching(ctx, f) {
		if err != nil {
			return nil, err
		}
		page = append(page, a)
		if len(page) >= f.Limit {
			break
		}
	}
	return page, nil
}

// Matching yields every request that f selects, whatever its Limit.
func (r Reader) Matching(ctx context.Context, f Filter) iter.Seq2[*Approval, error] {
	h := requestHistory()
	if f.ByExpiry {
		return h.selected(f, h.rows(ctx, r, f.Before, func(last int64) (string, []any) {
			c := requestConditions(f)
			c.add("resolved_at IS NULL")
			if last != 0 {
				c.add("(expires_at, seq) > (SELECT expires_at, seq FROM approvals WHERE seq = ?)", last)
			}
			return selectApproval + "WHERE " + c.String() + " ORDER BY expires_at, seq", c.args
		}))
	}
	if f.Since.IsZero() {
		return h.newestFirst(ctx, r, f, 0)
	}
	// Adding zero makes either database go by the index of created_at.
	first, err := one(ctx, r, scanValue[int64], "SELECT coalesce(min(seq + 0), $2) FROM approvals WHERE created_at >= $1",
		f.Since.UnixMilli(), int64(math.MaxInt64))
	if err != nil {
		return failed[*Approval](err)
	}
	return h.newestFirst(ctx, r, f, first)
}
