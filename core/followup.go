package core

import (
	"context"
	"fmt"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/auth"
	"approvalbot/core/chat"
	"approvalbot/core/chat/outbox"
	"approvalbot/core/fault"
	"approvalbot/core/mask"
	"approvalbot/core/store"
	"approvalbot/core/wire"
)

// maxChatOutput keeps a run's output within one chat message.
const maxChatOutput = 1200

// followUp tells the requester's session, and its chat if it asked for that.
func followUp(ctx context.Context, tx *store.Tx, a *store.Approval, kind approval.FollowUpType) error {
	// Without a session, only a private chat is a safe place to say that something was refused.
	deliver := a.Deliver && (kind != approval.NotRun || a.Session != "" || a.Place.Address.Direct())
	if !deliver && a.Session == "" {
		return nil
	}
	f := approval.FollowUp{
		Type: kind, Approval: a.ID, Owner: a.Owner, Agent: a.Agent, Session: a.Session, At: tx.Now,
		Text: followUpText(a, kind), Result: a.Result, Deliver: deliver,
	}
	if deliver {
		blocks := []chat.Block{{Text: mask.Line(f.Text)}}
		if a.Result != nil && strings.TrimSpace(a.Result.Output) != "" {
			blocks = append(blocks, chat.Block{Text: tail(mask.Visible(strings.TrimSpace(a.Result.Output)), maxChatOutput), Code: true})
		}
		if err := outbox.Tell(ctx, tx, a.SessionSeq, blocks, *a.Place); err != nil {
			return err
		}
	}
	if a.Session == "" {
		return nil
	}
	return tx.AddFollowUp(ctx, f)
}

func followUpText(a *store.Approval, kind approval.FollowUpType) string {
	noun := "Exec"
	if a.Kind == approval.Plugin {
		noun = "Action"
	}
	switch kind {
	case approval.Running:
		return fmt.Sprintf("%s running (id %s)", noun, a.ID)
	case approval.Finished:
		return fmt.Sprintf("%s finished (id %s, %s)", noun, a.ID, a.Result)
	default:
		return fmt.Sprintf("%s denied (id %s) and did not run. %s", noun, a.ID, wording.Outcome(&a.Record))
	}
}

// FollowUps returns a session's follow-ups after a cursor, waiting for one if asked to.
func (r *Router) FollowUps(ctx context.Context, caller auth.Caller, q wire.FollowUpQuery) ([]*approval.FollowUp, error) {
	if err := caller.Need(auth.Request); err != nil {
		return nil, err
	}
	agent, err := agentFor(caller, q.Agent)
	if err != nil {
		return nil, err
	}
	if q.Session == "" {
		return nil, fault.New(fault.Invalid, "follow-ups are kept by session; name a sessionKey")
	}
	w := r.hub.await(topic{owner: caller.Person, agent: agent, session: q.Session})
	defer w.close()
	timeout := time.After(q.Wait)
	for {
		items, err := r.store.FollowUps(ctx, caller.Person, agent, q.Session, q.After, wire.DefaultPage)
		if len(items) > 0 || err != nil {
			return items, err
		}
		select {
		case <-w.woken:
		case <-timeout:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
