package route

import (
	"slices"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/config"
)

// Terms combines the rules that match a request, given by name, with approvals.defaultApprovers.
// It returns nil if nothing applies. The largest quorum and the longest wait hold, so that no rule weakens another.
//
// A rule in elsewhere is for another folder, which the request may only name. Its approvers are needed
// as well as the request's own, and never in their place.
func Terms(cfg *config.Config, matching []string, rec *approval.Record, elsewhere ...string) *approval.Terms {
	var rules []*config.Rule
	var names []string
	for i := range cfg.Approvals.Rules {
		if rule := &cfg.Approvals.Rules[i]; slices.Contains(matching, rule.Name) {
			rules, names = append(rules, rule), append(names, rule.Name)
		}
	}
	if len(rules) == 0 && len(cfg.Approvals.DefaultApprovers) == 0 {
		return nil
	}
	t := &approval.Terms{Rule: strings.Join(names, ", "), Demands: demands(cfg, rules, cfg.Approvals.DefaultApprovers, rec.RequestedBy)}
	own := slices.DeleteFunc(slices.Clone(rules), func(rule *config.Rule) bool { return slices.Contains(elsewhere, rule.Name) })
	if t.Named() && len(own) < len(rules) {
		t.Demands = append(t.Demands, unmetBy(t.Demands, ownDemands(cfg, own, rec))...)
	}
	for _, rule := range rules {
		t.Quorum = max(t.Quorum, rule.Quorum)
		t.BarRequester = t.BarRequester || rule.BarRequester
		t.Reserved = t.Reserved || rule.Reserved()
		backups := cfg.Expand(rule.Escalate.To, "")
		if t.Named() {
			backups = slices.DeleteFunc(backups, func(person approval.Person) bool { return !t.Names(person) })
		} else if !slices.Contains(own, rule) {
			continue
		}
		t.Backups = append(t.Backups, backups...)
		if at := rec.CreatedAt.Add(time.Duration(rule.Escalate.After)); len(backups) > 0 && at.After(t.EscalateAt) {
			t.EscalateAt = at
		}
	}
	slices.Sort(t.Backups)
	t.Backups = slices.Compact(t.Backups)
	return t
}

// ownDemands is demands, with the channels' approvers written out as people where nothing names any.
func ownDemands(cfg *config.Config, rules []*config.Rule, rec *approval.Record) []approval.Demand {
	var people []approval.Person
	for _, a := range cfg.Accounts {
		for _, user := range a.Adapter.Access().For(rec.Kind).Approvers {
			people = append(people, Actor(cfg, a.Account, chat.Sender{ID: user}).Person)
		}
	}
	if len(cfg.Approvals.DefaultApprovers) > 0 {
		people = cfg.Approvals.DefaultApprovers
	}
	all := demands(cfg, rules, people, rec.RequestedBy)
	if all == nil {
		return []approval.Demand{{Rule: config.DefaultApproversKey, Quorum: 1}}
	}
	return all
}

// unmetBy leaves out each of the demands that is met whenever one of the others is.
func unmetBy(others, demands []approval.Demand) []approval.Demand {
	return slices.DeleteFunc(demands, func(d approval.Demand) bool {
		stranger := func(person approval.Person) bool {
			return !slices.Contains(d.People, person) && !slices.Contains(d.Backups, person)
		}
		return slices.ContainsFunc(others, func(other approval.Demand) bool {
			return other.Quorum >= d.Quorum && !slices.ContainsFunc(slices.Concat(other.People, other.Backups), stranger)
		})
	})
}

// demands returns what each rule asks of named people, or nil if neither a rule nor the default names any.
// A rule that names nobody counts among those whom the others name, or else among the default approvers.
func demands(cfg *config.Config, rules []*config.Rule, defaults []approval.Person, requester approval.Person) []approval.Demand {
	var approvers, backups []approval.Person
	for _, rule := range rules {
		if len(rule.Approvers) > 0 {
			approvers, backups = append(approvers, rule.Approvers...), append(backups, rule.Escalate.To...)
		}
	}
	var all []approval.Demand
	demand := func(rule *config.Rule, approvers, backups []approval.Person) {
		barred := func(person approval.Person) bool { return rule.BarRequester && person == requester }
		all = append(all, approval.Demand{
			Rule: rule.Name, Quorum: max(rule.Quorum, 1),
			People:  slices.DeleteFunc(cfg.Expand(approvers, requester), barred),
			Backups: slices.DeleteFunc(cfg.Expand(backups, ""), barred),
		})
	}
	byDefault := len(approvers) == 0
	if byDefault {
		approvers = defaults
		for _, rule := range rules {
			backups = append(backups, rule.Escalate.To...)
		}
	}
	if len(approvers) == 0 {
		return nil
	}
	for _, rule := range rules {
		if len(rule.Approvers) > 0 {
			demand(rule, rule.Approvers, rule.Escalate.To)
		} else if rule.Strict() {
			demand(rule, approvers, backups)
		}
	}
	if len(all) == 0 {
		demand(&config.Rule{Name: config.DefaultApproversKey}, approvers, backups)
	}
	return all
}
