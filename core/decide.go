package core

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/fault"
	"approvalbot/core/gate"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
	"approvalbot/core/wire"
)

// maxReason keeps a reason within one chat message.
const maxReason = 1000

// Decide answers a request as an operator. The first answer wins; a later one
// is not applied and gets the winning record.
func (r *Router) Decide(ctx context.Context, caller auth.Caller, id approval.ID, answer wire.Answer) (wire.Outcome, error) {
	if err := caller.Need(auth.Approve); err != nil {
		return wire.Outcome{}, err
	}
	// A misspelt name would count as one more person.
	if caller.Person != "" && !slices.Contains(slices.Collect(maps.Values(r.Config().People)), caller.Person) {
		return wire.Outcome{}, fault.New(fault.Forbidden, "this token is for %q, who is not under people in the config; add them, or use another token", caller.Person)
	}
	return r.change(ctx, visibleTo(ctx, caller, id), func(tx *store.Tx, a *store.Approval) (bool, error) {
		if a.Report != nil && caller.Scope != auth.Admin {
			return false, fault.New(fault.Forbidden, "only an owner or an admin token can answer an owner's command")
		}
		return r.answer(ctx, tx, a, voter{Actor: caller.Actor(), token: caller.ID}, answer)
	})
}

// Answer is Decide for somebody in a chat, whom the caller has found to be allowed to answer a.
// Its record has no deliveries.
func (r *Router) Answer(ctx context.Context, a *store.Approval, by approval.Actor, answer wire.Answer) (wire.Outcome, error) {
	again := func(reader store.Reader) (*store.Approval, error) { return reader.ApprovalAt(ctx, a.Seq) }
	now, applied, err := r.apply(ctx, again, func(tx *store.Tx, a *store.Approval) (bool, error) {
		return r.answer(ctx, tx, a, voter{Actor: by}, answer)
	})
	if err != nil {
		return wire.Outcome{}, err
	}
	return wire.Outcome{Applied: applied, Approval: &now.Record}, nil
}

// editor changes a request, and reports whether there was anything to change.
type editor func(*store.Tx, *store.Approval) (bool, error)

// change is apply for a caller that gets the whole record back.
func (r *Router) change(ctx context.Context, find finder, edit editor) (outcome wire.Outcome, err error) {
	var a *store.Approval
	if a, outcome.Applied, err = r.apply(ctx, find, edit); err == nil {
		outcome.Approval, err = r.view(ctx, a)
	}
	return outcome, err
}

// apply edits the request that find returns, in one write. One that is past its
// expiry is expired first, however late the timer is.
func (r *Router) apply(ctx context.Context, find finder, edit editor) (a *store.Approval, applied bool, err error) {
	err = r.Store.Write(ctx, func(tx *store.Tx) (err error) {
		if a, err = find(tx.Reader); a == nil || err != nil {
			return cmp.Or(err, errNotFound)
		}
		if a.Status == approval.Pending && !tx.Now.Before(a.ExpiresAt) {
			if err := r.expire(ctx, tx, a); err != nil {
				return err
			}
		}
		applied, err = edit(tx, a)
		return err
	})
	return a, applied, err
}

// voter is who answers. One on an operator surface has a token.
type voter struct {
	approval.Actor
	token auth.TokenID
}

func (r *Router) answer(ctx context.Context, tx *store.Tx, a *store.Approval, by voter, answer wire.Answer) (bool, error) {
	if err := checkDecision(answer.Decision); err != nil {
		return false, err
	}
	if answer.Kind != "" && answer.Kind != a.Kind {
		return false, fault.New(fault.Invalid, "request %s is of kind %s, not %.20s", a.ID.Short(), a.Kind, answer.Kind)
	}
	if a.Status != approval.Pending {
		return false, nil
	}
	if err := checkAnswer(a, answer); err != nil {
		return false, err
	}
	e := ending{decision: answer.Decision, cause: approval.ByUser, by: &by.Actor, comment: r.settings.Load().mask.Secrets(strings.TrimSpace(answer.Reason))}
	if answer.Decision == approval.Deny {
		return true, r.end(ctx, tx, a, e)
	}
	if err := r.stored.Thawed(); err != nil {
		return false, err
	}
	if a.Terms.Strict() {
		if counted, err := vote(a, by, tx.Now); !counted {
			return false, err
		}
		if len(a.Votes) < a.Terms.Quorum {
			event := about(audit.Voted, &a.Record)
			event.By, event.Decision, event.Reason = e.by, e.decision, e.comment
			if err := tx.Advance(ctx, a); err != nil {
				return false, err
			}
			return true, tx.Log(ctx, event, a)
		}
	}
	if offer, ok := a.Offer(answer.Grant.Scope); ok && answer.Decision == approval.AllowAlways {
		answer.Grant.Scope = offer.Scope
		a.Granted = &answer.Grant
		var err error
		if e.grants, err = r.grant(ctx, tx, a, offer, by.Actor); err != nil {
			return false, err
		}
	}
	return true, r.end(ctx, tx, a, e)
}

func checkAnswer(a *store.Approval, answer wire.Answer) error {
	_, offered := a.Offer(answer.Grant.Scope)
	switch {
	case !a.Allows(answer.Decision):
		return fault.New(fault.NotOffered, "%s is unavailable for request %s, which takes %s", answer.Decision, a.ID.Short(), joined(a.AllowedDecisions))
	case len(answer.Reason) > maxReason:
		return fault.New(fault.TooLarge, "the reason is longer than %d bytes; shorten it", maxReason)
	case answer.Grant == approval.GrantTerms{}:
		return nil
	case answer.Decision != approval.AllowAlways:
		return fault.New(fault.Invalid, "a scope, a lifetime or a session goes with allow-always only")
	case len(a.Offers) == 0:
		return fault.New(fault.NotOffered, "request %s stores no grant, so it takes no scope, lifetime or session", a.ID.Short())
	case !offered:
		scopes := make([]approval.Scope, len(a.Offers))
		for i, offer := range a.Offers {
			scopes[i] = offer.Scope
		}
		return fault.New(fault.NotOffered, "scope %.20q is unavailable for request %s, which takes %s", answer.Grant.Scope, a.ID.Short(), joined(scopes))
	case answer.Grant.Session && a.Session == "":
		return fault.New(fault.NotOffered, "request %s has no session to limit the grant to", a.ID.Short())
	}
	return nil
}

func joined[T ~string](words []T) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(words), "[]"), " ", " or ")
}

// vote counts an allow under a team rule, unless that person has one already.
func vote(a *store.Approval, by voter, now time.Time) (bool, error) {
	// A token that names nobody could be in the hands of the requester, or of somebody who has voted.
	if by.token != "" && by.Person == "" && (a.Terms.Quorum > 1 || a.RequestedBy != "") {
		return false, fault.New(fault.Forbidden, "rule %q counts people, and this token names none; "+
			"get one with: bot token create --scope approve --person NAME", a.Terms.Rule)
	}
	if a.Terms.BarRequester && by.requested(a) {
		return false, fault.New(fault.Forbidden, "rule %q does not let the requester allow it; somebody else must", a.Terms.Rule)
	}
	if slices.ContainsFunc(a.Votes, func(v approval.Vote) bool { return by.is(v.By) }) {
		return false, nil
	}
	a.Votes = append(a.Votes, approval.Vote{By: by.Actor, At: now})
	return true, nil
}

func (v voter) is(other approval.Actor) bool {
	return (v.Person != "" && v.Person == other.Person) ||
		(v.token == "" && v.Channel == other.Channel && v.User == other.User)
}

func (v voter) requested(a *store.Approval) bool {
	if v.token != "" && v.token == a.Requester {
		return true
	}
	requester := approval.Actor{Person: a.RequestedBy}
	if a.Place != nil && a.Place.Address.Direct() {
		requester.Channel, requester.User = a.Place.Account.Channel, a.Place.Address.User
	}
	return v.is(requester)
}

// grant stores what an offer covers, on the terms in a.Granted.
func (r *Router) grant(ctx context.Context, tx *store.Tx, a *store.Approval, offer approval.Offer, by approval.Actor) ([]approval.GrantID, error) {
	var ids []approval.GrantID
	for _, grant := range offer.Grants {
		grant.Agent, grant.Approval = a.Agent, a.ID
		if a.Granted.Session {
			grant.Session = a.Session
		}
		if a.Granted.For > 0 {
			grant.ExpiresAt = tx.Now.Add(time.Duration(a.Granted.For))
		}
		stored, err := gate.PutGrant(ctx, tx, grant, by)
		if err != nil {
			return nil, err
		}
		ids = append(ids, stored.ID)
	}
	return ids, nil
}
