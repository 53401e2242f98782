package doctor

import (
	"fmt"
	"maps"
	"slices"

	"approvalbot/core/approval"
	"approvalbot/core/chat/route"
	"approvalbot/core/config"
)

// Team says whether the named approvers can be reached, and are enough for their rules.
// Pass a config that has the store's invited and removed people.
func Team(cfg *config.Config) (checks []Check) {
	const name = "people"
	for _, person := range slices.Sorted(maps.Keys(cfg.WithMembers(nil).Persons)) {
		if !cfg.Persons[person] {
			checks = append(checks, Check{Warn, name, string(person) + " has been removed, and the config still names them", "take them out of it, or bring them back with `bot invite`"})
		}
	}
	if !cfg.NamesApprovers() {
		return checks
	}
	var reached int
	for _, person := range slices.Sorted(maps.Keys(cfg.Persons)) {
		switch {
		case !cfg.Asks(person):
		case slices.ContainsFunc(cfg.IdentitiesOf(person), func(who config.Identity) bool { return cfg.Account(who.Channel, "") != nil }):
			reached++
		default:
			checks = append(checks, Check{Warn, name, string(person) + " is an approver whom no connected chat reaches", "link their chat with `bot invite`, or list it under people"})
		}
	}
	checks = append(checks, Passed(name, "%d named approver(s) can be asked in a chat", reached))
	for _, rule := range cfg.Approvals.Rules {
		checks = append(checks, checkRule(cfg, rule.Name)...)
	}
	return append(checks, checkRule(cfg)...)
}

// checkRule tries a rule, or with none the default approvers, with each person as the requester.
func checkRule(cfg *config.Config, rule ...string) []Check {
	var why string
	var stuck []approval.Person
	people := slices.Sorted(maps.Keys(cfg.Persons))
	for _, person := range people {
		if reason := route.Terms(cfg, rule, &approval.Record{RequestedBy: person}).Impossible(); reason != "" {
			why, stuck = reason, append(stuck, person)
		}
	}
	const fix = "name more approvers, or lower the quorum"
	switch len(stuck) {
	case 0:
		return nil
	case len(people):
		return []Check{{Fail, "rules", "whoever asks, it is denied: " + why, fix}}
	}
	return []Check{{Warn, "rules", fmt.Sprintf("when the requester is one of %s, it is denied: %s", approval.Names(stuck), why), fix}}
}
