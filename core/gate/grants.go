package gate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/fault"
	"approvalbot/core/policy"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
)

func expired(grant approval.Grant, now time.Time) bool {
	return !grant.ExpiresAt.IsZero() && !grant.ExpiresAt.After(now)
}

func oldestFirst(a, b *approval.Grant) int {
	return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
}

// held returns the mirrored grants that are wanted, oldest first.
func (s *Stored) held(wanted func(*approval.Grant) bool) []approval.Grant {
	s.mu.RLock()
	found := slices.Collect(maps.Values(s.all))
	s.mu.RUnlock()
	found = slices.DeleteFunc(found, func(g *approval.Grant) bool { return !wanted(g) })
	slices.SortFunc(found, oldestFirst)
	grants := make([]approval.Grant, len(found))
	for i, grant := range found {
		grants[i] = *grant
	}
	return grants
}

// Grants lists the grants in force. A request token sees those of its own agent.
func (s *Stored) Grants(caller auth.Caller) []approval.Grant {
	now := time.Now()
	return s.held(func(g *approval.Grant) bool {
		return !expired(*g, now) && (caller.Agent == "" || g.Agent == caller.Agent || g.Agent == approval.EveryAgent)
	})
}

// grantID is derived from all that a grant covers, so that storing one twice makes one.
func grantID(grant approval.Grant) approval.GrantID {
	grant.ID, grant.Summary, grant.Approval, grant.CreatedAt, grant.CreatedBy = "", "", "", time.Time{}, nil
	const digits = 12
	return approval.GrantID("g-" + auth.Hash(string(audit.Snapshot(grant)))[:digits])
}

// PutGrant stores and logs a grant, or returns the equal one that is already there.
func PutGrant(ctx context.Context, tx *store.Tx, grant approval.Grant, by approval.Actor) (approval.Grant, error) {
	grant.ID, grant.CreatedAt, grant.CreatedBy = grantID(grant), tx.Now, &by
	existing, err := store.Grants.Get(ctx, tx.Reader, string(grant.ID))
	if err != nil || existing != nil {
		return *cmp.Or(existing, &grant), err
	}
	if err := store.Grants.Put(ctx, tx, string(grant.ID), grant); err != nil {
		return grant, err
	}
	return grant, tx.Log(ctx, audit.Event{
		Type: audit.GrantAdded, By: &by, Agent: grant.Agent, Grants: []approval.GrantID{grant.ID}, After: audit.Snapshot(grant),
	}, nil)
}

func dropGrant(ctx context.Context, tx *store.Tx, grant approval.Grant, by *approval.Actor, reason string) error {
	if err := store.Grants.Delete(ctx, tx, string(grant.ID)); err != nil {
		return err
	}
	tx.Seal()
	return tx.Log(ctx, audit.Event{
		Type: audit.GrantRevoked, By: by, Agent: grant.Agent, Grants: []approval.GrantID{grant.ID}, Reason: reason, Before: audit.Snapshot(grant),
	}, nil)
}

// AddGrant stores a grant that an admin wrote. With no scope it is an allowlist entry, and with no agent everybody's.
func (s *Stored) AddGrant(ctx context.Context, caller auth.Caller, grant approval.Grant) (stored approval.Grant, err error) {
	if err := caller.Need(auth.Admin); err != nil {
		return stored, err
	}
	grant.Scope, grant.Agent, grant.Approval = cmp.Or(grant.Scope, approval.Pattern), cmp.Or(grant.Agent, approval.EveryAgent), ""
	if err := policy.ValidateGrant(grant); err != nil {
		return stored, fault.New(fault.Invalid, "%v", err)
	}
	if expired(grant, time.Now()) {
		return stored, fault.New(fault.Invalid, "expiresAt has already passed")
	}
	err = s.store.Write(ctx, func(tx *store.Tx) (err error) {
		stored, err = PutGrant(ctx, tx, grant, caller.Actor())
		return err
	})
	return stored, err
}

// RevokeGrant removes a grant. Whoever can give one by allow-always can take one back.
func (s *Stored) RevokeGrant(ctx context.Context, caller auth.Caller, id approval.GrantID) (revoked approval.Grant, err error) {
	if err := caller.Need(auth.Approve); err != nil {
		return revoked, err
	}
	err = s.store.Write(ctx, func(tx *store.Tx) error {
		grant, err := store.Grants.Get(ctx, tx.Reader, string(id))
		if grant == nil {
			return cmp.Or(err, fault.New(fault.NotFound, "no grant has the id %.40q; see `bot grants list`", id))
		}
		if revoked = *grant; grant.Scope == approval.Pattern {
			if err := caller.Need(auth.Admin); err != nil {
				return err
			}
		}
		return dropGrant(ctx, tx, revoked, new(caller.Actor()), "")
	})
	return revoked, err
}

// DropExpired forgets the grants that have run out. They stopped counting when they did.
func (s *Stored) DropExpired(ctx context.Context) error {
	now := time.Now()
	grants := s.held(func(g *approval.Grant) bool { return expired(*g, now) })
	if len(grants) == 0 {
		return nil
	}
	return s.store.Write(ctx, func(tx *store.Tx) error {
		for _, grant := range grants {
			// Another gateway on the same store may have got there first.
			stored, err := store.Grants.Get(ctx, tx.Reader, string(grant.ID))
			if stored != nil {
				err = dropGrant(ctx, tx, grant, nil, "expired")
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
