package core

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/store"
)

// settleCovered allows the waiting requests that grants, which have just been stored, now cover.
// A failure is only logged: those requests go on waiting for a person.
func (r *Router) settleCovered(ctx context.Context, ids ...approval.GrantID) {
	grants := r.stored.grants(ids)
	if len(grants) == 0 {
		return
	}
	var filter store.Filter
	if grants[0].Private {
		// They come from one answer, so they share an owner and an agent.
		filter.Owner, filter.Agent = &grants[0].Owner, grants[0].Agent
	}
	ctx = context.WithoutCancel(ctx)
	_, err := r.editPending(ctx, filter, func(a *store.Approval) bool { return len(r.covering(a, ids)) > 0 },
		func(tx *store.Tx, a *store.Approval) (bool, error) {
			if err := r.revise(ctx, tx, a); err != nil || a.Status != approval.Pending {
				return false, err
			}
			covering := r.covering(a, ids)
			if len(covering) == 0 || r.stored.Freeze() != nil {
				return false, nil
			}
			return true, r.end(ctx, tx, a, endedByGrants(covering))
		})
	if err != nil {
		r.Log.Warn("cannot settle the requests that a new grant covers", "err", err)
	}
}

// covering returns the grants that would let a request through if it were made now, if any of them is new.
func (r *Router) covering(a *store.Approval, added []approval.GrantID) []*approval.Grant {
	if len(a.Evidence) == 0 || a.Terms.Strict() {
		return nil
	}
	v, masked, err := r.judgeAgain(r.settings.Load(), a)
	switch {
	case err != nil || v.Outcome == exchange.Deny:
		return nil
	case masked:
		return offered(a, r.stored.grants(added))
	case v.Outcome == exchange.Allow && slices.ContainsFunc(v.Grants, func(id approval.GrantID) bool { return slices.Contains(added, id) }):
		return r.stored.grants(v.Grants)
	}
	return nil
}

// offered returns the grants that make up one of a request's own offers, which policy made from the unmasked command.
func offered(a *store.Approval, grants []*approval.Grant) []*approval.Grant {
	for _, offer := range a.Offers {
		var found []*approval.Grant
		for _, wanted := range offer.Grants {
			i := slices.IndexFunc(grants, func(g *approval.Grant) bool {
				applies := g.Reaches(a.Owner) && g.Agent == a.Agent && cmp.Or(g.Session, a.Session) == a.Session
				return applies && coverage(*g) == coverage(wanted)
			})
			if i >= 0 {
				found = append(found, grants[i])
			}
		}
		if len(found) == len(offer.Grants) {
			return found
		}
	}
	return nil
}

// coverage is equal for grants that cover the same calls, whoever holds them and for however long.
func coverage(g approval.Grant) approval.GrantID {
	return grantID(approval.Grant{
		Scope: g.Scope, Leave: g.Leave, Pattern: g.Pattern, ArgPattern: g.ArgPattern, Target: g.Target, Digest: g.Digest, Args: g.Args, Dir: g.Dir,
	})
}

// endedByGrants allows a request in the name of whoever gave the newest of the grants.
func endedByGrants(grants []*approval.Grant) ending {
	e := ending{decision: approval.AllowOnce, cause: approval.ByGrant, by: slices.MaxFunc(grants, oldestFirst).CreatedBy}
	names := make([]string, len(grants))
	for i, grant := range grants {
		e.grants = append(e.grants, grant.ID)
		names[i] = cmp.Or(grant.Summary, grant.Pattern) + " (" + string(grant.ID) + ")"
	}
	e.comment = strings.Join(names, ", ")
	return e
}
