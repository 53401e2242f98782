package core

import (
	"context"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/fault"
	"approvalbot/core/store"
	"approvalbot/core/wire"
)

// DenyAll denies every waiting request that a caller may answer, or those of one agent, and counts them.
func (r *Router) DenyAll(ctx context.Context, caller auth.Caller, all wire.DenyAll) (wire.Denied, error) {
	by, err := r.tokenVoter(caller)
	if err != nil {
		return wire.Denied{}, err
	}
	count, err := r.denyAll(ctx, by, all, func(a *store.Approval) bool { return by.check(a, approval.Deny) == nil })
	return wire.Denied{Count: count}, err
}

// DenyAllInChat is DenyAll for somebody in a chat. With no agent it is for every agent.
func (r *Router) DenyAllInChat(ctx context.Context, who Chatter, agent approval.AgentID, reason string) (int, error) {
	return r.denyAll(ctx, r.chatVoter(who), wire.DenyAll{Agent: agent, Reason: reason}, func(a *store.Approval) bool {
		ok, _ := r.MayAnswer(who, a)
		return ok
	})
}

func (r *Router) denyAll(ctx context.Context, by voter, all wire.DenyAll, theirs func(*store.Approval) bool) (int, error) {
	answer := wire.Answer{Decision: approval.Deny, Reason: all.Reason}
	wanted := func(a *store.Approval) bool { return a.Allows(approval.Deny) && theirs(a) }
	return r.editPending(ctx, store.Filter{Agent: all.Agent}, wanted, func(tx *store.Tx, a *store.Approval) (bool, error) {
		applied, err := r.answer(ctx, tx, a, by, answer)
		if fault.CodeOf(err) == fault.Forbidden {
			return false, nil // it has stopped being theirs since it was listed
		}
		return applied, err
	})
}
