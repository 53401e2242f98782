// Package effect works out what a command or a tool call would touch: the bot's own files, anything
// outside its project, and what it would put at stake.
//
// Its findings depend on no rule, so a requester can gather every fact that they need before the gateway
// judges. It reaches files only through lookup.Files, and a fact that is missing counts against the call.
package effect

import (
	"cmp"
	"slices"
	"strings"

	"approvalbot/core/policy/advice"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/preset"
	"approvalbot/core/policy/shell"
)

// Command is a command under examination. It is not safe for concurrent use.
type Command struct {
	*shell.Plan
	site

	readings map[*shell.Call]*preset.Refusal
	searches int // made for the preset
	risks    []Risk
}

// OfCommand reads a valid command.
func OfCommand(cmd exchange.Command, files *lookup.Files) *Command {
	plan := shell.Read(cmd, files)
	return &Command{Plan: plan, site: site{files, files.Project(plan.Start.Real)}, readings: map[*shell.Call]*preset.Refusal{}}
}

// Canonical returns the call as it would be made in the main worktree of its repository. Grants are kept
// for that form, so that they hold in every worktree. For most calls it is the call itself.
func (e *Command) Canonical(c *shell.Call) *shell.Call {
	if !slices.ContainsFunc(c.At.Dirs, func(d shell.Dir) bool { return e.Files.Canonical(d.Real) != d.Real }) {
		return c
	}
	moved := *c
	moved.At.Dirs = nil
	for _, d := range c.At.Dirs {
		moved.At.Dirs = append(moved.At.Dirs, shell.Dir{Real: e.Files.Canonical(d.Real)})
	}
	return &moved
}

// Protected returns the first reason why the command needs a person whatever the rules say, or nil.
// The gateway's paths are protected along with those that the requester names.
func (e *Command) Protected(gateway []string) *advice.Objection {
	g := guard{Files: e.Files, gateway: gateway}
	for _, c := range e.Calls {
		if objection := g.check(c); objection != nil {
			return objection
		}
	}
	return e.Unchecked()
}

// Unchecked says what about the command could not be looked at so far, or returns nil.
func (e *Command) Unchecked() *advice.Objection {
	return cmp.Or(advice.OfFailure(e.Files.Failure()), advice.OfGap(e.Gap(shell.Unchecked)))
}

// AskAll puts to the host every question that judging the command under any rules could.
func (e *Command) AskAll() {
	e.ImplicitShell(e.Files)
	e.Unsaved()
	e.Protected(nil)
	e.Risks()
	for _, c := range e.Calls {
		if c.Role == shell.Runs && !c.Guessed && InPreset(c) {
			e.Helper(c)
			e.OnlyReads(c)
		} else if c.Role == shell.Runs {
			e.Harmless(c)
		}
		for _, r := range c.Redirects {
			if r.Flow == shell.FromFile {
				e.OnlyReadsInput(c, r)
			}
			if target, known := r.Target.Value(); known && r.Flow == shell.ToFile {
				for _, d := range c.At.Dirs {
					e.Files.Resolve(d.Real, target)
				}
			}
		}
	}
	e.Places()
}

// Sensitive reports whether a path holds credentials or is inside a repository's own folder.
func Sensitive(file string) bool {
	return preset.Credential(file) || strings.Contains("/"+strings.ToLower(file)+"/", "/.git/")
}
