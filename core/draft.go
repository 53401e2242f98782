package core

import (
	"cmp"
	"context"
	"slices"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat"
	"approvalbot/core/chat/route"
	"approvalbot/core/fault"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/store"
	"approvalbot/core/wire"
)

// draft is a request on its way to the store.
type draft struct {
	*settings
	// template is copied for each try at the transaction.
	template store.Approval
	key      string
	// reason is policy's explanation, for the log.
	reason  string
	prompts []route.Prompt
	// settle, if set, ends the request at once and prompts nobody.
	settle *ending
}

// newDraft starts the record of a subject, with its secrets masked.
func newDraft(set *settings, s approval.Subject, timeout time.Duration) *draft {
	now := time.Now().UTC().Truncate(time.Millisecond)
	expiry := now.Add(cmp.Or(timeout, time.Duration(set.Approvals.Timeout)))
	record := approval.Record{Subject: set.masked(s), Status: approval.Pending, CreatedAt: now, ExpiresAt: expiry}
	return &draft{settings: set, template: store.Approval{Record: record}}
}

// draft prepares the request for a submission that policy has judged: its record, its terms, and who is asked.
func (r *Router) draft(ctx context.Context, set *settings, s submission, v exchange.Verdict) (*draft, error) {
	if v.Binding != nil {
		s.Env = v.Binding.Command.Env
	}
	d := newDraft(set, s.Subject, time.Duration(s.TimeoutMs)*time.Millisecond)
	d.key, d.reason = scopedKey(s.caller, s.Agent, s.IdempotencyKey), v.Reason
	a := &d.template
	a.ID, a.Devices, a.Async, a.Silent, a.NoChats = s.ID, s.Devices, s.Async, s.Silent, s.NoChats
	a.Owner, a.Requester = s.caller.Person, s.caller.ID
	a.RequestedBy = cmp.Or(a.Owner, s.RequestedBy, personAt(set.Config, s.Origin))
	a.Terms = route.Terms(set.Config, v.Rules, &a.Record, v.Elsewhere...)
	a.Basis, a.Rules, a.Evidence = r.basis(set, s.Agent), v.Rules, set.evidenceFor(&s, &a.Subject)
	d.explain(&s, v)
	switch {
	case v.Binding != nil:
		a.Binding = v.Binding.Digest()
	case s.Kind == approval.Exec:
		a.CommandDigest = digest(s.Command)
	default:
		a.Binding = s.arguments.Digest()
	}
	a.Digest = subjectDigest(s.Subject, a.Binding)
	var err error
	a.Place, err = r.placeOrigin(ctx, set, s.caller, a.Origin)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(chooseDelivery(a, s.Options), d.offer(&s, v)); err != nil {
		return nil, err
	}
	switch v.Outcome {
	case exchange.Allow:
		d.settle = &ending{decision: approval.AllowOnce, cause: approval.ByPolicy, grants: v.Grants}
	case exchange.Deny:
		d.settle = &ending{decision: approval.Deny, cause: approval.ByPolicy, comment: v.Reason}
	default:
		return d, r.plan(ctx, d, &s, v.Fallback)
	}
	return d, nil
}

// explain copies into the record what a person needs of the verdict.
func (d *draft) explain(s *submission, v exchange.Verdict) {
	a := &d.template
	a.Why, a.Stakes, a.Irreversible, a.Warnings = v.Why, v.Stakes, v.Irreversible, slices.Clone(v.Warnings)
	a.Span = d.maskedSpan(s.Command, a.Command, v.Span)
	if v.Outcome != exchange.Ask {
		a.Why = v.Reason
	}
	for _, warning := range s.Warnings {
		a.Warnings = append(a.Warnings, d.mask.Secrets(warning))
	}
}

// offer sets the decisions: those wanted, less allow-always where nothing would remember it or it would get round a rule.
func (d *draft) offer(s *submission, v exchange.Verdict) error {
	a, wanted := &d.template, s.AllowedDecisions
	// A direct request that lists allow-always remembers it itself.
	remembers := s.query.Direct && (s.Remembers || wanted != nil)
	always := len(v.Offers) > 0 || v.Always && remembers
	if wanted == nil {
		wanted = approval.Decisions
	}
	always = always && !a.Terms.Strict() && slices.Contains(wanted, approval.AllowAlways)
	if always {
		a.Offers, a.Suggested = v.Offers, v.Suggested
	}
	a.AllowedDecisions = slices.DeleteFunc(slices.Clone(approval.Decisions), func(decision approval.Decision) bool {
		return !slices.Contains(wanted, decision) || decision == approval.AllowAlways && !always
	})
	if len(a.AllowedDecisions) == 0 && v.Outcome == exchange.Ask {
		return fault.New(fault.Invalid, "allow-always is unavailable for this request; offer allow-once too")
	}
	return nil
}

// placeOrigin resolves the origin, and keeps a requester from aiming the bot at a stranger.
func (r *Router) placeOrigin(ctx context.Context, set *settings, caller auth.Caller, origin *approval.Origin) (*chat.Place, error) {
	if origin == nil || origin.To == "" {
		return nil, nil
	}
	place, err := route.Resolve(set.Config, *origin)
	if err != nil {
		return nil, fault.New(fault.Invalid, "origin: %v", err)
	}
	known := caller.Scope == auth.Admin || route.Known(set.Config, place)
	if !known {
		known, err = r.store.KnowsChat(ctx, place)
		if err != nil {
			return nil, err
		}
	}
	if !known {
		return nil, fault.New(fault.Forbidden, "origin %s is not a chat that the bot knows; "+
			"have an approver send /help there, or list it as a target in the config", origin)
	}
	return &place, nil
}

// chooseDelivery says whether follow-ups go to the origin.
func chooseDelivery(a *store.Approval, o wire.Options) error {
	wanted := o.Async
	if o.Deliver != nil {
		wanted = *o.Deliver
		if wanted && a.Place == nil && !o.BestEffortDeliver {
			return fault.New(fault.Invalid, "deliver needs an origin with a channel and a to; name one, or set bestEffortDeliver")
		}
	}
	a.Deliver = wanted && a.Place != nil
	return nil
}

// plan picks the chats and operator UIs to ask, and settles a request that none of them can take.
func (r *Router) plan(ctx context.Context, d *draft, s *submission, fallback exchange.Outcome) (err error) {
	a := &d.template
	d.settle = d.unmeetable(&a.Record)
	if d.settle != nil {
		return nil
	}
	if !s.Silent && !s.NoChats {
		d.prompts = route.Prompts(d.Config, &a.Record, r.running).Prompts
	}
	if !s.Silent {
		a.Surfaces, err = r.surfaces(ctx, r.store.Reader, &a.Record)
	}
	if len(d.prompts) > 0 || s.Unrouted || err != nil {
		return err
	}
	// Where the requester ruled out some routes, finding none proves nothing.
	if s.Silent || s.NoChats || len(a.Devices) > 0 {
		fallback = exchange.Deny
	}
	unasked := d.nobodyToAsk(&a.Record, fallback)
	if len(a.Surfaces) == 0 {
		d.settle = &unasked
	} else if r.onlyExpected(&a.Record) {
		a.IfNobody = unasked.decision
	}
	return nil
}

// running reports whether an account could take a press. One that cannot is still
// a route, so that its failure ends in "undeliverable" and never in askFallback.
func (r *Router) running(account chat.Account) bool {
	return !slices.ContainsFunc(r.accounts(), func(h wire.AccountHealth) bool { return h.Account == account && h.State == wire.Refused })
}

// unmeetable returns the denial of a request whose named approvers could never allow it, or nil.
func (s *settings) unmeetable(record *approval.Record) *ending {
	why, advice := record.Terms.Impossible(), "`bot route explain` shows who may answer"
	if why == "" {
		return nil
	}
	if len(record.Terms.Approvers()) == 0 && !s.Persons[record.RequestedBy] {
		advice = "its requester is not among the people, so ask with a token from `bot join`, or name somebody with --requested-by"
	}
	return &ending{decision: approval.Deny, cause: approval.NoRoute, problem: why + "; " + advice}
}

// nobodyToAsk ends a request that has no route, as askFallback says. That never stands in for named people.
func (s *settings) nobodyToAsk(record *approval.Record, fallback exchange.Outcome) ending {
	e := ending{decision: approval.Deny, cause: approval.NoRoute}
	switch {
	case record.Terms.Named():
		e.problem = "no chat or console reaches " + approval.Names(record.Terms.Approvers()) + "; `bot invite` links a person's chat"
	case len(s.Accounts) > 0:
		e.problem = "no chat takes this " + string(record.Kind) + " request, and `bot route explain --kind " + string(record.Kind) + "` says why; " +
			"mend that, run `bot serve` on a terminal or open `bot console`"
	default:
		e.problem = "run `bot serve` on a terminal, open `bot console`, or connect a chat with `bot init`"
	}
	if fallback == exchange.Allow && !record.Terms.Named() && !record.Terms.Strict() {
		e.decision = approval.AllowOnce
	}
	return e
}
