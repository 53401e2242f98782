package shell

import (
	"slices"
	"strings"

	"approvalbot/core/approval"
)

// These keep the variables that every call inherits from making the work quadratic.
const (
	// MaxAssignments bounds the variables that are followed for one call.
	MaxAssignments = 256
	maxInherited   = 4 << 20 // bytes, summed over a command's calls
	// assignmentCost is what a variable counts for besides its text.
	assignmentCost = 32
)

const tooManyVariables = "the command sets too many variables to check"

// Assignment is a variable set for one call.
type Assignment struct {
	Name  string
	Value Word
	// Source holds Span. It is nil for a request's override.
	Source *Source
	Span   approval.Span
}

// IsDisplayVariable reports whether a variable only changes how output looks, so that a shell may be given it.
func IsDisplayVariable(name string) bool {
	return Named([]string{"TERM", "LANG", "LC_*", "COLORTERM", "NO_COLOR", "FORCE_COLOR"}, name)
}

// IsSteeringVariable reports whether a variable decides what a shell or the loader runs.
func IsSteeringVariable(name string) bool {
	return Named([]string{
		"PATH", "path", "HOME", "IFS", "ENV", "CDPATH", "PWD", "SHELL", "SHELLOPTS", "PS4", "ZDOTDIR", "GLOBIGNORE",
		"EXECIGNORE", "BASH*", "LD_*", "DYLD_*", "GCONV_PATH", "APPROVALBOT_*",
	}, name)
}

// Named reports whether a variable is on a list, in which a final * stands for any ending.
func Named[T ~string](list []T, name string) bool {
	return slices.ContainsFunc(list, func(listed T) bool {
		stem, open := strings.CutSuffix(string(listed), "*")
		return name == stem || open && strings.HasPrefix(name, stem)
	})
}

// assign sets a variable in a scope whose Env has no spare room that another scope shares.
func (r *reader) assign(sc *Scope, a Assignment) {
	if a.Name == "PATH" {
		search := strings.ReplaceAll(a.Value.Text, "${PATH}", "$PATH")
		r.inherited += strings.Count(search, "$PATH") * len(r.files.Machine.Path)
		if r.inherited <= maxInherited {
			sc.search = strings.ReplaceAll(search, "$PATH", r.files.Machine.Path)
		}
	}
	if len(sc.Env) < MaxAssignments && r.inherited <= maxInherited {
		sc.Env = append(sc.Env, a)
	} else {
		r.note(Gap{Kind: Unchecked, Why: tooManyVariables})
	}
	if IsSteeringVariable(a.Name) && !sc.Guessed {
		r.note(Gap{Kind: NotUnderstood, Why: "setting " + a.Name + " changes which code runs", Source: a.Source, Span: a.Span})
	}
}

// inherit counts a call's variables. Past the bound they are dropped, and the command needs a person.
func (r *reader) inherit(sc *Scope) {
	if len(sc.Env) == 0 {
		return
	}
	r.inherited += len(sc.search)
	for _, a := range sc.Env {
		r.inherited += assignmentCost + len(a.Name) + len(a.Value.Text)
	}
	if r.inherited > maxInherited {
		sc.Env, sc.search = nil, r.files.Machine.Path
		r.note(Gap{Kind: Unchecked, Why: tooManyVariables})
	}
}
