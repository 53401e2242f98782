package gate

import (
	"cmp"
	"context"
	"slices"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/audit"
	"approvalbot/core/auth"
	"approvalbot/core/fault"
	"approvalbot/core/policy"
	"approvalbot/core/store"
)

func expired(grant approval.Grant, now time.Time) bool {
	return !grant.ExpiresAt.IsZero() && !grant.ExpiresAt.After(now)
}

// liveGrants returns the grants that have not expired, oldest first.
func liveGrants(ctx context.Context, r store.Reader, now time.Time) ([]approval.Grant, error) {
	entries, err := store.Grants.All(ctx, r)
	grants := make([]approval.Grant, 0, len(entries))
	for _, entry := range entries {
		if !expired(entry.Value, now) {
			grants = append(grants, entry.Value)
		}
	}
	slices.SortStableFunc(grants, func(a, b approval.Grant) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return grants, err
}

// Grants lists the grants in force. A request token sees those of its own agent.
func (s *Stored) Grants(ctx context.Context, caller auth.Caller) ([]approval.Grant, error) {
	grants, err := liveGrants(ctx, s.store.Reader, time.Now())
	return slices.DeleteFunc(grants, func(g approval.Grant) bool {
		return caller.Agent != "" && g.Agent != caller.Agent && g.Agent != approval.EveryAgent
	}), err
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
	entries, err := store.Grants.All(ctx, s.store.Reader)
	entries = slices.DeleteFunc(entries, func(e store.Entry[approval.Grant]) bool { return !expired(e.Value, time.Now()) })
	if len(entries) == 0 {
		return err
	}
	return s.store.Write(ctx, func(tx *store.Tx) error {
		for _, entry := range entries {
			if err := dropGrant(ctx, tx, entry.Value, nil, "expired"); err != nil {
				return err
			}
		}
		return nil
	})
}
