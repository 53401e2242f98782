package core

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/fault"
	"approvalbot/core/policy"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
	"approvalbot/core/wire"
)

const documentVersion = 1

// document is the approvals document as it is stored.
type document struct {
	modes   storedModes
	entries []approval.Grant
}

// readDocument goes to the store, not the mirror, since its hash is what a replacement is checked against.
func readDocument(ctx context.Context, r store.Reader) (d document, err error) {
	stored, err := documentModes.Get(ctx, r, onlyEntry)
	if err != nil {
		return d, err
	}
	d.modes = *cmp.Or(stored, &d.modes)
	grants, err := store.Grants.Values(ctx, r)
	// An entry cannot say that it is limited, so a limited grant would come back wider.
	d.entries = slices.DeleteFunc(grants, func(g approval.Grant) bool {
		return g.Scope != approval.Pattern || g.Dir != "" || g.Session != "" || !g.ExpiresAt.IsZero() || g.Private || g.Owner != "" || g.Leave
	})
	slices.SortFunc(d.entries, func(a, b approval.Grant) int { return oldestFirst(&a, &b) })
	return d, err
}

func (d document) policy() wire.Policy {
	file := wire.Document{Version: documentVersion, Defaults: d.modes.Defaults, Agents: map[approval.AgentID]wire.DocumentAgent{}}
	for agent, m := range d.modes.Agents {
		file.Agents[agent] = wire.DocumentAgent{Modes: m}
	}
	for _, grant := range d.entries {
		agent := file.Agents[grant.Agent]
		agent.Allowlist = append(agent.Allowlist, wire.DocumentEntry{ID: grant.ID, Pattern: grant.Pattern, ArgPattern: grant.ArgPattern})
		file.Agents[grant.Agent] = agent
	}
	return wire.Policy{Hash: auth.Hash(string(audit.Snapshot(file))), File: file}
}

func parseDocument(file wire.Document) (d document, err error) {
	if file.Version != documentVersion {
		return d, fault.New(fault.Invalid, "the approvals document must have version %d", documentVersion)
	}
	d.modes = storedModes{Defaults: file.Defaults, Agents: map[approval.AgentID]exchange.Modes{}}
	for _, name := range slices.Sorted(maps.Keys(file.Agents)) {
		agent := file.Agents[name]
		if name == "" {
			return d, fault.New(fault.Invalid, `an agent in the approvals document has no name; use "*" for every agent`)
		}
		if agent.Modes != (exchange.Modes{}) {
			d.modes.Agents[name] = agent.Modes
		}
		for i, entry := range agent.Allowlist {
			grant := approval.Grant{Agent: name, Scope: approval.Pattern, Pattern: entry.Pattern, ArgPattern: entry.ArgPattern}
			if err := policy.ValidateGrant(grant); err != nil {
				return d, fault.New(fault.Invalid, "agents.%s.allowlist[%d]: %v", name, i, err)
			}
			d.entries = append(d.entries, grant)
		}
	}
	return d, nil
}

// Document returns the approvals document.
func (r *Router) Document(ctx context.Context, caller auth.Caller) (wire.Policy, error) {
	if err := caller.Need(auth.Admin); err != nil {
		return wire.Policy{}, err
	}
	d, err := readDocument(ctx, r.store.Reader)
	return d.policy(), err
}

// SetDocument replaces the document whose hash p names, and logs each difference.
func (r *Router) SetDocument(ctx context.Context, caller auth.Caller, p wire.Policy) (stored wire.Policy, err error) {
	if err := caller.Need(auth.Admin); err != nil {
		return stored, err
	}
	if p.Hash == "" {
		return stored, fault.New(fault.Invalid, "exec approvals base hash required; read the document and send its hash back")
	}
	next, err := parseDocument(p.File)
	if err != nil {
		return stored, err
	}
	var entries []approval.Grant
	err = r.store.Write(ctx, func(tx *store.Tx) error {
		old, err := readDocument(ctx, tx.Reader)
		if err != nil {
			return err
		}
		if old.policy().Hash != p.Hash {
			return fault.New(fault.Conflict, "exec approvals changed since last load; read the document again")
		}
		if err := replaceDocument(ctx, tx, old, next, caller.Actor()); err != nil {
			return err
		}
		written, err := readDocument(ctx, tx.Reader)
		stored, entries = written.policy(), written.entries
		return err
	})
	if err == nil {
		ids := make([]approval.GrantID, len(entries))
		for i, entry := range entries {
			ids[i] = entry.ID
		}
		r.settleCovered(ctx, ids...)
	}
	return stored, err
}

func replaceDocument(ctx context.Context, tx *store.Tx, old, next document, by approval.Actor) error {
	kept := map[approval.GrantID]bool{}
	for _, grant := range next.entries {
		stored, err := putGrant(ctx, tx, grant, by)
		if err != nil {
			return err
		}
		kept[stored.ID] = true
	}
	for _, grant := range old.entries {
		if !kept[grant.ID] {
			if err := dropGrant(ctx, tx, grant, &by, ""); err != nil {
				return err
			}
		}
	}
	before, after := audit.Snapshot(old.modes), audit.Snapshot(next.modes)
	if bytes.Equal(before, after) {
		return nil
	}
	if err := documentModes.Put(ctx, tx, onlyEntry, next.modes); err != nil {
		return err
	}
	tx.Seal()
	return tx.Log(ctx, audit.Event{Type: audit.PolicyChanged, By: &by, Before: before, After: after}, nil)
}
