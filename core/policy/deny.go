package policy

import (
	"slices"
	"strings"

	"approvalbot/core/policy/advice"
	"approvalbot/core/policy/effect"
	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/programs"
	"approvalbot/core/policy/setting"
	"approvalbot/core/policy/shell"
)

// denial is a line of the denylist.
type denial struct {
	setting.Entry
	// argsStart is the text that all arguments which match start with.
	argsStart string
}

const mayBeDenied = "It could turn out to be a command that is forbidden"

// denied returns the first call that the denylist refuses. If it is not sure, the call only might be one.
func (j *judgement) denied() (objection *advice.Objection, sure bool) {
	if len(j.rules.denylist) == 0 {
		return nil, false
	}
	plan := j.widened()
	for _, c := range plan.Calls {
		var readings []string // made for the first entry that names the program
		var complete bool
		for _, entry := range j.rules.denylist {
			if c.Role == shell.Names || !entry.names(c.Program, j.Files.Machine.Home) {
				continue
			}
			inList := entry.Describe() + " in tools.exec.denylist"
			if readings == nil {
				readings, complete = programs.Readings(c.Program.Name, shell.Texts(c.Args()))
			}
			i := shell.FirstExpanding(c.Args())
			switch {
			case slices.ContainsFunc(readings, entry.ArgPattern.Match):
				return advice.Against(c, c.Span, "it matches "+inList), true
			case objection != nil:
			case !complete:
				objection = advice.Against(c, c.Span, "it has too many options to tell whether it matches "+inList).Plainly(mayBeDenied)
			case i >= 0 && couldStart(c, entry.argsStart):
				w := c.Args()[i]
				objection = advice.Against(c, w.Span, "once expanded, "+advice.ShowWord(c, w)+" could match "+inList).Plainly(mayBeDenied)
			}
		}
	}
	if objection != nil || plan.Gap(shell.Unnamed) == nil && !overflows(plan) {
		return objection, false
	}
	objection = advice.OfGap(plan.Gap(shell.NotUnderstood))
	if objection == nil {
		return &advice.Objection{Reason: "not every program in the command can be named, so it cannot be checked against tools.exec.denylist", Plain: mayBeDenied}, false
	}
	objection.Reason += "; so it cannot be checked against tools.exec.denylist"
	return objection.Plainly(mayBeDenied), false
}

// overflows reports whether a bound has left calls out of a plan.
func overflows(plan *shell.Plan) bool {
	return plan.Gap(shell.Unchecked) != nil || plan.Gap(shell.TooDeep) != nil
}

// names reports whether an entry is about a program, however that was reached.
func (d denial) names(program *lookup.Program, home string) bool {
	if !strings.Contains(string(d.Pattern), "/") {
		return d.Pattern.Match(program.Name) || program.Real != "" && d.Pattern.Match(pathname.Base(program.Real))
	}
	pattern := d.Pattern
	if rest, ok := strings.CutPrefix(string(pattern), "~/"); ok {
		pattern = setting.Glob(pathname.Escape(home) + "/" + rest)
	}
	return program.Path != "" && slices.ContainsFunc([]string{program.Path, program.Spelled, program.Real}, func(file string) bool {
		// /bin is a link to /usr/bin on most systems.
		return pattern.Match(file) || lookup.SystemFile(file) && pattern.Match(strings.TrimPrefix(file, "/usr"))
	})
}

// couldStart reports whether a call's arguments could begin with start, once the shell has expanded those that are not literal.
func couldStart(c *shell.Call, start string) bool {
	return slices.ContainsFunc(effect.KnownStarts(c), func(args string) bool {
		return strings.HasPrefix(args, start) || strings.HasPrefix(start, args)
	})
}
