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
	why := ""
	if named(steeringEnv, a.name) {
		why = "setting " + a.name + " changes which code runs"
	}
	if len(sc.env) < maxAssignments && p.inherited <= maxInherited {
		sc.env = append(sc.env, a)
	} else {
		why = errTooManyVariables.Error()
	}
	if a.name == "PATH" {
		sc.search = p.expandPath(a.value.text)
	}
	if why != "" && p.fault == nil && !sc.guessed {
		p.fault = &miss{why: why, span: a.span}
	}
}

// expandPath fills in the requester's own PATH. Only its first mention can find anything.
func (p *plan) expandPath(value string) string {
	return strings.Replace(strings.ReplaceAll(value, "${PATH}", "$PATH"), "$PATH", p.machine.Path, 1)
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
		p.unknown = cmp.Or(p.unknown, errTooManyVariables)
	}
}
