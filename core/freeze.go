package core

import (
	"context"
	"fmt"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat/route"
	"approvalbot/core/fault"
	"approvalbot/core/mask"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
	"approvalbot/core/wire"
)

// Freeze returns the freeze in force, or nil.
func (r *Router) Freeze() *wire.Freeze { return r.stored.Freeze() }

// SetFrozen freezes the gateway or lifts the freeze. Any approver may stop it; only an admin restarts it.
func (r *Router) SetFrozen(ctx context.Context, caller auth.Caller, frozen bool, reason string) error {
	scope := auth.Admin
	if frozen {
		scope = auth.Approve
	}
	if err := caller.Need(scope); err != nil {
		return err
	}
	return r.setFrozen(ctx, caller.Actor(), frozen, reason)
}

// FreezeInChat is SetFrozen for somebody in a chat, where an owner stands for an admin.
func (r *Router) FreezeInChat(ctx context.Context, who Chatter, frozen bool, reason string) error {
	cfg := r.Config()
	if route.IsOwner(cfg, who.Account, who.From) || frozen && route.IsApprover(cfg, who.Account, who.From) {
		return r.setFrozen(ctx, r.Actor(who), frozen, reason)
	}
	return fault.New(fault.Forbidden, "you are not allowed to do that: an approver can freeze, and only an owner can lift it")
}

func (r *Router) setFrozen(ctx context.Context, by approval.Actor, frozen bool, reason string) error {
	const maxReason = 200
	// A reason that is too long is cut, because nothing may keep a freeze from taking hold.
	reason = fmt.Sprintf("%.*s", maxReason, mask.Text(reason))
	return r.store.Write(ctx, func(tx *store.Tx) error {
		current, err := freezes.Get(ctx, tx.Reader, onlyEntry)
		if err != nil || frozen == (current != nil) {
			return err
		}
		event := audit.Event{Type: audit.Frozen, By: &by, Reason: reason}
		if frozen {
			freeze := wire.Freeze{Reason: reason, By: by, At: tx.Now}
			event.After = audit.Snapshot(freeze)
			err = freezes.Put(ctx, tx, onlyEntry, freeze)
		} else {
			event.Type, event.Before = audit.Unfrozen, audit.Snapshot(current)
			err = freezes.Delete(ctx, tx, onlyEntry)
		}
		if err != nil {
			return err
		}
		tx.Seal()
		return tx.Log(ctx, event, nil)
	})
}
