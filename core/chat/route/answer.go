package route

import (
	"slices"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/config"
)

// MayAnswer reports whether the sender of an event may answer a request, and why
// or why not, in words fit to show them. Quorum and barRequester depend on the
// answer, and are not judged here.
func MayAnswer(cfg *config.Config, rec *approval.Record, account chat.Account, ev chat.Event, now time.Time) (ok bool, why string) {
	a := accountOf(cfg, account)
	switch {
	case a == nil:
		return false, "this account is no longer in the config"
	case len(rec.Devices) > 0:
		return false, "only the devices that this request is aimed at may answer it"
	case isRemoved(cfg, account, ev.From):
		return false, "you have been removed from this gateway"
	case rec.Terms.Named():
		return mayAnswerByName(rec.Terms, Actor(cfg, account, ev.From).Person, now)
	case isAmong(ev.From, a.Adapter.Access().For(rec.Kind).Approvers):
		return true, "an approver of " + string(rec.Kind) + " requests"
	}
	backup := rec.Terms != nil && slices.Contains(rec.Terms.Backups, Actor(cfg, account, ev.From).Person)
	if backup && !now.Before(rec.Terms.EscalateAt) {
		return true, "a backup approver"
	}
	_, typed := ev.Input.(chat.Text)
	own, admits := commandersChat(cfg, rec, a)
	commands := admits && isAmong(ev.From, commanders(cfg, a))
	switch {
	case commands && typed && isIn(ev, own):
		return true, "authorized for commands in the request's own chat"
	case backup:
		return false, tooEarly(rec.Terms)
	case commands:
		return false, "you are not an approver, so you may answer only by typing /approve in the request's own chat"
	}
	return false, "you are not an approver of " + string(rec.Kind) + " requests here"
}

func mayAnswerByName(terms *approval.Terms, person approval.Person, now time.Time) (ok bool, why string) {
	switch {
	case slices.Contains(terms.Approvers(), person):
		return true, "a named approver"
	case terms.Admits(person, now):
		return true, "a backup approver"
	case terms.Names(person):
		return false, tooEarly(terms)
	}
	return false, "you are not among its approvers"
}

func tooEarly(terms *approval.Terms) string {
	return "you are a backup approver, and may answer from " + terms.EscalateAt.UTC().Format("15:04:05 UTC")
}

// Recount returns a vote that was cast in a chat as the config now names its voter, and whether they could cast it now.
func Recount(cfg *config.Config, rec *approval.Record, vote approval.Vote, now time.Time) (approval.Vote, bool) {
	account := chat.Account{Channel: vote.By.Channel, ID: vote.By.Account}
	a := accountOf(cfg, account)
	if a == nil {
		return vote, false
	}
	sender := chat.Sender{ID: vote.By.User, Name: vote.By.Name}
	if other := cfg.Aliases.Other(account.Channel, sender.ID); other != "" {
		sender.Aliases = []approval.UserID{other}
	}
	own, _ := commandersChat(cfg, rec, a)
	ok, _ := MayAnswer(cfg, rec, account, chat.Event{From: sender, In: own, Input: chat.Text{}}, now)
	vote.By = Actor(cfg, account, sender)
	return vote, ok
}

func isRemoved(cfg *config.Config, account chat.Account, sender chat.Sender) bool {
	removed := func(user approval.UserID) bool {
		return cfg.Removed[config.Identity{Channel: account.Channel, User: user}]
	}
	return removed(sender.ID) || slices.ContainsFunc(sender.Aliases, removed)
}

// commandersChat returns the chat, if a has one, in which its commanders may answer rec.
func commandersChat(cfg *config.Config, rec *approval.Record, a *config.Account) (chat.Address, bool) {
	if rec.Origin == nil {
		return chat.Address{}, false
	}
	home, origin, _ := resolve(cfg, *rec.Origin)
	if home != a {
		return chat.Address{}, false
	}
	switch client := a.Adapter.Access().For(rec.Kind); a.Adapter.Traits().Typed {
	case chat.Commanders:
		return origin.Address, true
	case chat.CommandersOutsideNativeDMs:
		return origin.Address, !origin.Address.Direct() || client.Native == "" || len(client.Approvers) == 0
	default:
		return chat.Address{}, false
	}
}

// isIn ignores threads, because some platforms take no commands inside one.
func isIn(ev chat.Event, own chat.Address) bool {
	if own.Direct() {
		return ev.In.Direct() && isAmong(ev.From, []approval.UserID{own.User})
	}
	return ev.In.Room == own.Room
}

func commanders(cfg *config.Config, a *config.Account) []approval.UserID {
	if users, replaced := cfg.Commands.AllowFrom[a.Channel]; replaced {
		return users
	}
	return a.Adapter.Access().AllowFrom
}

func isAmong(sender chat.Sender, users []approval.UserID) bool {
	return slices.ContainsFunc(users, func(user approval.UserID) bool {
		return user != "" && user != "*" && (user == sender.ID || slices.Contains(sender.Aliases, user))
	})
}

// IsOwner reports whether the sender is in commands.ownerAllowFrom.
func IsOwner(cfg *config.Config, account chat.Account, sender chat.Sender) bool {
	return !isRemoved(cfg, account, sender) && slices.ContainsFunc(cfg.Commands.Owners, func(owner config.Identity) bool {
		return owner.Channel == account.Channel && isAmong(sender, []approval.UserID{owner.User})
	})
}

// IsApprover reports whether the sender approves either kind on the account, or is a named approver.
func IsApprover(cfg *config.Config, account chat.Account, sender chat.Sender) bool {
	a := accountOf(cfg, account)
	if a == nil || isRemoved(cfg, account, sender) {
		return false
	}
	access := a.Adapter.Access()
	named := func(user approval.UserID) bool {
		person := cfg.People[config.Identity{Channel: account.Channel, User: user}]
		return person != "" && cfg.Asks(person)
	}
	return isAmong(sender, access.Exec.Approvers) || isAmong(sender, access.Plugin.Approvers) ||
		named(sender.ID) || slices.ContainsFunc(sender.Aliases, named)
}

// Authorized reports whether the sender is an owner, an approver or a commander on the account.
func Authorized(cfg *config.Config, account chat.Account, sender chat.Sender) bool {
	a := accountOf(cfg, account)
	if a == nil || isRemoved(cfg, account, sender) {
		return false
	}
	return IsOwner(cfg, account, sender) || IsApprover(cfg, account, sender) || isAmong(sender, commanders(cfg, a))
}

// Actor is the sender as the record names them: by the id that the config knows
// them by, so that one person has one id whichever alias the platform reports.
func Actor(cfg *config.Config, account chat.Account, sender chat.Sender) approval.Actor {
	actor := approval.Actor{Channel: account.Channel, Account: account.ID, User: sender.ID, Name: sender.Name}
	ids := append([]approval.UserID{sender.ID}, sender.Aliases...)
	slices.Sort(ids)
	for _, id := range ids {
		if person, listed := cfg.People[config.Identity{Channel: account.Channel, User: id}]; listed {
			actor.User, actor.Person = id, person
			return actor
		}
	}
	if i := slices.IndexFunc(ids, func(id approval.UserID) bool { return Authorized(cfg, account, chat.Sender{ID: id}) }); i >= 0 {
		actor.User = ids[i]
	}
	return actor
}

// Answerer is somebody who could answer a request in chat.
type Answerer struct {
	approval.Actor
	// TypedOnly means by /approve in the request's own chat, and not by button or reaction.
	TypedOnly bool      `json:"typedOnly,omitempty"`
	NotBefore time.Time `json:"notBefore,omitzero"`
	Why       string    `json:"why"`
}

// Answerers lists everybody whom MayAnswer would admit, now or after an escalation.
func Answerers(cfg *config.Config, rec *approval.Record) []Answerer {
	var all []Answerer
	for i := range cfg.Accounts {
		a := &cfg.Accounts[i]
		own, _ := commandersChat(cfg, rec, a)
		users := slices.Concat(a.Adapter.Access().For(rec.Kind).Approvers, commanders(cfg, a))
		ways := []Answerer{{}, {TypedOnly: true}}
		if rec.Terms != nil {
			ways = append(ways, Answerer{NotBefore: rec.Terms.EscalateAt})
			for _, who := range cfg.IdentitiesOf(slices.Concat(rec.Terms.Approvers(), rec.Terms.Backups)...) {
				if who.Channel == a.Channel {
					users = append(users, who.User)
				}
			}
		}
		slices.Sort(users)
		for _, user := range slices.Compact(users) {
			for _, way := range ways {
				ev := chat.Event{From: chat.Sender{ID: user}, In: own, Input: chat.Press{}}
				if way.TypedOnly {
					ev.Input = chat.Text{}
				}
				if ok, why := MayAnswer(cfg, rec, a.Account, ev, way.NotBefore); ok {
					way.Actor, way.Why = Actor(cfg, a.Account, ev.From), why
					all = append(all, way)
					break
				}
			}
		}
	}
	return all
}
