package card

import (
	"slices"
	"unicode/utf8"

	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/chat"
	"approvalbot/core/mask/visible"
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

// choices lists what a request offers, in the order to show it. An offer that
// holds for the session only is never shown as "Allow always".
func choices(rec *approval.Record) []Choice {
	_, suggests := suggestion(rec)
	return slices.DeleteFunc([]Choice{AllowOnce, AllowTimed, AllowAlways, Deny}, func(c Choice) bool {
		return !rec.Allows(c.Decision()) || c == AllowTimed && !suggests || c == AllowAlways && sessionOnly(rec)
	})
}

// sessionOnly reports whether the suggested grant is all that allow-always could store.
func sessionOnly(rec *approval.Record) bool {
	offer, _ := rec.Offer("")
	return offer.Session && rec.Suggested != nil && rec.Suggested.Scope == offer.Scope
}

// Label is the choice's name on a button.
func (c Choice) Label(rec *approval.Record) string {
	offer, suggests := suggestion(rec)
	if c != AllowTimed || !suggests {
		return c.Decision().Label()
	}
	const verb = "Allow "
	limit := wording.Lifetime(rec.Suggested)
	return verb + wording.Shorten(visible.Line(offer.Summary), chat.MaxLabel-len(verb)-utf8.RuneCountInString(limit)) + limit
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
	if c != AllowTimed || sessionOnly(rec) {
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
func (c Choice) reacts(rec *approval.Record, traits chat.Traits) bool {
	return (c != AllowTimed || sessionOnly(rec)) && traits.Reactions[c.Decision()] != ""
}
