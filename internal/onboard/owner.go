package onboard

import (
	"fmt"
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/chat/route"
	"approvalbot/core/config"
	"approvalbot/core/config/json5"
)

// AddOwner makes user an owner who is asked about, and may answer, both kinds of
// request. Nobody loses a right by it. It returns notes on what it left alone.
func (d *Draft) AddOwner(user approval.UserID) (notes []string, err error) {
	_, before, err := d.Load()
	if err != nil {
		return nil, err
	}
	d.add([]string{"commands", "ownerAllowFrom"}, json5.Quote(config.Identity{Channel: d.platform.Name, User: user}.String()))
	for _, key := range d.platform.Onboarding.ApproverKeys {
		d.admit(key, user)
	}
	_, after, err := d.Load()
	if err != nil {
		return nil, err
	}
	// Approvers come from the first list that has any, so one list can hide another.
	wanted := append(slices.Clone(before.Adapter.Access().Exec.Approvers), user)
	if slices.ContainsFunc(wanted, func(u approval.UserID) bool { return !slices.Contains(after.Adapter.Access().Exec.Approvers, u) }) {
		d.admit("execApprovals.approvers", wanted...)
	}
	for _, kind := range approval.Kinds {
		note, err := d.forward(kind, user)
		if err != nil {
			return nil, err
		}
		if note != "" {
			notes = append(notes, note)
		}
	}
	_, _, err = d.Load()
	return notes, err
}

// admit adds users to one of the account's lists. A list of its own replaces the channel's, so it starts as a copy.
func (d *Draft) admit(key string, users ...approval.UserID) {
	if inherited := d.get(under(d.channel, strings.Split(key, ".")...)); inherited != nil && d.get(d.key(key)) == nil {
		d.set(d.key(key), string(inherited.JSON()))
	}
	for _, user := range users {
		d.add(d.key(key), json5.Quote(string(user)))
	}
}

// forward makes user a target, if a request with no origin would pass them by.
func (d *Draft) forward(kind approval.Kind, user approval.UserID) (note string, err error) {
	cfg, account, err := d.Load()
	if err != nil {
		return "", err
	}
	dm := chat.Place{Account: account.Account, Address: chat.Address{User: user}}
	if slices.ContainsFunc(route.WithoutOrigin(cfg, kind).Prompts, func(p route.Prompt) bool { return p.Place == dm }) {
		return "", nil
	}
	family, path := cfg.Approvals.Forwarding(kind), []string{"approvals", string(kind)}
	dormant := len(family.Targets) > 0 && (!family.Enabled || family.Mode == config.ToSession)
	listed := slices.ContainsFunc(family.Targets, func(target approval.Origin) bool {
		place, _ := route.Resolve(cfg, target) // one that does not resolve is not this one
		return place == dm
	})
	if dormant || listed {
		return fmt.Sprintf("approvals.%s is switched off or filtered, and was left so; `bot route explain --kind %[1]s` shows who is asked", kind), nil
	}
	d.set(under(path, "enabled"), "true")
	if family.Mode == config.ToSession {
		d.set(under(path, "mode"), json5.Quote(string(config.ToBoth)))
	}
	d.add(under(path, "targets"), fmt.Sprintf("{ channel: %s, accountId: %s, to: %s }",
		json5.Quote(string(account.Channel)), json5.Quote(string(account.ID)), json5.Quote(d.platform.To(dm.Address))))
	return "", nil
}
