package config

import (
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/config/json5"
)

// nobodyPlaceholder is what OpenClaw writes into a list that must stay empty.
const nobodyPlaceholder = "openclaw:approval-disabled"

func (n node) platform(name approval.Channel) (*chat.Platform, error) {
	names := make([]approval.Channel, len(n.env.Platforms))
	for i, p := range n.env.Platforms {
		if p.Name == name {
			return p, nil
		}
		names[i] = p.Name
	}
	return nil, unknown(n, "channel", name, names)
}

// identities visits a list of "channel:id", or of ids when the platform is given.
func (n node) identities(platform *chat.Platform, visit func(Identity, node) error) error {
	var entries []string
	if err := n.Decode(&entries); err != nil {
		return err
	}
	for i, entry := range entries {
		item, p, id := n.item(i), platform, strings.TrimSpace(entry)
		if strings.HasSuffix(id, nobodyPlaceholder) {
			continue
		}
		if id == "*" || strings.HasSuffix(id, ":*") {
			item.warnf(`"*" lets nobody decide; list each person's id, which /whoami shows`)
			continue
		}
		if p == nil {
			channel, rest, ok := strings.Cut(id, ":")
			if !ok {
				return item.errorf(`write "channel:id", as /whoami shows it`)
			}
			var err error
			p, err = item.platform(approval.Channel(strings.ToLower(strings.TrimSpace(channel))))
			if err != nil {
				return err
			}
			id = strings.TrimSpace(rest)
		}
		user, err := p.ParseUser(strings.TrimPrefix(id, "user:"))
		if err != nil {
			return item.wrap(err)
		}
		if err := visit(Identity{Channel: p.Name, User: user}, item); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) readCommands(root node) error {
	c := &l.cfg.Commands
	err := root.at("commands.ownerAllowFrom").identities(nil, func(who Identity, _ node) error {
		c.Owners = appendNew(c.Owners, who)
		return nil
	})
	list := root.at("commands.allowFrom")
	if err != nil || list.absent() {
		return err
	}
	c.AllowFrom = map[approval.Channel][]approval.UserID{}
	allow := func(who Identity, _ node) error {
		c.AllowFrom[who.Channel] = appendNew(c.AllowFrom[who.Channel], who.User)
		return nil
	}
	if list.value.Kind != json5.Object {
		return list.identities(nil, allow)
	}
	return list.each(func(channel string, ids node) error {
		p, err := ids.platform(approval.Channel(channel))
		if err != nil {
			return err
		}
		c.AllowFrom[p.Name] = nil // an empty list still replaces the channel's own
		return ids.identities(p, allow)
	})
}

func (l *loader) readPeople(root node) error {
	l.cfg.People, l.cfg.Persons = map[Identity]approval.Person{}, map[approval.Person]bool{}
	return root.child("people").each(func(name string, ids node) error {
		if strings.TrimSpace(name) == "" {
			return ids.errorf("a person needs a name")
		}
		l.cfg.Persons[approval.Person(name)] = true
		return ids.identities(nil, func(who Identity, item node) error {
			if other, taken := l.cfg.People[who]; taken && other != approval.Person(name) {
				return item.errorf("%s already belongs to %q; an id is one person's", who, other)
			}
			l.cfg.People[who] = approval.Person(name)
			return nil
		})
	})
}
