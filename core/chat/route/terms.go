package route

import (
	"slices"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/config"
)

// Terms combines the rules that match a request, given by name, with approvals.defaultApprovers.
// It returns nil if nothing applies. The largest quorum and the longest wait hold, so that no rule weakens another.
func Terms(cfg *config.Config, matching []string, rec *approval.Record) *approval.Terms {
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
	t := &approval.Terms{Rule: strings.Join(names, ", "), Demands: demands(cfg, rules, rec.RequestedBy)}
	for _, rule := range rules {
		t.Quorum = max(t.Quorum, rule.Quorum)
		t.BarRequester = t.BarRequester || rule.BarRequester
		t.Reserved = t.Reserved || rule.Reserved()
		backups := cfg.Expand(rule.Escalate.To, "")
		if t.Named() {
			backups = slices.DeleteFunc(backups, func(person approval.Person) bool { return !t.Names(person) })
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

// demands returns what each rule asks of named people, or nil if neither a rule nor the default names any.
// A rule that names nobody counts among those whom the others name, or else among the default approvers.
func demands(cfg *config.Config, rules []*config.Rule, requester approval.Person) []approval.Demand {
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
		approvers = cfg.Approvals.DefaultApprovers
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
