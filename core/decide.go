package core

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/fault"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
	"approvalbot/core/wire"
)

// maxReason keeps a reason within one chat message.
const maxReason = 1000

// Decide answers a request as an operator. The first answer wins; a later one
// is not applied and gets the winning record.
func (r *Router) Decide(ctx context.Context, caller auth.Caller, id approval.ID, answer wire.Answer) (wire.Outcome, error) {
	by, err := r.tokenVoter(caller)
	if err != nil {
		return wire.Outcome{}, err
	}
	return r.change(ctx, visibleTo(ctx, caller, id), func(tx *store.Tx, a *store.Approval) (bool, error) {
		return r.answer(ctx, tx, a, by, answer)
	})
}

func (r *Router) tokenVoter(caller auth.Caller) (voter, error) {
	if err := caller.Need(auth.Approve); err != nil {
		return voter{}, err
	}
	// A misspelt name would count as one more person.
	if caller.Person != "" && !r.Config().Persons[caller.Person] {
		return voter{}, fault.New(fault.Forbidden, "this token is for %q, who is not under people in the config; add them, or use another token", caller.Person)
	}
	return voter{Actor: caller.Actor(), token: caller.ID, check: func(a *store.Approval, decision approval.Decision) error {
		switch {
		case r.stored.isRevoked(caller.ID):
			return errRevoked
		case a.Report != nil && caller.Scope != auth.Admin:
			return fault.New(fault.Forbidden, "only an owner or an admin token can answer an owner's command")
		case caller.Scope == auth.Admin && decision == approval.Deny:
			return nil // an admin could cancel it just as well
		}
		return caller.MayAnswer(&a.Record)
	}}, nil
}

// editor changes a request, and reports whether there was anything to change.
type editor func(*store.Tx, *store.Approval) (bool, error)

// change is apply for a caller that gets the whole record back.
func (r *Router) change(ctx context.Context, find finder, edit editor) (wire.Outcome, error) {
	a, applied, err := r.apply(ctx, find, edit)
	if err != nil {
		return wire.Outcome{}, err
	}
	record, err := r.view(ctx, a)
	return wire.Outcome{Applied: applied, Approval: record}, err
}

// apply edits the request that find returns, in one write. One that is past its
// expiry is expired first, however late the timer is.
func (r *Router) apply(ctx context.Context, find finder, edit editor) (a *store.Approval, applied bool, err error) {
	var granted bool
	err = r.store.Write(ctx, func(tx *store.Tx) (err error) {
		a, err = find(tx.Reader)
		if a == nil || err != nil {
			return cmp.Or(err, errNotFound)
		}
		if a.Status == approval.Pending && !tx.Now.Before(a.ExpiresAt) {
			if err := r.expire(ctx, tx, a); err != nil {
				return err
			}
		}
		wasPending := a.Status == approval.Pending
		applied, err = edit(tx, a)
		granted = wasPending && a.Granted != nil
		return err
	})
	if err == nil && granted {
		r.settleCovered(ctx, a.Grants...)
	}
	return a, applied, err
}

// voter is who answers. One on an operator surface has a token.
type voter struct {
	approval.Actor
	token auth.TokenID
	// check refuses a request that is not theirs to answer in that way.
	check func(*store.Approval, approval.Decision) error
}

func (r *Router) answer(ctx context.Context, tx *store.Tx, a *store.Approval, by voter, answer wire.Answer) (bool, error) {
	if err := r.revise(ctx, tx, a); err != nil {
		return false, err
	}
	if err := cmp.Or(by.check(a, answer.Decision), checkDecision(answer.Decision)); err != nil {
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
	e := ending{decision: answer.Decision, cause: approval.ByUser, by: &by.Actor, comment: r.settings.Load().mask.Text(strings.TrimSpace(answer.Reason))}
	if answer.Decision == approval.Deny {
		return true, r.end(ctx, tx, a, e)
	}
	if err := r.stored.Thawed(); err != nil {
		return false, err
	}
	vote := approval.Vote{By: by.Actor, At: tx.Now, Token: string(by.token)}
	if a.Terms.Strict() || len(a.Votes) > 0 || !a.Terms.MetBy([]approval.Vote{vote}) {
		if err := checkVote(a, vote); err != nil {
			return false, err
		}
		repeated := hasVoted(a, vote)
		if !repeated {
			a.Votes = append(a.Votes, vote)
		}
		// A repeated vote ends a request whose terms have been lowered since the first.
		switch {
		case a.Terms.MetBy(a.Votes):
		case repeated:
			return false, nil
		default:
			return true, logVote(ctx, tx, a, e)
		}
	}
	a.DecidedWith = by.token
	if offer, ok := a.Offer(answer.Grant.Scope); ok && answer.Decision == approval.AllowAlways {
		answer.Grant.Scope, answer.Grant.Session = offer.Scope, answer.Grant.Session || offer.Session
		a.Granted = &answer.Grant
		var err error
		e.grants, err = r.grant(ctx, tx, a, offer, by.Actor)
		if err != nil {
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
	case utf8.RuneCountInString(answer.Reason) > maxReason:
		return fault.New(fault.TooLarge, "the reason is longer than %d characters; shorten it", maxReason)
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

func logVote(ctx context.Context, tx *store.Tx, a *store.Approval, e ending) error {
	if err := tx.Advance(ctx, a); err != nil {
		return err
	}
	event := about(audit.Voted, &a.Record)
	event.By, event.Decision, event.Reason = e.by, e.decision, e.comment
	return tx.Log(ctx, event, a)
}

// checkVote refuses an allow that the request's terms do not count.
func checkVote(a *store.Approval, vote approval.Vote) error {
	switch t := a.Terms; {
	case t == nil:
	case !inChat(vote) && vote.By.Person == "" && (t.Quorum > 1 || t.BarRequester && a.RequestedBy != ""):
		// A token that names nobody could be in the hands of the requester, or of somebody who has voted.
		return fault.New(fault.Forbidden, "rule %q counts people, and this token names none; "+
			"get one with: bot token create --scope approve --person NAME", t.Rule)
	case t.BarRequester && byRequester(a, vote) && (!t.Named() || vote.By.Person != a.RequestedBy):
		// Named approvers have already left the requester's name out of the rules that bar them.
		return fault.New(fault.Forbidden, "rule %q does not let the requester allow it; somebody else must", t.Rule)
	}
	return nil
}

// inChat tells a vote that was cast in a chat, which always has an account, from one that was cast with a token.
func inChat(vote approval.Vote) bool { return vote.By.Account != "" }

func hasVoted(a *store.Approval, vote approval.Vote) bool {
	return slices.ContainsFunc(a.Votes, func(earlier approval.Vote) bool { return castBy(vote, earlier.By) })
}

func castBy(vote approval.Vote, other approval.Actor) bool {
	samePerson := vote.By.Person != "" && vote.By.Person == other.Person
	return samePerson || inChat(vote) && vote.By.Channel == other.Channel && vote.By.User == other.User
}

func byRequester(a *store.Approval, vote approval.Vote) bool {
	if vote.Token != "" && auth.TokenID(vote.Token) == a.Requester {
		return true
	}
	requester := approval.Actor{Person: a.RequestedBy}
	if a.Place != nil && a.Place.Address.Direct() {
		requester.Channel, requester.User = a.Place.Account.Channel, a.Place.Address.User
	}
	return castBy(vote, requester)
}

// grant stores what an offer covers, on the terms in a.Granted.
func (r *Router) grant(ctx context.Context, tx *store.Tx, a *store.Approval, offer approval.Offer, by approval.Actor) ([]approval.GrantID, error) {
	var ids []approval.GrantID
	for _, grant := range offer.Grants {
		grant.Agent, grant.Approval, grant.Owner, grant.Private = a.Agent, a.ID, a.Owner, true
		if a.Granted.Session {
			grant.Session = a.Session
		}
		if a.Granted.For > 0 {
			grant.ExpiresAt = tx.Now.Add(time.Duration(a.Granted.For))
		}
		stored, err := putGrant(ctx, tx, grant, by)
		if err != nil {
			return nil, err
		}
		ids = append(ids, stored.ID)
	}
	return ids, nil
}
