package route

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/config"
)

// Resolve turns an origin or a target into a place on an enabled account.
func Resolve(cfg *config.Config, origin approval.Origin) (chat.Place, error) {
	_, place, err := resolve(cfg, origin)
	return place, err
}

func resolve(cfg *config.Config, o approval.Origin) (*config.Account, chat.Place, error) {
	a := cfg.Account(o.Channel, o.Account)
	switch {
	case a == nil && cfg.Account(o.Channel, "") == nil:
		return nil, chat.Place{}, fmt.Errorf("the channel %.40q is not set up; add it under channels in the config", o.Channel)
	case a == nil:
		return nil, chat.Place{}, fmt.Errorf("%s has no enabled account %.40q; leave accountId out for the default one", o.Channel, o.Account)
	case o.To == "":
		return nil, chat.Place{}, errors.New(`"to" is missing; it names the chat`)
	}
	address, err := a.Platform.ParseAddress(string(o.To), string(o.Thread))
	if err != nil {
		return nil, chat.Place{}, err
	}
	if address.Direct() {
		address.User = usualID(cfg, a, address.User)
	}
	return a, chat.Place{Account: a.Account, Address: address}, nil
}

// usualID picks one of a person's two ids, so that they have one direct chat: the
// one by which they approve, else one that the config names, else the lesser.
func usualID(cfg *config.Config, a *config.Account, user approval.UserID) approval.UserID {
	other := cfg.Aliases.Other(a.Channel, user)
	if other == "" {
		return user
	}
	rank := func(id approval.UserID) int {
		switch {
		case slices.Contains(a.Adapter.Access().Exec.Approvers, id):
			return 0
		case Authorized(cfg, a.Account, chat.Sender{ID: id}):
			return 1
		}
		return 2
	}
	if cmp.Or(rank(other)-rank(user), cmp.Compare(other, user)) < 0 {
		return other
	}
	return user
}

// accountFor returns the account that writes to an identity: the one that it was linked on, or else its channel's default.
func accountFor(cfg *config.Config, who config.Identity) *config.Account {
	return cmp.Or(cfg.Account(who.Channel, cfg.LinkedOn[who]), cfg.Account(who.Channel, ""))
}

// SameChat reports whether two places are one conversation, whatever their threads and whichever id a person goes by.
func SameChat(cfg *config.Config, a, b chat.Place) bool {
	if a.Account != b.Account {
		return false
	}
	alias := cfg.Aliases.Other(a.Account.Channel, a.Address.User)
	return a.Address.Conversation() == b.Address.Conversation() || alias != "" && b.Address.Direct() && alias == b.Address.User
}

func directChat(a *config.Account, user approval.UserID) chat.Place {
	return chat.Place{Account: a.Account, Address: chat.Address{User: user}}
}

// Known reports whether the config vouches for a chat: it is an authorized
// person's direct chat, or a forwarding target in any of its threads.
func Known(cfg *config.Config, place chat.Place) bool {
	if place.Address.Direct() && Authorized(cfg, place.Account, chat.Sender{ID: place.Address.User}) {
		return true
	}
	isPlace := func(target approval.Origin) bool {
		configured, err := Resolve(cfg, target)
		return err == nil && configured.Account == place.Account && configured.Address.Conversation() == place.Address.Conversation()
	}
	return slices.ContainsFunc(cfg.Approvals.Exec.Targets, isPlace) || slices.ContainsFunc(cfg.Approvals.Plugin.Targets, isPlace)
}

// OwnerPlaces lists the owners' direct chats in the order to try them: those on
// the preferred account, led by the asker's if one is given, and then every owner
// as listed, on the default account of their channel.
func OwnerPlaces(cfg *config.Config, preferred chat.Account, asker ...approval.UserID) []chat.Place {
	var own, near, far []chat.Place
	for _, owner := range cfg.Commands.Owners {
		if a := accountOf(cfg, preferred); a != nil && a.Channel == owner.Channel {
			if slices.Contains(asker, owner.User) {
				own = append(own, directChat(a, owner.User))
			} else {
				near = append(near, directChat(a, owner.User))
			}
		}
		if a := cfg.Account(owner.Channel, ""); a != nil && a.Account != preferred {
			far = append(far, directChat(a, owner.User))
		}
	}
	return slices.Concat(own, near, far)
}

// accountOf finds exactly this account: a retired one must not borrow the default's approvers.
func accountOf(cfg *config.Config, account chat.Account) *config.Account {
	if a := cfg.Account(account.Channel, account.ID); a != nil && a.Account == account {
		return a
	}
	return nil
}

// Recipients are the chats on an account that the config would have prompted.
func Recipients(cfg *config.Config, a *config.Account) []chat.Address {
	var all []chat.Address
	listed := map[chat.Address]bool{}
	add := func(to chat.Address) {
		if !listed[to] && !isRemoved(cfg, a.Account, chat.Sender{ID: to.User}) {
			all, listed[to] = append(all, to), true
		}
	}
	for _, who := range cfg.IdentitiesOf(slices.Collect(maps.Keys(cfg.Persons))...) {
		if cfg.Asks(cfg.People[who]) && accountFor(cfg, who) == a {
			add(chat.Address{User: who.User})
		}
	}
	for _, kind := range approval.Kinds {
		for _, user := range a.Adapter.Access().For(kind).Approvers {
			add(chat.Address{User: user})
		}
		if family := cfg.Approvals.Forwarding(kind); family.Enabled {
			for _, target := range family.Targets {
				if place, err := Resolve(cfg, target); err == nil && place.Account == a.Account {
					add(place.Address)
				}
			}
		}
	}
	return all
}
