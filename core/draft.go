package core

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat"
	"approvalbot/core/chat/route"
	"approvalbot/core/config"
	"approvalbot/core/fault"
	"approvalbot/core/policy"
	"approvalbot/core/store"
	"approvalbot/core/wire"
)

// draft is a request on its way to the store.
type draft struct {
	*settings
	// template is copied for each try at the transaction.
	template store.Approval
	key      string
	prompts  []route.Prompt
	// alternates take the one prompt, in order, if its chat fails for good.
	alternates []chat.Place
	// settle, if set, ends the request at once and prompts nobody.
	settle *ending
	// narrowed means that the requester ruled out some routes, so finding none proves nothing.
	narrowed bool
}

// draft prepares the record of a subject that policy has judged.
func (r *Router) draft(ctx context.Context, set *settings, caller auth.Caller, s approval.Subject, o wire.Options, v policy.Verdict) (*draft, error) {
	now := time.Now().UTC().Truncate(time.Millisecond)
	lifetime := cmp.Or(time.Duration(o.TimeoutMs)*time.Millisecond, time.Duration(set.Approvals.Timeout))
	d := &draft{settings: set, template: store.Approval{
		Record: approval.Record{
			Subject: set.masked(s), Status: approval.Pending, CreatedAt: now, ExpiresAt: now.Add(lifetime),
			Why: v.Reason, Warnings: v.Warnings, Offers: v.Offers, Suggested: v.Suggested,
			Devices: o.Devices, Async: o.Async, RequestedBy: cmp.Or(caller.Person, o.RequestedBy),
		},
		Requester: caller.ID,
	}}
	a := &d.template
	a.Span = set.maskedSpan(s.Command, a.Command, v.Span)
	if v.Binding != nil {
		a.Binding = v.Binding.Digest()
	} else if s.Kind == approval.Exec {
		a.CommandDigest = digest(s.Command)
	}
	a.Digest = subjectDigest(s, a.Binding)
	if err := r.placeOrigin(ctx, set, caller, a); err != nil {
		return nil, err
	}
	return d, chooseDelivery(a, o)
}

// offer sets the decisions: those wanted, less Always where it would mean nothing or get round a rule.
func (d *draft) offer(wanted []approval.Decision, always bool) error {
	a := &d.template
	always = always && !a.Terms.Strict() && (wanted == nil || slices.Contains(wanted, approval.AllowAlways))
	if !always {
		a.Offers, a.Suggested = nil, nil
	}
	a.AllowedDecisions = slices.DeleteFunc(slices.Clone(approval.Decisions), func(decision approval.Decision) bool {
		return (decision == approval.AllowAlways && !always) || (wanted != nil && !slices.Contains(wanted, decision))
	})
	if len(a.AllowedDecisions) == 0 {
		return fault.New(fault.Invalid, "allow-always is unavailable for this request; offer allow-once too")
	}
	return nil
}

func (s *settings) masked(subject approval.Subject) approval.Subject {
	for _, text := range []*string{&subject.Command, &subject.Title, &subject.Description, &subject.Detail} {
		*text = s.mask.Secrets(*text)
	}
	subject.Env = maps.Clone(subject.Env)
	for name, value := range subject.Env {
		subject.Env[name] = s.mask.Env(name, value)
	}
	return subject
}

// maskedVerdict hides the config's secrets, which policy does not know, wherever a verdict quotes the command.
func (s *settings) maskedVerdict(v policy.Verdict) policy.Verdict {
	v.Reason, v.Why = s.mask.Shortened(v.Reason), s.mask.Shortened(v.Why)
	for i := range v.Warnings {
		v.Warnings[i] = s.mask.Shortened(v.Warnings[i])
	}
	// A prefix is stored as it is, so one that holds a secret is not offered.
	v.Offers = slices.DeleteFunc(v.Offers, func(offer approval.Offer) bool {
		return slices.ContainsFunc(offer.Grants, func(g approval.Grant) bool {
			words := strings.Join(g.Args, " ")
			return s.mask.Secrets(words) != words
		})
	})
	if v.Suggested != nil && !slices.ContainsFunc(v.Offers, func(o approval.Offer) bool { return o.Scope == v.Suggested.Scope }) {
		v.Suggested = nil
	}
	for i := range v.Offers {
		offer := &v.Offers[i]
		offer.Summary = s.mask.Shortened(offer.Summary)
		for j := range offer.Grants {
			offer.Grants[j].Summary = s.mask.Shortened(offer.Grants[j].Summary)
		}
	}
	return v
}

// maskedSpan finds a span of the raw command again in the masked one.
func (s *settings) maskedSpan(raw, masked string, span *approval.Span) *approval.Span {
	if span == nil || raw == masked {
		return span
	}
	part := s.mask.Secrets(raw[span.Start:span.End])
	start := len(s.mask.Secrets(raw[:span.Start]))
	if start > len(masked) || !strings.HasPrefix(masked[start:], part) {
		return nil
	}
	return &approval.Span{Start: start, End: start + len(part)}
}

func subjectDigest(s approval.Subject, binding string) string {
	parts := []string{string(s.Kind), string(s.Agent), string(s.Session), s.Host, s.Command, s.Cwd, s.Title, s.Description, s.Tool, s.Detail, binding}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		parts = append(parts, name, s.Env[name])
	}
	return digest(parts...)
}

// placeOrigin resolves the origin, and keeps a requester from aiming the bot at a stranger.
func (r *Router) placeOrigin(ctx context.Context, set *settings, caller auth.Caller, a *store.Approval) error {
	if a.Origin == nil || a.Origin.To == "" {
		return nil
	}
	place, err := route.Resolve(set.Config, *a.Origin)
	if err != nil {
		return fault.New(fault.Invalid, "origin: %v", err)
	}
	known := caller.Scope == auth.Admin || route.Known(set.Config, place)
	if !known {
		if known, err = r.Store.KnowsChat(ctx, place); err != nil {
			return err
		}
	}
	if !known {
		return fault.New(fault.Forbidden, "origin %s is not a chat that the bot knows; "+
			"have an approver send /help there, or list it as a target in the config", a.Origin)
	}
	a.Place = &place
	if a.RequestedBy == "" && place.Address.Direct() {
		a.RequestedBy = set.People[config.Identity{Channel: place.Account.Channel, User: place.Address.User}]
	}
	return nil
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

// plan picks the chats, and reports whether anybody at all can take the request.
func (r *Router) plan(ctx context.Context, d *draft, chats bool) (routed bool, err error) {
	a := &d.template
	d.narrowed = a.Silent || !chats || len(a.Devices) > 0
	if a.Silent {
		return false, nil
	}
	if chats {
		d.prompts = route.Prompts(d.Config, &a.Record, r.running).Prompts
	}
	a.Surfaces, err = r.surfaces(ctx, r.Store.Reader, &a.Record)
	return len(d.prompts) > 0 || len(a.Surfaces) > 0, err
}

// running reports whether an account could take a press. One that cannot is still
// a route, so that its failure ends in "undeliverable" and never in askFallback.
func (r *Router) running(account chat.Account) bool {
	return !slices.ContainsFunc(r.Accounts(), func(h wire.AccountHealth) bool { return h.Account == account && h.State == wire.Refused })
}

// fallBack settles a request that nobody can take.
func (d *draft) fallBack(fallback policy.Outcome) {
	d.settle = &ending{decision: approval.Deny, cause: approval.NoRoute,
		problem: "run `bot serve` on a terminal, open `bot console`, or connect a chat with `bot init`"}
	if fallback == policy.Allow && !d.narrowed && !d.template.Terms.Strict() {
		d.settle.decision = approval.AllowOnce
	}
}
