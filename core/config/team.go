package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"approvalbot/core/approval"
)

// DefaultApproversKey names the demand of approvals.defaultApprovers, which has no rule.
const DefaultApproversKey = "approvals.defaultApprovers"

// Reserved reports whether the rule keeps its requests for approvers other than the requester.
func (r *Rule) Reserved() bool {
	return len(r.Approvers) > 0 && !slices.Contains(r.Approvers, approval.Requester)
}

// Strict reports whether it matters who allows the rule's requests, so that no grant or fallback may.
func (r *Rule) Strict() bool { return r.Quorum > 1 || r.BarRequester || r.Reserved() }

// Expand turns people, groups and "requester" into people, each once and in order.
// It leaves out whoever is not, or is no longer, among the people.
func (c *Config) Expand(names []approval.Person, requester approval.Person) []approval.Person {
	var people []approval.Person
	for _, name := range names {
		members, isGroup := c.Groups[name]
		switch {
		case isGroup:
			people = append(people, members...)
		case name == approval.Requester && !c.Persons[name]:
			people = append(people, requester)
		default:
			people = append(people, name)
		}
	}
	people = slices.DeleteFunc(people, func(person approval.Person) bool { return !c.Persons[person] })
	slices.Sort(people)
	return slices.Compact(people)
}

// NamesApprovers reports whether any request can have named approvers.
func (c *Config) NamesApprovers() bool {
	return len(c.Approvals.DefaultApprovers) > 0 || slices.ContainsFunc(c.Approvals.Rules, func(rule Rule) bool { return len(rule.Approvers) > 0 })
}

// Asks reports whether a list of approvers names a person, if only as the requester.
func (c *Config) Asks(person approval.Person) bool {
	names := func(approvers []approval.Person) bool { return slices.Contains(c.Expand(approvers, person), person) }
	return names(c.Approvals.DefaultApprovers) ||
		slices.ContainsFunc(c.Approvals.Rules, func(rule Rule) bool { return names(rule.Approvers) })
}

// IdentitiesOf lists the chat identities of some people, in a fixed order.
func (c *Config) IdentitiesOf(people ...approval.Person) []Identity {
	var identities []Identity
	for identity, person := range c.People {
		if slices.Contains(people, person) {
			identities = append(identities, identity)
		}
	}
	slices.SortFunc(identities, func(a, b Identity) int { return strings.Compare(a.String(), b.String()) })
	return identities
}

// Member is what the store adds to the file about a person: that they were invited, or removed.
type Member struct {
	Name approval.Person `json:"name"`
	// Links are the chat identities that they linked. A removal adds those that the file gave them.
	Links   []Link `json:"links,omitempty"`
	Removed bool   `json:"removed,omitempty"`
}

// Link is a chat identity, and the account to which its holder sent an invitation.
type Link struct {
	Identity
	Account approval.AccountID `json:"accountId,omitempty"`
}

// WithMembers returns the file's config with invited people added and removed ones taken out.
// The file has the last word on whose an identity is.
func (c *Config) WithMembers(members []Member) *Config {
	file := cmp.Or(c.file, c)
	merged := *file
	merged.file = file
	merged.People, merged.Persons = map[Identity]approval.Person{}, map[approval.Person]bool{}
	maps.Copy(merged.People, file.People)
	maps.Copy(merged.Persons, file.Persons)
	merged.LinkedOn, merged.Removed = map[Identity]approval.AccountID{}, map[Identity]bool{}
	for _, member := range members {
		if !member.Removed {
			merged.admit(member)
		}
	}
	for _, member := range members {
		if member.Removed {
			merged.remove(member)
		}
	}
	merged.Commands.Owners = slices.DeleteFunc(slices.Clone(file.Commands.Owners), func(owner Identity) bool { return merged.Removed[owner] })
	return &merged
}

func (c *Config) admit(member Member) {
	if _, isGroup := c.Groups[member.Name]; isGroup {
		return
	}
	c.Persons[member.Name] = true
	for _, link := range member.Links {
		if holder := c.People[link.Identity]; holder == "" || holder == member.Name {
			c.People[link.Identity], c.LinkedOn[link.Identity] = member.Name, link.Account
		}
	}
}

func (c *Config) remove(member Member) {
	delete(c.Persons, member.Name)
	for _, identity := range c.IdentitiesOf(member.Name) {
		delete(c.People, identity)
		c.Removed[identity] = true
	}
	for _, link := range member.Links {
		if c.People[link.Identity] == "" {
			c.Removed[link.Identity] = true
		}
	}
}

func (l *loader) checkGroups(root node) error {
	people := slices.Sorted(maps.Keys(l.cfg.Persons))
	for _, name := range slices.Sorted(maps.Keys(l.cfg.Groups)) {
		group := root.child("groups").child(string(name))
		if name == approval.Requester || l.cfg.Persons[name] {
			return group.errorf("a list of approvers could not tell this group from the person of that name; rename it")
		}
		for i, member := range l.cfg.Groups[name] {
			if !l.cfg.Persons[member] {
				return unknownPerson(group.item(i), member, people)
			}
		}
	}
	return nil
}

func unknownPerson(n node, name approval.Person, known []approval.Person) error {
	return unknown(n, `name in "people" (where somebody who will join by invitation has an empty list)`, name, known)
}

// checkNames refuses a list that names somebody who is neither a person nor a group, nor one of extra.
func (l *loader) checkNames(n node, names []approval.Person, extra ...approval.Person) error {
	known := slices.Concat(slices.Sorted(maps.Keys(l.cfg.Persons)), slices.Sorted(maps.Keys(l.cfg.Groups)), extra)
	for i, name := range names {
		if !slices.Contains(known, name) {
			return unknownPerson(n.item(i), name, known)
		}
	}
	return nil
}

func (l *loader) checkApproverList(n node, names []approval.Person) error {
	switch {
	case n.absent():
		return nil
	case len(names) == 0:
		return n.errorf("nobody could ever answer; name people, groups or %q, or leave the key out", approval.Requester)
	case l.cfg.Persons[approval.Requester] && slices.Contains(names, approval.Requester):
		return n.errorf("%q here means whoever asked; rename the person of that name", approval.Requester)
	}
	return l.checkNames(n, names, approval.Requester)
}

func (l *loader) checkApprovers(root node) error {
	approvals, defaults := &l.cfg.Approvals, root.at(DefaultApproversKey)
	if err := l.checkApproverList(defaults, approvals.DefaultApprovers); err != nil {
		return err
	}
	if err := l.checkCanBeMet(defaults, &Rule{}, approvals.DefaultApprovers, "these approvers"); err != nil {
		return err
	}
	for i := range approvals.Rules {
		rule, n := &approvals.Rules[i], root.at("approvals.rules").item(i)
		if err := l.checkApproverList(n.child("approvers"), rule.Approvers); err != nil {
			return err
		}
		if err := l.checkNames(n.at("escalate.to"), rule.Escalate.To); err != nil {
			return err
		}
		approvers, whose := rule.Approvers, "its approvers"
		if len(approvers) == 0 {
			approvers, whose = approvals.DefaultApprovers, "it names no approvers, and "+DefaultApproversKey
		}
		if err := l.checkCanBeMet(n, rule, approvers, whose); err != nil {
			return err
		}
	}
	return nil
}

// checkCanBeMet refuses a rule whose quorum no request could reach, whoever makes it.
func (l *loader) checkCanBeMet(n node, rule *Rule, approvers []approval.Person, whose string) error {
	if len(approvers) == 0 {
		return nil
	}
	people := l.cfg.Expand(slices.Concat(approvers, rule.Escalate.To), "")
	hasRequester := slices.Contains(approvers, approval.Requester)
	if hasRequester && !rule.BarRequester {
		people = append(people, "the requester")
	}
	quorum := max(rule.Quorum, 1)
	switch {
	case len(people) >= quorum:
		return nil
	case len(people) > 0:
		return n.errorf("this can never be met: it needs %d people, but %s are only %s; name more approvers, or lower the quorum",
			quorum, whose, approval.Names(people))
	case hasRequester:
		return n.errorf("this can never be met: %s are only the requester, whom barRequester rules out; name other approvers", whose)
	}
	return n.errorf("this can never be met: %s are groups with nobody in them; add people to the groups", whose)
}
