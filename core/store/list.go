package store

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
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
	// Search is text to find in what was asked, who asked, who decided or their reason.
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
	if f.Status != "" {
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
	if f.Before != 0 {
		c.add("seq < ?", f.Before)
	}
	return c
}

// Approvals returns one page of requests. Of Search it applies only a first sieve; Matching applies all of it.
func (r Reader) Approvals(ctx context.Context, f Filter) ([]*Approval, error) {
	c := f.conditions()
	if word := sieve(f.Search); word != "" {
		c.add("lower(data) LIKE ?", "%"+word+"%")
	}
	query := fmt.Sprintf("%sWHERE %s ORDER BY seq DESC LIMIT $%d", selectApproval, strings.Join(c.clauses, " AND "), len(c.args)+1)
	return all(ctx, r, scanApproval, query, append(c.args, f.Limit)...)
}

// sieve returns the longest part of a search that JSON, LIKE and both databases' lower leave as it is.
func sieve(search string) (longest string) {
	special := func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`"\<>&%_`, r) }
	for part := range strings.FieldsFuncSeq(search, special) {
		if len(part) > len(longest) {
			longest = part
		}
	}
	return strings.ToLower(longest)
}

// Handful is how many requests to hold in memory at once, since each can take a megabyte.
const Handful = 50

// Matching yields every request that f selects, newest first, whatever its Limit.
func (r Reader) Matching(ctx context.Context, f Filter) iter.Seq2[*Approval, error] {
	search := strings.ToLower(f.Search)
	holds := func(text string) bool { return strings.Contains(strings.ToLower(text), search) }
	return func(yield func(*Approval, error) bool) {
		for f.Limit = Handful; ; {
			found, err := r.Approvals(ctx, f)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				yield(nil, err)
				return
			}
			for _, a := range found {
				if f.Before = a.Seq; (search == "" || slices.ContainsFunc(a.searchable(), holds)) && !yield(a, nil) {
					return
				}
			}
			if len(found) < Handful {
				return
			}
		}
	}
}

func (a *Approval) searchable() []string {
	texts := []string{string(a.ID), a.Command, a.Title, a.Description, a.Detail, a.Tool, a.Cwd, a.Host, string(a.Agent), string(a.Session), a.Comment()}
	if by := a.ResolvedBy; by != nil {
		texts = append(texts, string(by.User), by.Name, string(by.Person))
	}
	return texts
}
