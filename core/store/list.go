package store

import (
	"context"
	"fmt"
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
	// Search is text to find in the command, title, folder, agent or reason.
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

// Approvals returns one page of requests.
func (r Reader) Approvals(ctx context.Context, f Filter) ([]*Approval, error) {
	c := f.conditions()
	if f.Search != "" {
		escaped := strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`).Replace(strings.ToLower(f.Search))
		c.add(`lower(data) LIKE ? ESCAPE '\'`, "%"+escaped+"%")
	}
	query := fmt.Sprintf("%sWHERE %s ORDER BY seq DESC LIMIT $%d", selectApproval, strings.Join(c.clauses, " AND "), len(c.args)+1)
	return all(ctx, r, scanApproval, query, append(c.args, f.Limit)...)
}
