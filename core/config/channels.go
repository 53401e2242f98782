package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/config/json5"
)

// channelKeys are the keys of a channel that its adapter never sees.
type channelKeys struct {
	Enabled        bool               `json:"enabled"`
	Name           string             `json:"name"`
	DefaultAccount approval.AccountID `json:"defaultAccount"`
	Accounts       node               `json:"accounts"`
}

var (
	accountKeyNames = []string{"enabled", "name"}
	channelKeyNames = []string{"enabled", "name", "defaultAccount", "accounts"}
	// accessKeyNames say who may answer, and have no bearing on a connection.
	accessKeyNames = []string{"execApprovals", "allowFrom", "defaultTo", "dm"}
)

// split divides an object into the members with the given keys and the rest.
func (n node) split(keys []string) (with, without node) {
	with, without = n, n
	with.value, without.value = &json5.Value{Kind: json5.Object}, &json5.Value{Kind: json5.Object}
	for _, m := range n.value.Members {
		if slices.Contains(keys, m.Key) {
			with.value.Members = append(with.value.Members, m)
		} else {
			without.value.Members = append(without.value.Members, m)
		}
	}
	return with, without
}

// ownKeys reads the named keys of a channel or account, and returns the others.
func (n node) ownKeys(names []string) (channelKeys, node, error) {
	keys := channelKeys{Enabled: true}
	if n.value.Kind != json5.Object {
		return keys, n, n.mismatch(json5.Object)
	}
	own, rest := n.split(names)
	err := own.Decode(&keys)
	return keys, rest, err
}

// overlay returns base with the keys of over set in it, objects within objects too.
func overlay(base, over *json5.Value) *json5.Value {
	if _, _, isSecret := Reference(over); base.Kind != json5.Object || over.Kind != json5.Object || isSecret {
		return over
	}
	merged := &json5.Value{Kind: json5.Object, Members: slices.Clone(base.Members)}
	for _, m := range over.Members {
		if inherited := merged.Member(m.Key); inherited != nil {
			inherited.Start, inherited.Value = m.Start, overlay(inherited.Value, m.Value)
		} else {
			merged.Members = append(merged.Members, m)
		}
	}
	return merged
}

func (l *loader) readChannels(root node) error {
	return root.child("channels").each(func(name string, channel node) error {
		p, err := channel.platform(approval.Channel(name))
		if err != nil || channel.absent() {
			return err
		}
		return l.readChannel(p, channel)
	})
}

func (l *loader) readChannel(p *chat.Platform, channel node) error {
	keys, inherited, err := channel.ownKeys(channelKeyNames)
	if err != nil || !keys.Enabled {
		return err
	}
	first := len(l.cfg.Accounts)
	if hasTopLevelAccount(p, channel) {
		if err := l.addAccount(p, approval.DefaultAccount, inherited); err != nil {
			return err
		}
	}
	err = keys.Accounts.each(func(id string, account node) error {
		if id == "" || strings.ContainsAny(id, ": \t\n") {
			return account.errorf("an account's id needs at least one character, and no colon or space")
		}
		l.written[chat.Account{Channel: p.Name, ID: approval.AccountID(id)}] = true
		keys, own, err := account.ownKeys(accountKeyNames)
		if err != nil || !keys.Enabled {
			return err
		}
		own.value = overlay(inherited.value, own.value)
		return l.addAccount(p, approval.AccountID(id), own)
	})
	if err != nil {
		return err
	}
	return chooseDefault(l.cfg.Accounts[first:], keys.DefaultAccount, channel)
}

func hasTopLevelAccount(p *chat.Platform, channel node) bool {
	accounts := channel.child("accounts")
	if accounts.absent() || len(accounts.value.Members) == 0 {
		return true
	}
	fields := p.Onboarding.Fields
	return accounts.child(string(approval.DefaultAccount)).absent() && len(fields) > 0 && !channel.at(fields[0].Key).absent()
}

func chooseDefault(accounts []Account, named approval.AccountID, channel node) error {
	ids := make([]approval.AccountID, len(accounts))
	for i, a := range accounts {
		ids[i] = a.ID
	}
	chosen := max(0, slices.Index(ids, approval.DefaultAccount))
	if named != "" {
		chosen = slices.Index(ids, named)
		if chosen < 0 {
			return unknown(channel.child("defaultAccount"), "or disabled account", named, ids)
		}
	}
	if len(accounts) > 0 {
		accounts[chosen].Default = true
	}
	return nil
}

func (l *loader) addAccount(p *chat.Platform, id approval.AccountID, keys node) error {
	account := chat.Account{Channel: p.Name, ID: id}
	setup := chat.Setup{Account: account, Config: keys, Log: l.env.Log.With("account", account.String())}
	for _, owner := range l.cfg.Commands.Owners {
		if owner.Channel == p.Name {
			setup.Owners = append(setup.Owners, owner.User)
		}
	}
	if l.env.Storage != nil {
		setup.Storage = l.env.Storage(account)
	}
	l.account = keys.value
	secretsBefore := len(l.resolved)
	adapter, err := p.New(setup)
	if located, ok := errors.AsType[*Error](err); ok {
		return located
	} else if err != nil {
		return keys.wrap(err)
	}
	if access := adapter.Access(); len(access.Exec.Approvers)+len(access.Plugin.Approvers) == 0 && !l.cfg.NamesApprovers() {
		keys.warnf("this account has no approvers; send the bot /whoami to learn the id to list")
	}
	l.cfg.Accounts = append(l.cfg.Accounts, Account{
		Account: account, Platform: p, Adapter: adapter, Connection: keys.connection(l.resolved[secretsBefore:]),
	})
	return nil
}

// connection digests what an adapter connects with, so that a rotated secret changes it too.
func (n node) connection(secrets []string) string {
	_, keys := n.split(accessKeyNames)
	slices.SortFunc(keys.value.Members, func(a, b json5.Member) int { return strings.Compare(a.Key, b.Key) })
	digest := sha256.New()
	fmt.Fprintf(digest, "%s%q", keys.value.JSON(), slices.Sorted(slices.Values(secrets)))
	return fmt.Sprintf("%x", digest.Sum(nil))
}
