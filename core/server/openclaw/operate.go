package openclaw

import (
	"cmp"
	"context"
	"slices"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/fault"
	"approvalbot/core/wire"
)

const (
	notFoundReason = "APPROVAL_NOT_FOUND"
	historyPage    = 50
	maxHistoryPage = 100
)

// The CLI recognises a miss by these words.
func notFound() error { return invalid(notFoundReason, "approval not found") }

func unknownOrExpired() error { return invalid(notFoundReason, "unknown or expired approval id") }

// find returns the request that an id stands for if it fits, and otherwise miss.
func (c *methodCall) find(ctx context.Context, caller auth.Caller, id approval.ID, fits func(*approval.Record) bool, miss error) (*approval.Record, error) {
	if id == "" {
		return nil, c.badParams("id is required")
	}
	r, err := c.router.Get(ctx, caller, id)
	// Only exec.approval.get promises to take a prefix.
	if code := fault.CodeOf(err); code == fault.NotFound || (code == fault.Ambiguous && c.Method != "exec.approval.get") || (err == nil && !fits(r)) {
		return nil, miss
	}
	return r, err
}

// exactly fits the request with that whole id, of that kind if one is given.
func exactly(id approval.ID, kind approval.Kind) func(*approval.Record) bool {
	return func(r *approval.Record) bool { return r.ID == id && cmp.Or(kind, r.Kind) == r.Kind }
}

func (c *methodCall) get(ctx context.Context, _ approval.Kind, p *idParams) (any, error) {
	r, err := c.find(ctx, c.operator, p.ID, exactly(p.ID, ""), notFound())
	if err != nil {
		return nil, err
	}
	return struct {
		Approval snapshot `json:"approval"`
	}{snapshotOf(r)}, nil
}

func (c *methodCall) getPending(ctx context.Context, kind approval.Kind, p *idParams) (any, error) {
	pending := func(r *approval.Record) bool { return r.Kind == kind && r.Status == approval.Pending }
	r, err := c.find(ctx, c.operator, p.ID, pending, unknownOrExpired())
	if err != nil {
		return nil, err
	}
	return struct {
		lifetime
		execPresentation
	}{lifetimeOf(r), presentExec(r)}, nil
}

// list returns every pending request of a kind, oldest first.
func (c *methodCall) list(ctx context.Context, kind approval.Kind, _ *struct{}) (any, error) {
	entries := []entry{}
	if kind == systemAgent {
		return entries, nil
	}
	for a, err := range c.router.Pending(ctx, c.operator, kind) {
		if err != nil {
			return nil, err
		}
		entries = append(entries, entryOf(&a.Record))
	}
	slices.Reverse(entries)
	return entries, nil
}

type historyParams struct {
	Cursor string        `json:"cursor"`
	Limit  *int          `json:"limit"`
	Kind   approval.Kind `json:"kind"`
}

func (c *methodCall) history(ctx context.Context, _ approval.Kind, p *historyParams) (any, error) {
	limit, history := *cmp.Or(p.Limit, new(historyPage)), wire.Page[snapshot]{Items: []snapshot{}}
	if limit < 1 || limit > maxHistoryPage {
		return nil, c.badParams("limit must be between 1 and %d", maxHistoryPage)
	}
	if p.Kind == systemAgent {
		return history, nil
	}
	page, err := c.router.List(ctx, c.operator, wire.Query{Status: wire.Ended, Kind: p.Kind, Cursor: p.Cursor, Limit: limit})
	for _, r := range page.Items {
		history.Items = append(history.Items, snapshotOf(r))
	}
	history.NextCursor = page.NextCursor
	return history, err
}

// standingGrants lists what OpenClaw grants to its scheduled jobs, of which this gateway runs none.
func (*methodCall) standingGrants(context.Context, approval.Kind, *struct{ Limit ignored }) (any, error) {
	return struct {
		Grants [0]struct{} `json:"grants"`
	}{}, nil
}

type decisionParams struct {
	ID       approval.ID       `json:"id"`
	Decision approval.Decision `json:"decision"`
	// GrantDays limits what allow-always stores.
	GrantDays uint16 `json:"grantExpiresInDays"`
}

func (c *methodCall) decide(ctx context.Context, kind approval.Kind, p *decisionParams) (wire.Outcome, error) {
	if !slices.Contains(approval.Decisions, p.Decision) {
		return wire.Outcome{}, invalid("", "invalid decision")
	}
	answer := wire.Answer{Decision: p.Decision, Kind: kind}
	answer.Grant.For = approval.Duration(time.Duration(p.GrantDays) * 24 * time.Hour)
	outcome, err := c.router.Decide(ctx, c.operator, p.ID, answer)
	if fault.CodeOf(err) != fault.NotOffered {
		return outcome, err
	}
	f := invalid("", "%v", err)
	if kind == approval.Exec && p.Decision == approval.AllowAlways {
		f.Details.Reason = "APPROVAL_ALLOW_ALWAYS_UNAVAILABLE"
	} else if r, err := c.router.Get(ctx, c.operator, p.ID); err == nil {
		f.Details.AllowedDecisions = r.AllowedDecisions
	}
	return outcome, f
}

// resolveOfKind makes a late answer an error, unless it agrees with the one that won.
func (c *methodCall) resolveOfKind(ctx context.Context, kind approval.Kind, p *decisionParams) (any, error) {
	outcome, err := c.decide(ctx, kind, p)
	if code := fault.CodeOf(err); code == fault.NotFound || code == fault.Invalid {
		// To these methods, a request of the other kind does not exist.
		_, miss := c.find(ctx, c.operator, p.ID, func(r *approval.Record) bool { return r.Kind == kind }, unknownOrExpired())
		err = cmp.Or(miss, err)
	}
	switch r := outcome.Approval; {
	case err != nil:
		return nil, err
	case r.Status == approval.Expired || r.Status == approval.Cancelled:
		return nil, unknownOrExpired()
	case r.Status != approval.Pending && r.Decision != p.Decision:
		return nil, invalid("APPROVAL_ALREADY_RESOLVED", "approval already resolved")
	}
	return struct {
		OK bool `json:"ok"`
	}{true}, nil
}

type resolveParams struct {
	decisionParams
	Kind approval.Kind `json:"kind"`
}

// resolve answers a late decision with the record that won.
func (c *methodCall) resolve(ctx context.Context, _ approval.Kind, p *resolveParams) (any, error) {
	if p.Kind == "" {
		return nil, c.badParams("kind is required")
	}
	if _, err := c.find(ctx, c.operator, p.ID, exactly(p.ID, ""), notFound()); err != nil {
		return nil, err
	}
	outcome, err := c.decide(ctx, p.Kind, &p.decisionParams)
	if err != nil {
		return nil, err
	}
	return struct {
		Applied  bool     `json:"applied"`
		Approval snapshot `json:"approval"`
	}{outcome.Applied, snapshotOf(outcome.Approval)}, nil
}
