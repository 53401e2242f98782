package core

import (
	"context"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/fault"
	"approvalbot/core/store"
	"approvalbot/core/wire"
)

// DenyAll denies every waiting request that a caller may answer, or those of one agent.
// It dismisses their open questions and plans too, since those fold with the requests, and counts all of them.
func (r *Router) DenyAll(ctx context.Context, caller auth.Caller, all wire.DenyAll) (wire.Denied, error) {
	by, err := r.tokenVoter(caller)
	if err != nil {
		return wire.Denied{}, err
	}
	count, err := r.denyAll(ctx, by, ViewerOf(caller), all, func(a *store.Approval) bool { return by.check(a, approval.Deny) == nil })
	return wire.Denied{Count: count}, err
}

// DenyAllInChat is DenyAll for somebody in a chat. With no agent it is for every agent.
func (r *Router) DenyAllInChat(ctx context.Context, who Chatter, agent approval.AgentID, reason string) (int, error) {
	return r.denyAll(ctx, r.chatVoter(who), r.ViewerIn(who), wire.DenyAll{Agent: agent, Reason: reason}, func(a *store.Approval) bool {
		ok, _ := r.MayAnswer(who, a)
		return ok
	})
}

func (r *Router) denyAll(ctx context.Context, by voter, viewer Viewer, all wire.DenyAll, theirs func(*store.Approval) bool) (int, error) {
	answer := wire.Answer{Decision: approval.Deny, Reason: all.Reason}
	wanted := func(a *store.Approval) bool {
		return a.Allows(approval.Deny) && namesAgent(all.Agent, a.Owner, a.Agent) && theirs(a)
	}
	count, err := r.editPending(ctx, store.Filter{}, wanted, func(tx *store.Tx, a *store.Approval) (bool, error) {
		applied, err := r.answer(ctx, tx, a, by, answer)
		if fault.CodeOf(err) == fault.Forbidden {
			return false, nil // it has stopped being theirs since it was listed
		}
		return applied, err
	})
	if err != nil {
		return count, err
	}
	dismissed, err := r.dismissQuestions(ctx, viewer, all.Agent)
	return count + dismissed, err
}

// namesAgent reports whether a name covers an owner's agent. An empty one covers all, and a plain one every owner's.
func namesAgent(name approval.AgentID, owner approval.Person, agent approval.AgentID) bool {
	return name == "" || name == agent || name == agent.OwnedBy(owner)
}

// dismissQuestions leaves the end of a turn open, since that holds nobody up and may yet get its reply.
func (r *Router) dismissQuestions(ctx context.Context, viewer Viewer, agent approval.AgentID) (count int, err error) {
	err = r.store.Write(ctx, func(tx *store.Tx) error {
		count = 0
		return closeUnresolved(ctx, tx, 0, approval.Dismissed, func(q *store.Question) bool {
			asks := q.Open() && q.Kind != approval.KindTurn && namesAgent(agent, q.Owner, q.Agent)
			if !asks || viewer.mayAnswer(r.questionAudience(&q.Question)) != nil {
				return false
			}
			count++
			return true
		})
	})
	return count, err
}
