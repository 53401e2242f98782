package advice

import (
	"slices"
	"strings"

	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/preset"
	"approvalbot/core/policy/safebin"
	"approvalbot/core/policy/setting"
	"approvalbot/core/policy/shell"
)

// OddVariable says that a call is given a variable which is not known to be harmless.
func OddVariable(c *shell.Call, a *shell.Assignment) *Objection {
	return AgainstVariable(a, ShowPart(c.Source, c.Span)+": the variable "+Show(a.Name)+" is not in tools.exec.harmlessEnv").
		Plainly("It sets " + Show(a.Name) + ", which can change what " + ShowWord(c, c.Words[0]) + " does")
}

// Unallowed tells the person who is asked only that no rule covers the call.
func (o *Objection) Unallowed(c *shell.Call) *Objection {
	return o.Plainly("Nothing has allowed " + ShowPart(c.Source, c.Span) + " yet")
}

// ByPreset says why the preset does not pass one of its programs. untrusted is a program that the call starts from
// outside the trusted folders, or nil.
func ByPreset(c *shell.Call, untrusted *lookup.Program, refusal *preset.Refusal) *Objection {
	switch {
	case c.LeavesFiles:
		return Against(c, c.Span, "its wrapper can create a file, so it does more than read (tools.exec.preset)").Unallowed(c)
	case untrusted != nil:
		return Untrusted(c, untrusted)
	}
	span := c.Span
	if i := refusal.Arg; i >= 0 && i < len(c.Args()) {
		span = c.Args()[i].Span
	}
	o := Against(c, span, Sentence(refusal.Reason))
	o.Plain, o.Reason = o.Reason, o.Reason+" (tools.exec.preset)"
	return o
}

// BySafeBins says why a safe bin does not pass. Its filter is nil if it has no profile.
func BySafeBins(c *shell.Call, untrusted *lookup.Program, filter *safebin.Filter) *Objection {
	first, name := c.Words[0], c.Program.Name
	switch {
	case safebin.Never(name):
		return Against(c, first.Span, name+" is never a safe bin, and is not on the allowlist")
	case filter == nil:
		return Against(c, first.Span, name+" is in tools.exec.safeBins but has no profile in safeBinProfiles")
	case untrusted != nil:
		return Untrusted(c, untrusted)
	}
	i, why := filter.Refuse(c.Args())
	w := c.Words[i+1]
	return Against(c, w.Span, ShowWord(c, w)+" "+why+", and "+name+" passes only as a filter of standard input (tools.exec.safeBins)")
}

// ByAllowlist says why no entry of the config's allowlist covers a call.
func ByAllowlist(c *shell.Call, allowlist []setting.Entry) *Objection {
	first := c.Words[0]
	hasArgPattern := slices.ContainsFunc(allowlist, func(e setting.Entry) bool {
		return e.ArgPattern.IsSet() && (c.Program.OnPath && string(e.Pattern) == c.Program.Name || string(e.Pattern) == c.Program.Path)
	})
	if !hasArgPattern {
		return Against(c, first.Span, ShowWord(c, first)+" is not on the allowlist")
	}
	if i := shell.FirstExpanding(c.Args()); i >= 0 {
		w := c.Args()[i]
		return Against(c, w.Span, ShowWord(c, w)+" would be expanded by the shell, so it satisfies no argPattern on the allowlist")
	}
	return Against(c, c.Span, "its arguments match no argPattern that the allowlist has for "+ShowWord(c, first))
}

// Untrusted says that a program which a call starts is missing, or is not in a trusted folder.
func Untrusted(c *shell.Call, program *lookup.Program) *Objection {
	first := c.Words[0]
	switch {
	case program.Path != "":
		return Against(c, first.Span, Show(program.Path)+" is not in a trusted folder (tools.exec.safeBinTrustedDirs)").
			Plainly(Show(program.Path) + " is not one of the system's own programs")
	case strings.Contains(first.Text, "/"):
		return Against(c, first.Span, ShowWord(c, first)+" is not an executable file")
	}
	return Against(c, first.Span, ShowWord(c, first)+" is not found on PATH")
}

const maxWarnings = 4

// Warnings name the calls whose code could change between an approval and its run.
func Warnings(plan *shell.Plan) []string {
	var out []string
	var last *shell.Call
	for _, c := range plan.Calls {
		repeated := last != nil && c.Code.Loose == last.Code.Loose && c.Words[0].Text == last.Words[0].Text
		if c.Code.Loose != "" && !repeated && len(out) < maxWarnings {
			out = append(out, "The code that "+ShowWord(c, c.Words[0])+" runs is not pinned: "+c.Code.Loose+".")
			last = c
		}
	}
	return out
}
