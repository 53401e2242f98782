package core

import (
	"context"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat/outbox"
	"approvalbot/core/chat/route"
	"approvalbot/core/fault"
	"approvalbot/core/policy/setting"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
)

// insert stores a draft with the messages owed for it, or returns the request that its key already made.
func (r *Router) insert(ctx context.Context, tx *store.Tx, d *draft) (*approval.Record, error) {
	a := new(d.template)
	if earlier, err := replay(ctx, tx, d); earlier != nil || err != nil {
		return earlier, err
	}
	settle, err := r.settledAtOnce(ctx, tx, d)
	if err != nil {
		return nil, err
	}
	session, err := enterSession(ctx, tx, a.Owner, &a.Subject)
	if err != nil {
		return nil, err
	}
	a.SessionSeq = session.Seq
	if session.Stopped != nil {
		settle = new(stopEnding(session.Stopped))
	}
	a.Prompted = settle == nil && len(d.prompts) > 0
	if settle != nil {
		a.Silent, a.Surfaces = true, nil
	}
	if err := insertWithID(ctx, tx, a, d.key); err != nil {
		return nil, err
	}
	event := about(audit.Requested, &a.Record)
	event.Rule, event.Session = d.reason, session.ID
	if err := tx.Log(ctx, event, a); err != nil {
		return nil, err
	}
	if settle != nil {
		err := r.end(ctx, tx, a, *settle)
		return present(a, nil), err
	}
	prompts := make([]*store.Delivery, len(d.prompts))
	for i, prompt := range d.prompts {
		prompts[i] = d.delivery(tx, a, prompt)
		if err := tx.PutDelivery(ctx, prompts[i]); err != nil {
			return nil, err
		}
	}
	return present(a, prompts), nil
}

// replay returns the request that a draft's idempotency key has already made, or nil.
func replay(ctx context.Context, tx *store.Tx, d *draft) (*approval.Record, error) {
	if d.key == "" {
		return nil, nil
	}
	earlier, err := tx.ApprovalByKey(ctx, d.key)
	if earlier == nil {
		return nil, err
	}
	if earlier.Digest != d.template.Digest {
		return nil, fault.New(fault.Conflict, "that Idempotency-Key was used for a different request; use a new key")
	}
	prompts, err := tx.Deliveries(ctx, earlier)
	return present(earlier, prompts), err
}

// settledAtOnce returns how a request ends without anybody being asked, if it does.
func (r *Router) settledAtOnce(ctx context.Context, tx *store.Tx, d *draft) (*ending, error) {
	a := &d.template
	if freeze := r.stored.Freeze(); freeze != nil {
		return &ending{decision: approval.Deny, cause: approval.Frozen, by: &freeze.By, comment: freeze.Reason}, nil
	}
	if window := time.Duration(d.Approvals.RepeatDenialFor); window > 0 && (d.settle == nil || d.settle.cause != approval.ByPolicy) {
		denial, err := tx.LastDenial(ctx, a.Owner, a.Digest, tx.Now.Add(-window))
		if err != nil {
			return nil, err
		}
		// With no session, reason or preset for agents, it is more likely a person trying again than a model.
		if denial != nil && (a.Session != "" || denial.Comment() != "" || d.ToolsFor(a.Agent).Exec.Preset == setting.PresetCoding) {
			return &ending{decision: approval.Deny, cause: approval.Repeated, by: denial.ResolvedBy, comment: denial.Comment()}, nil
		}
	}
	if d.settle != nil {
		return d.settle, nil
	}
	pending, err := tx.PendingFor(ctx, a.Owner, a.Agent)
	if err == nil && pending >= d.Limits.MaxPendingPerAgent {
		err = fault.New(fault.TooManyPending, "agent %q already has %d requests pending; answer or withdraw some, or raise limits.maxPendingPerAgent", a.Agent, pending)
	}
	return nil, err
}

func insertWithID(ctx context.Context, tx *store.Tx, a *store.Approval, key string) error {
	chosen := a.ID != ""
	for {
		if !chosen {
			a.ID = approval.NewID(a.Kind)
		}
		inserted, err := tx.Insert(ctx, a, key)
		if inserted || err != nil {
			return err
		}
		if chosen {
			return fault.New(fault.Conflict, "approval id already pending or used: %s", a.ID)
		}
	}
}

// delivery is what a chat is owed for a prompt.
func (s *settings) delivery(tx *store.Tx, a *store.Approval, prompt route.Prompt) *store.Delivery {
	delivery := outbox.ForRequest(tx, a, prompt.Place)
	delivery.Style, delivery.Alternates = prompt.Style, prompt.Alternates
	delivery.Target = outbox.Target(s.Account(prompt.Place.Account.Channel, prompt.Place.Account.ID).Platform, prompt.Place)
	if prompt.Style == approval.Fallback || !prompt.NotBefore.IsZero() {
		delivery.State, delivery.Due = approval.Held, prompt.NotBefore
	}
	return delivery
}

// scopedKey keeps one requester's idempotency keys from meeting another's.
func scopedKey(caller auth.Caller, agent approval.AgentID, key string) string {
	if key == "" {
		return ""
	}
	return digest(string(caller.ID), string(agent), key)
}
