package approval

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Requester stands, in a list of approvers, for the person who asked.
const Requester Person = "requester"

// Terms are what the team's rules demand of a request. The gateway works them
// out again whenever the rules or the people change.
type Terms struct {
	// Rule names the rules that match. It is empty when only approvals.defaultApprovers applies.
	Rule string `json:"rule"`
	// Quorum is how many different people must allow it at least; zero means one.
	Quorum int `json:"quorum,omitempty"`
	// BarRequester keeps Record.RequestedBy from allowing it.
	BarRequester bool `json:"barRequester,omitempty"`
	// Reserved means that a rule keeps it for approvers other than the requester.
	Reserved bool `json:"reserved,omitempty"`
	// Backups are prompted, and may answer, from EscalateAt on.
	Backups    []Person  `json:"backups,omitempty"`
	EscalateAt time.Time `json:"escalateAt,omitzero"`
	// Demands must all be met. With none, each channel's approvers answer.
	Demands []Demand `json:"demands,omitempty"`
}

// Demand is one rule's part of Terms that name who answers.
type Demand struct {
	Rule string `json:"rule"`
	// People and Backups leave out a requester whom the rule bars.
	People  []Person `json:"people,omitempty"`
	Backups []Person `json:"backups,omitempty"`
	Quorum  int      `json:"quorum"`
}

// Vote is one person's allow towards a quorum.
type Vote struct {
	By Actor     `json:"by"`
	At time.Time `json:"at"`
	// Token is the id of the token that cast it. A vote in a chat has none.
	Token string `json:"tokenId,omitempty"`
}

// Strict reports whether it matters who allows, so that no grant or fallback may. Nil terms are not.
func (t *Terms) Strict() bool { return t != nil && (t.Quorum > 1 || t.BarRequester || t.Reserved) }

// Named reports whether the terms name who answers, in place of each channel's approvers.
func (t *Terms) Named() bool { return t != nil && len(t.Demands) > 0 }

// Names reports whether a person is a named approver or backup.
func (t *Terms) Names(person Person) bool {
	return t != nil && slices.ContainsFunc(t.Demands, func(d Demand) bool { return d.counts(person) })
}

// Approvers lists the named people who are asked at once, in order.
func (t *Terms) Approvers() []Person {
	if t == nil {
		return nil
	}
	var people []Person
	for _, demand := range t.Demands {
		people = append(people, demand.People...)
	}
	slices.Sort(people)
	return slices.Compact(people)
}

// Admits reports whether a named person may answer at a time. A backup has to wait for the escalation.
func (t *Terms) Admits(person Person, now time.Time) bool {
	return slices.Contains(t.Approvers(), person) || t.Names(person) && !now.Before(t.EscalateAt)
}

// MetBy reports whether votes, each by a different person, allow the request. One vote meets nil terms.
func (t *Terms) MetBy(votes []Vote) bool {
	if t == nil {
		return len(votes) > 0
	}
	unmet := slices.ContainsFunc(t.Demands, func(d Demand) bool { return d.missing(votes) > 0 })
	return !unmet && len(votes) >= max(t.Quorum, 1)
}

// Impossible says why the named people could never meet the terms, or returns "".
func (t *Terms) Impossible() string {
	if t == nil {
		return ""
	}
	for _, demand := range t.Demands {
		people := demand.everybody()
		switch {
		case len(people) == 0:
			return fmt.Sprintf("%q leaves nobody who may allow this request", demand.Rule)
		case len(people) < demand.Quorum:
			return fmt.Sprintf("%q needs %d people, and only %s may allow this request", demand.Rule, demand.Quorum, Names(people))
		}
	}
	return ""
}

// Awaits says whose votes a request with named approvers still needs: "1 more of carol, dave".
func (r *Record) Awaits() string {
	if !r.Terms.Named() {
		return ""
	}
	var parts []string
	for _, demand := range r.Terms.Demands {
		missing := demand.missing(r.Votes)
		others := slices.DeleteFunc(demand.everybody(), func(person Person) bool {
			return slices.ContainsFunc(r.Votes, func(v Vote) bool { return v.By.Person == person })
		})
		switch {
		case missing <= 0:
		case missing == len(others):
			parts = append(parts, Names(others))
		default:
			parts = append(parts, fmt.Sprintf("%d more of %s", missing, Names(others)))
		}
	}
	return strings.Join(slices.Compact(parts), " and ")
}

func (d Demand) counts(person Person) bool {
	return slices.Contains(d.People, person) || slices.Contains(d.Backups, person)
}

func (d Demand) everybody() []Person {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(d.People, d.Backups))))
}

func (d Demand) missing(votes []Vote) int {
	missing := d.Quorum
	for _, vote := range votes {
		if d.counts(vote.By.Person) {
			missing--
		}
	}
	return missing
}

// Names joins people's names with commas.
func Names(people []Person) string {
	names := make([]string, len(people))
	for i, person := range people {
		names[i] = string(person)
	}
	return strings.Join(names, ", ")
}
