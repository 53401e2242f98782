package core

import (
	"maps"
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/policy/exchange"
)

func (s *settings) masked(subject approval.Subject) approval.Subject {
	subject.Context = s.maskedContext(subject.Context)
	subject.Command = s.mask.Secrets(subject.Command)
	for _, text := range []*string{&subject.Title, &subject.Description, &subject.Detail} {
		*text = s.mask.Text(*text)
	}
	subject.Env = maps.Clone(subject.Env)
	for name, value := range subject.Env {
		subject.Env[name] = s.mask.Env(name, value)
	}
	return subject
}

// maskedVerdict hides the config's secrets, which policy does not know, wherever a verdict quotes the command.
func (s *settings) maskedVerdict(v exchange.Verdict) exchange.Verdict {
	v.Reason, v.Why = s.mask.Shortened(v.Reason), s.mask.Shortened(v.Why)
	for _, texts := range [][]string{v.Warnings, v.Stakes} {
		for i, text := range texts {
			texts[i] = s.mask.Shortened(text)
		}
	}
	offered := len(v.Offers) > 0
	// A prefix is stored as it is, so one that holds a secret is not offered.
	v.Offers = slices.DeleteFunc(v.Offers, func(offer approval.Offer) bool {
		return slices.ContainsFunc(offer.Grants, func(g approval.Grant) bool {
			words := strings.Join(g.Args, " ")
			return s.mask.Secrets(words) != words
		})
	})
	if offered && len(v.Offers) == 0 {
		v.Always = false
	}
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
