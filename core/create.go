package core

import (
	"context"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat/outbox"
	"approvalbot/core/chat/route"
	"approvalbot/core/fault"
	"approvalbot/core/policy"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
	"approvalbot/core/wire"
)

// Direct is a request that asks a person whatever policy would allow.
type Direct struct {
	wire.Ask
	IdempotencyKey string
	// ID is the requester's own choice of id, if it has one.
	ID       approval.ID
	Warnings []string
	// NoChats tells the operator UIs alone. Silent tells nobody, though it is still listed.
	NoChats, Silent bool
	// Unrouted lets it wait even though nobody has been asked.
	Unrouted bool
}

// Create stores a direct request and the prompts owed for it.
func (r *Router) Create(ctx context.Context, caller auth.Caller, request Direct) (*approval.Record, error) {
	if err := admit(caller, &request.Subject, &request.Options); err != nil {
		return nil, err
	}
	return underCurrent(r, func(set *settings, current guard) (*approval.Record, error) {
		return r.createOnce(ctx, set, caller, request, current)
	})
}

func (r *Router) createOnce(ctx context.Context, set *settings, caller auth.Caller, request Direct, current guard) (*approval.Record, error) {
	s := request.Subject
	d, err := r.draft(ctx, set, caller, s, request.Options, policy.Verdict{})
	if err != nil {
		return nil, err
	}
	a := &d.template
	for _, warning := range request.Warnings {
		a.Warnings = append(a.Warnings, set.mask.Secrets(warning))
	}
	seen, err := r.sight(set, &s, a.CreatedAt)
	if err != nil {
		return nil, err
	}
	a.ID, a.Terms, a.Silent, d.key = request.ID, seen.terms, request.Silent, scopedKey(caller, s.Agent, request.IdempotencyKey)
	// No grant can come of it, so Always is the requester's to remember: a plugin's by default, a command's if it says so.
	if err := d.offer(request.AllowedDecisions, seen.always && (s.Kind == approval.Plugin || request.AllowedDecisions != nil)); err != nil {
		return nil, err
	}
	if seen.refusal != "" {
		a.Why, d.settle = seen.refusal, &ending{decision: approval.Deny, cause: approval.ByPolicy, comment: seen.refusal}
	} else if routed, err := r.plan(ctx, d, !request.NoChats); err != nil {
		return nil, err
	} else if !routed && !request.Unrouted {
		d.fallBack(seen.fallback)
	}
	return r.commit(ctx, d, current)
}

// CreateAndWait is Create, for a request that has its own ID, and then waits for its end
// without reading it back. It passes one that is pending to accepted first.
func (r *Router) CreateAndWait(ctx context.Context, caller auth.Caller, request Direct, accepted func(*approval.Record)) (*approval.Record, error) {
	w := r.hub.await(topic{id: request.ID})
	defer w.close()
	record, err := r.Create(ctx, caller, request)
	if err != nil || Ended(record) {
		return record, err
	}
	for accepted(record); !Ended(record); record = &w.latest.Load().Record {
		select {
		case <-w.woken:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return record, nil
}

// insert stores a draft with the messages owed for it, or returns the request that its key already made.
func (r *Router) insert(ctx context.Context, tx *store.Tx, d *draft) (*store.Approval, []*store.Delivery, error) {
	a := new(d.template)
	if d.key != "" {
		if earlier, prompts, err := replay(ctx, tx, d); earlier != nil || err != nil {
			return earlier, prompts, err
		}
	}
	settle, err := r.settledAtOnce(ctx, tx, d)
	if err != nil {
		return nil, nil, err
	}
	a.Prompted = settle == nil && len(d.prompts) > 0
	if settle != nil {
		a.Silent, a.Surfaces = true, nil
	}
	if err := insertWithID(ctx, tx, a, d.key); err != nil {
		return nil, nil, err
	}
	if err := tx.Log(ctx, about(audit.Requested, &a.Record), a); err != nil {
		return nil, nil, err
	}
	if settle != nil {
		return a, nil, r.end(ctx, tx, a, *settle)
	}
	prompts := make([]*store.Delivery, len(d.prompts))
	for i, prompt := range d.prompts {
		prompts[i] = d.delivery(tx, a, prompt)
		if err := tx.PutDelivery(ctx, prompts[i]); err != nil {
			return nil, nil, err
		}
	}
	return a, prompts, nil
}

func replay(ctx context.Context, tx *store.Tx, d *draft) (*store.Approval, []*store.Delivery, error) {
	earlier, err := tx.ApprovalByKey(ctx, d.key)
	if earlier == nil {
		return nil, nil, err
	}
	if earlier.Digest != d.template.Digest {
		return nil, nil, fault.New(fault.Conflict, "that Idempotency-Key was used for a different request; use a new key")
	}
	prompts, err := tx.Deliveries(ctx, earlier)
	return earlier, prompts, err
}

// settledAtOnce returns how a request ends without ringing, if it does.
func (r *Router) settledAtOnce(ctx context.Context, tx *store.Tx, d *draft) (*ending, error) {
	a := &d.template
	if freeze := r.stored.Freeze(); freeze != nil {
		return &ending{decision: approval.Deny, cause: approval.Frozen, by: &freeze.By, comment: freeze.Reason}, nil
	}
	if window := time.Duration(d.Approvals.RepeatDenialFor); window > 0 && (d.settle == nil || d.settle.cause != approval.ByPolicy) {
		denial, err := tx.LastDenial(ctx, a.Digest, tx.Now.Add(-window))
		if err != nil {
			return nil, err
		}
		// With no session, reason or preset for agents, it is more likely a person trying again than a model.
		if denial != nil && (a.Session != "" || denial.Comment() != "" || d.ToolsFor(a.Agent).Exec.Preset == policy.PresetCoding) {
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
	for chosen := a.ID != ""; ; {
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

func (d *draft) delivery(tx *store.Tx, a *store.Approval, prompt route.Prompt) *store.Delivery {
	delivery := outbox.New(tx, prompt.Place)
	delivery.Approval, delivery.Style = a.Seq, prompt.Style
	delivery.Target = outbox.Target(d.Account(prompt.Place.Account.Channel, prompt.Place.Account.ID).Platform, prompt.Place)
	delivery.Alternates = d.alternates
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

// commit stores a draft, unless current refuses. One that policy had no say in needs none.
func (r *Router) commit(ctx context.Context, d *draft, current guard) (*approval.Record, error) {
	var a *store.Approval
	var prompts []*store.Delivery
	err := r.Store.Write(ctx, func(tx *store.Tx) (err error) {
		if current != nil {
			err = current()
		}
		if err == nil {
			a, prompts, err = r.insert(ctx, tx, d)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return present(a, prompts), nil
}
