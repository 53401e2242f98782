package policy

import (
	"cmp"
	"errors"
	"strings"

	"approvalbot/core/approval"
)

// These keep the variables that every call inherits from making the work quadratic.
const (
	maxAssignments = 256
	maxInherited   = 4 << 20 // bytes, summed over a command's calls
	// assignmentCost is what a variable counts for besides its text.
	assignmentCost = 32
)

var errTooManyVariables = errors.New("the command sets too many variables to check")

// assignment is a variable set for one call.
type assignment struct {
	name  string
	value word
	span  *approval.Span // in the command's own text; nil for a request's override
}

// assign sets a variable in a scope whose env has no spare room that another scope shares.
func (p *plan) assign(sc *scope, a assignment) {
	if a.name == "PATH" {
		search := strings.ReplaceAll(a.value.text, "${PATH}", "$PATH")
		if p.inherited += strings.Count(search, "$PATH") * len(p.machine.Path); p.inherited <= maxInherited {
			sc.search = strings.ReplaceAll(search, "$PATH", p.machine.Path)
		}
	}
	if len(sc.env) < maxAssignments && p.inherited <= maxInherited {
		sc.env = append(sc.env, a)
	} else {
		p.unchecked = cmp.Or(p.unchecked, errTooManyVariables)
	}
	if named(steeringEnv, a.name) && p.fault == nil && !sc.guessed {
		p.fault = &miss{why: "setting " + a.name + " changes which code runs", span: a.span}
	}
}

// inherit counts a call's variables. Past the bound they are dropped, and the command needs a person.
func (p *plan) inherit(sc *scope) {
	if len(sc.env) == 0 {
		return
	}
	p.inherited += len(sc.search)
	for _, a := range sc.env {
		p.inherited += assignmentCost + len(a.name) + len(a.value.text)
	}
	if p.inherited > maxInherited {
		sc.env, sc.search = nil, p.machine.Path
		p.unchecked = cmp.Or(p.unchecked, errTooManyVariables)
	}
}
