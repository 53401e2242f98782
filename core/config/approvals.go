package config

import (
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// Forwarding returns the forwarding family of a kind.
func (a *Approvals) Forwarding(kind approval.Kind) *Forwarding {
	if kind == approval.Exec {
		return &a.Exec
	}
	return &a.Plugin
}

func (l *loader) checkForwarding(root node) error {
	for _, kind := range approval.Kinds {
		f, n := l.cfg.Approvals.Forwarding(kind), root.child("approvals").child(string(kind))
		if modes := []ForwardMode{ToSession, ToTargets, ToBoth}; !slices.Contains(modes, f.Mode) {
			return n.Errorf("mode", "%q is not one of %q", f.Mode, modes)
		}
		switch {
		case len(f.Targets) > 0 && n.child("enabled").absent():
			n.child("targets").warnf("these targets get no prompts until enabled is true")
		case f.Enabled && f.Mode == ToSession && len(f.Targets) > 0:
			n.child("targets").warnf(`these targets get no prompts until mode is "targets" or "both"`)
		case f.Enabled && f.Mode != ToSession && len(f.Targets) == 0:
			n.child("mode").warnf("there are no targets to forward to")
		}
		for i, target := range f.Targets {
			if err := l.checkTarget(target, n.child("targets").item(i)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *loader) checkTarget(target approval.Origin, n node) error {
	if target.Channel == "" || target.To == "" {
		return n.errorf(`a target needs both "channel" and "to"`)
	}
	p, err := n.child("channel").platform(target.Channel)
	if err != nil {
		return err
	}
	if _, err := p.ParseAddress(string(target.To), string(target.Thread)); err != nil {
		return n.child("to").wrap(err)
	}
	if l.cfg.Account(target.Channel, target.Account) != nil {
		return nil
	}
	var ids []approval.AccountID
	for _, a := range l.cfg.Accounts {
		if a.Channel == target.Channel {
			ids = append(ids, a.ID)
		}
	}
	if len(ids) > 0 && !l.written[chat.Account{Channel: target.Channel, ID: target.Account}] {
		return unknown(n.child("accountId"), "account", target.Account, ids)
	}
	n.warnf("this target gets no prompts until its account is set up and enabled under channels.%s", target.Channel)
	return nil
}

func (l *loader) checkRules(root node) error {
	named := map[string]bool{}
	for i := range l.cfg.Approvals.Rules {
		rule, n := &l.cfg.Approvals.Rules[i], root.at("approvals.rules").item(i)
		if rule.Name == "" {
			rule.Name = n.key
		}
		escalates := len(rule.Escalate.To) > 0
		switch {
		case named[rule.Name]:
			return n.Errorf("name", "another rule is already named %q", rule.Name)
		case rule.Match.Kind != "" && !slices.Contains(approval.Kinds, rule.Match.Kind):
			return n.Errorf("match.kind", "%q is not one of %q", rule.Match.Kind, approval.Kinds)
		case rule.Quorum < 0:
			return n.Errorf("quorum", "must be at least 1")
		case escalates == n.at("escalate.after").absent():
			return n.Errorf("escalate", `needs both "after" and "to"`)
		case rule.Quorum == 0 && !rule.BarRequester && !escalates && n.child("approvers").absent():
			return n.errorf("this rule demands nothing; set approvers, quorum, barRequester or escalate")
		case escalates && rule.Escalate.After >= l.cfg.Approvals.Timeout:
			n.at("escalate.after").warnf("requests expire after %s, before the backups are asked", l.cfg.Approvals.Timeout)
		}
		named[rule.Name] = true
		for j, dir := range rule.Match.Dirs {
			if !strings.HasPrefix(string(dir), "~/") && strings.IndexAny(string(dir), "/{") != 0 && !strings.HasPrefix(string(dir), "**") {
				return n.at("match.dirs").item(j).errorf("a project is an absolute path, so this can never match; start it with /, ~/ or **/")
			}
		}
	}
	return nil
}
