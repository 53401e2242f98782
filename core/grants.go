package core

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat/route"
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
func (s *mirror) held(wanted func(*approval.Grant) bool) []approval.Grant {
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

// grantStandIn is the request by which a grant is judged. One that is not private belongs to nobody in particular.
func (r *Router) grantStandIn(grant *approval.Grant) *approval.Record {
	if !grant.Private && grant.Owner == "" {
		return &approval.Record{Subject: approval.Subject{Kind: approval.Exec, Agent: grant.Agent}}
	}
	subject := approval.Subject{Agent: grant.Agent, Session: grant.Session, Project: grant.Dir}
	if grant.Scope == approval.Tool || grant.Scope == approval.Host {
		subject.Kind = approval.Plugin
	}
	return r.StandIn(grant.Owner, subject)
}

// seesGrant shows a requester the grants that can cover its requests, and an operator their own and those of the requests that they see.
func (r *Router) seesGrant(caller auth.Caller, grant *approval.Grant) bool {
	if caller.Scope == auth.Request {
		return grant.Reaches(caller.Person) && (caller.Agent == "" || grant.Agent == caller.Agent || grant.Agent == approval.EveryAgent)
	}
	caller.Device = "" // a grant is aimed at no device
	return grant.IsOf(caller.Person) || caller.Sees(r.grantStandIn(grant))
}

// seesGrantInChat shows people their own grants, and those of the requests that they could answer.
func (r *Router) seesGrantInChat(who Chatter, grant *approval.Grant) bool {
	cfg := r.Config()
	if grant.IsOf(r.Actor(who).Person) {
		return true
	}
	ok, _ := route.MayAnswer(cfg, r.grantStandIn(grant), who.Account, who.Event, time.Now())
	return ok || !grant.Private && grant.Owner == "" && route.IsApprover(cfg, who.Account, who.From)
}

// Grants lists the grants in force that a caller may see, oldest first.
func (r *Router) Grants(caller auth.Caller) []approval.Grant {
	now := time.Now()
	return r.stored.held(func(g *approval.Grant) bool { return !expired(*g, now) && r.seesGrant(caller, g) })
}

// GrantsInChat is Grants for somebody in a chat.
func (r *Router) GrantsInChat(who Chatter) []approval.Grant {
	now := time.Now()
	return r.stored.held(func(g *approval.Grant) bool { return !expired(*g, now) && r.seesGrantInChat(who, g) })
}

// grantID is derived from all that a grant covers, so that storing one twice makes one.
func grantID(grant approval.Grant) approval.GrantID {
	grant.ID, grant.Summary, grant.Approval, grant.CreatedAt, grant.CreatedBy = "", "", "", time.Time{}, nil
	const digits = 12
	return approval.GrantID("g-" + auth.Hash(string(audit.Snapshot(grant)))[:digits])
}

// putGrant stores and logs a grant, or returns the equal one that is already there.
func putGrant(ctx context.Context, tx *store.Tx, grant approval.Grant, by approval.Actor) (approval.Grant, error) {
	grant.ID, grant.CreatedAt, grant.CreatedBy = grantID(grant), tx.Now, &by
	existing, err := store.Grants.Get(ctx, tx.Reader, string(grant.ID))
	if err != nil || existing != nil {
		return *cmp.Or(existing, &grant), err
	}
	if err := store.Grants.Put(ctx, tx, string(grant.ID), grant); err != nil {
		return grant, err
	}
	return grant, tx.Log(ctx, audit.Event{
		Type: audit.GrantAdded, By: &by, Owner: grant.Owner, Agent: grant.Agent, Grants: []approval.GrantID{grant.ID}, After: audit.Snapshot(grant),
	}, nil)
}

func dropGrant(ctx context.Context, tx *store.Tx, grant approval.Grant, by *approval.Actor, reason string) error {
	if err := store.Grants.Delete(ctx, tx, string(grant.ID)); err != nil {
		return err
	}
	tx.Seal()
	return tx.Log(ctx, audit.Event{
		Type: audit.GrantRevoked, By: by, Owner: grant.Owner, Agent: grant.Agent, Grants: []approval.GrantID{grant.ID}, Reason: reason, Before: audit.Snapshot(grant),
	}, nil)
}

// AddGrant stores a grant that an admin wrote. With no scope it is an allowlist entry, and with no agent everybody's.
func (r *Router) AddGrant(ctx context.Context, caller auth.Caller, grant approval.Grant) (stored approval.Grant, err error) {
	if err := caller.Need(auth.Admin); err != nil {
		return stored, err
	}
	grant.Scope, grant.Agent, grant.Approval = cmp.Or(grant.Scope, approval.Pattern), cmp.Or(grant.Agent, approval.EveryAgent), ""
	if err := policy.ValidateGrant(grant); err != nil {
		return stored, fault.New(fault.Invalid, "%v", err)
	}
	if err := checkCanMatch(grant); err != nil {
		return stored, err
	}
	if expired(grant, time.Now()) {
		return stored, fault.New(fault.Invalid, "expiresAt has already passed")
	}
	err = r.store.Write(ctx, func(tx *store.Tx) (err error) {
		stored, err = putGrant(ctx, tx, grant, caller.Actor())
		return err
	})
	if err == nil {
		r.settleCovered(ctx, stored.ID)
	}
	return stored, err
}

// checkCanMatch refuses the slips that make a grant which is valid and covers nothing.
func checkCanMatch(grant approval.Grant) error {
	agent := string(grant.Agent)
	switch {
	case strings.Contains(agent, ",") || agent != strings.TrimSpace(agent):
		return fault.New(fault.Invalid, "the agent %q is not one name; add an entry for each agent, or leave the agent out for all of them", agent)
	case grant.Scope == approval.Pattern && strings.ContainsAny(path.Base(grant.Pattern), " \t"):
		return fault.New(fault.Invalid, "the pattern %q has a space in it; a pattern names only the program, and argPattern matches its arguments. "+
			"Write ? for a space in a program's name", grant.Pattern)
	}
	return nil
}

// RevokeGrant removes a grant. Any operator who sees one that allow-always stored can take it back.
func (r *Router) RevokeGrant(ctx context.Context, caller auth.Caller, id approval.GrantID) (approval.Grant, error) {
	if err := caller.Need(auth.Approve); err != nil {
		return approval.Grant{}, err
	}
	return r.revokeGrant(ctx, id, caller.Actor(), func(grant *approval.Grant) error {
		switch {
		case !r.seesGrant(caller, grant):
			return noSuchGrant(id)
		case grant.Scope == approval.Pattern:
			return caller.Need(auth.Admin)
		}
		return nil
	})
}

// RevokeInChat is RevokeGrant for somebody in a chat, where an owner stands for an admin.
func (r *Router) RevokeInChat(ctx context.Context, who Chatter, id approval.GrantID) (approval.Grant, error) {
	return r.revokeGrant(ctx, id, r.Actor(who), func(grant *approval.Grant) error {
		switch {
		case !r.seesGrantInChat(who, grant):
			return noSuchGrant(id)
		case grant.Scope == approval.Pattern && !route.IsOwner(r.Config(), who.Account, who.From):
			return fault.New(fault.Forbidden, "only an owner can remove an allowlist entry")
		}
		return nil
	})
}

func noSuchGrant(id approval.GrantID) error {
	return fault.New(fault.NotFound, "no grant has the id %.40q; see `bot grants list`", id)
}

func (r *Router) revokeGrant(ctx context.Context, id approval.GrantID, by approval.Actor, check func(*approval.Grant) error) (revoked approval.Grant, err error) {
	err = r.store.Write(ctx, func(tx *store.Tx) error {
		grant, err := store.Grants.Get(ctx, tx.Reader, string(id))
		if grant == nil {
			return cmp.Or(err, noSuchGrant(id))
		}
		if err := check(grant); err != nil {
			return err
		}
		revoked = *grant
		return dropGrant(ctx, tx, revoked, &by, "")
	})
	return revoked, err
}

// DropExpired forgets the grants that have run out. They stopped counting when they did.
func (r *Router) DropExpired(ctx context.Context) error {
	now := time.Now()
	grants := r.stored.held(func(g *approval.Grant) bool { return expired(*g, now) })
	if len(grants) == 0 {
		return nil
	}
	return r.store.Write(ctx, func(tx *store.Tx) error {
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
