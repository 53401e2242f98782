package card

import (
	"unicode/utf8"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/mask"
)

// Choice is one way to answer a card. Sent buttons hold its number, so the numbers never change.
type Choice int

// The choices. The zero value is none of them.
const (
	AllowOnce Choice = iota + 1
	AllowAlways
	Deny
	// AllowTimed is allow-always on the terms of the record's Suggested grant.
	AllowTimed
)

// maxLabel is the most characters that chat.Action allows.
const maxLabel = 64

// Decision is what the choice decides. It is empty for a number that is no choice.
func (c Choice) Decision() approval.Decision {
	switch c {
	case AllowOnce:
		return approval.AllowOnce
	case AllowAlways, AllowTimed:
		return approval.AllowAlways
	case Deny:
		return approval.Deny
	}
	return ""
}

// Terms are those of the grant that the choice stores.
func (c Choice) Terms(rec *approval.Record) approval.GrantTerms {
	if c == AllowTimed && rec.Suggested != nil {
		return *rec.Suggested
	}
	return approval.GrantTerms{}
}

// Choices lists what a request offers, in the order to show it.
func Choices(rec *approval.Record) []Choice {
	choices := make([]Choice, 0, 4)
	for _, c := range [...]Choice{AllowOnce, AllowTimed, AllowAlways, Deny} {
		if _, suggests := suggestion(rec); rec.Allows(c.Decision()) && (c != AllowTimed || suggests) {
			choices = append(choices, c)
		}
	}
	return choices
}

// Label is the choice's name on a button.
func (c Choice) Label(rec *approval.Record) string {
	offer, suggests := suggestion(rec)
	if c != AllowTimed || !suggests {
		return c.Decision().Label()
	}
	const verb = "Allow "
	limit := lifetime(rec.Suggested)
	return verb + shorten(mask.Line(offer.Summary), maxLabel-len(verb)-utf8.RuneCountInString(limit)) + limit
}

func suggestion(rec *approval.Record) (approval.Offer, bool) {
	if rec.Suggested == nil {
		return approval.Offer{}, false
	}
	return rec.Offer(rec.Suggested.Scope)
}

// typed is what follows the id in the /approve line for c.
func (c Choice) typed(rec *approval.Record) string {
	words := string(c.Decision())
	if c != AllowTimed {
		return words
	}
	if rec.Suggested.Scope != "" {
		words += " --scope " + string(rec.Suggested.Scope)
	}
	if rec.Suggested.For != 0 {
		words += " --for " + rec.Suggested.For.String()
	}
	if rec.Suggested.Session {
		words += " --session"
	}
	return words
}

// reacts reports whether c has an emoji on a platform that answers by reaction.
func (c Choice) reacts(traits chat.Traits) bool {
	return c != AllowTimed && traits.Reactions[c.Decision()] != ""
}
