package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
)

// Filter selects a page of requests, newest first. Zero fields select everything.
type Filter struct {
	// For limits the page to what that caller may see.
	For    auth.Token
	Status approval.Status
	// Ended leaves out the pending ones.
	Ended bool
	Kind  approval.Kind
	Agent approval.AgentID
	// Search is text to find, in any case, in the id, command, title, description, detail,
	// tool, folder, agent, session or host, or in the decider's name or reason.
	Search string
	Since  time.Time
	// Before is the Seq of the last request on the previous page.
	Before int64
	Limit  int
}

// conditions builds a WHERE clause with numbered parameters.
type conditions struct {
	clauses []string
	args    []any
}

// add takes a clause with a ? for each argument.
func (c *conditions) add(clause string, args ...any) {
	for _, arg := range args {
		c.args = append(c.args, arg)
		clause = strings.Replace(clause, "?", fmt.Sprintf("$%d", len(c.args)), 1)
	}
	c.clauses = append(c.clauses, clause)
}

func (f Filter) conditions() *conditions {
	c := &conditions{clauses: []string{"TRUE"}}
	switch {
	case f.For.Agent != "":
		c.add("agent = ?", string(f.For.Agent))
	case f.For.Device != "":
		c.add("devices LIKE ?", "%"+deviceKey(f.For.Device)+"%")
	case f.For.Scope == auth.Approve:
		c.add("devices IS NULL")
	}
	if f.Status == approval.Pending {
		c.add("status = 'pending'") // a parameter would rule out the partial index
	} else if f.Status != "" {
		c.add("status = ?", string(f.Status))
	}
	if f.Ended {
		c.add("resolved_at IS NOT NULL")
	}
	if f.Kind != "" {
		c.add("kind = ?", string(f.Kind))
	}
	if f.Agent != "" {
		c.add("agent = ?", string(f.Agent))
	}
	if !f.Since.IsZero() {
		c.add("created_at >= ?", f.Since.UnixMilli())
	}
	return c
}

// errEnough is how a visitor stops a scan.
var errEnough = errors.New("enough")

// Handful is how many requests to hold in memory at once, since each can take a megabyte.
const Handful = 50

// Approvals returns the first Limit of Matching.
func (r Reader) Approvals(ctx context.Context, f Filter) (page []*Approval, err error) {
	for a, err := range r.Matching(ctx, f) {
		if err != nil {
			return nil, err
		}
		if page = append(page, a); len(page) >= f.Limit {
			break
		}
	}
	return page, nil
}

// Matching yields every request that f selects, newest first, whatever its Limit.
func (r Reader) Matching(ctx context.Context, f Filter) iter.Seq2[*Approval, error] {
	f.Search, f.Before = strings.ToLower(f.Search), cmp.Or(f.Before, math.MaxInt64)
	return func(yield func(*Approval, error) bool) {
		visit := func(a *Approval) error {
			if (f.Search == "" || strings.Contains(searchText(&a.Record), f.Search)) && !yield(a, nil) {
				return errEnough
			}
			return nil
		}
		var err error
		switch {
		case strings.Contains(f.Search, "\x00"): // it would span two fields
		case f.Search == "" && f.Kind == "" && f.Agent == "" && f.For.Agent == "" && f.For.Device == "" && f.Since.IsZero() &&
			cmp.Or(f.Status, approval.Pending) == approval.Pending:
			err = r.scan(ctx, f, 0, visit)
		default:
			err = r.search(ctx, f, visit)
		}
		if err != nil && !errors.Is(err, errEnough) {
			yield(nil, err)
		}
	}
}

// scan visits the requests after a Seq that meet f's conditions, newest first.
func (r Reader) scan(ctx context.Context, f Filter, after int64, visit func(*Approval) error) error {
	for ctx.Err() == nil {
		c := f.conditions()
		c.add("seq > ? AND seq < ?", after, f.Before)
		found, err := r.visitAll(ctx, c, visit)
		if err != nil || len(found) < Handful {
			return err
		}
		f.Before = found[Handful-1].Seq
	}
	return ctx.Err()
}

// fetch is scan for the requests with the given Seqs, which are falling.
func (r Reader) fetch(ctx context.Context, f Filter, seqs iter.Seq[int64], visit func(*Approval) error) error {
	var batch []any
	flush := func() error {
		if len(batch) == 0 {
			return nil
		}
		// One length makes one prepared statement.
		for len(batch) < Handful {
			batch = append(batch, batch[0])
		}
		c := f.conditions()
		c.add("seq IN (?"+strings.Repeat(", ?", Handful-1)+")", batch...)
		batch = batch[:0]
		_, err := r.visitAll(ctx, c, visit)
		return cmp.Or(err, ctx.Err())
	}
	for seq := range seqs {
		if seq >= f.Before {
			continue
		}
		if batch = append(batch, seq); len(batch) == Handful {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	return flush()
}

func (r Reader) visitAll(ctx context.Context, c *conditions, visit func(*Approval) error) ([]*Approval, error) {
	query := fmt.Sprintf("%sWHERE %s ORDER BY seq DESC LIMIT %d", selectApproval, strings.Join(c.clauses, " AND "), Handful)
	found, err := all(ctx, r, scanApproval, query, c.args...)
	for i := 0; i < len(found) && err == nil; i++ {
		err = visit(found[i])
	}
	return found, err
}
