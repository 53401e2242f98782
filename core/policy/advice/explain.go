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

// Miss is a call that no rule covers, and how near each kind of rule came.
type Miss struct {
	Call *shell.Call
	// OddVariable is set for the call, and is not known to be harmless.
	OddVariable *shell.Assignment
	// Untrusted is a program that the call starts from outside the trusted folders.
	Untrusted *lookup.Program
	// InPreset means that the preset is on and knows the program. Refusal is then what it has against the arguments.
	InPreset bool
	Refusal  *preset.Refusal
	// SafeBin means that the program is one. Filter is its profile, if it has one.
	SafeBin bool
	Filter  *safebin.Filter
	// Allowlist is the config's.
	Allowlist []setting.Entry
}

// Explain says why no rule covers a call, going by the rule that came nearest.
func (m Miss) Explain() *Objection {
	c := m.Call
	switch {
	case c.GrantName() == "":
		return Untrusted(c, c.Program)
	case m.OddVariable != nil:
		return AgainstVariable(m.OddVariable,
			ShowPart(c.Source, c.Span)+": the variable "+Show(m.OddVariable.Name)+" is not in tools.exec.harmlessEnv").
			Plainly("It sets " + Show(m.OddVariable.Name) + ", which can change what " + ShowWord(c, c.Words[0]) + " does")
	case m.InPreset:
		return m.byPreset()
	case m.SafeBin:
		return m.bySafeBins().Plainly(unallowed(c))
	}
	return m.byAllowlist().Plainly(unallowed(c))
}

func unallowed(c *shell.Call) string {
	return "Nothing has allowed " + ShowPart(c.Source, c.Span) + " yet"
}

func (m Miss) byPreset() *Objection {
	c := m.Call
	switch {
	case c.LeavesFiles:
		return Against(c, c.Span, "its wrapper can create a file, so it does more than read (tools.exec.preset)").Plainly(unallowed(c))
	case m.Untrusted != nil:
		return Untrusted(c, m.Untrusted)
	}
	span := c.Span
	if i := m.Refusal.Arg; i >= 0 && i < len(c.Args()) {
		span = c.Args()[i].Span
	}
	o := Against(c, span, Sentence(m.Refusal.Reason))
	o.Plain, o.Reason = o.Reason, o.Reason+" (tools.exec.preset)"
	return o
}

func (m Miss) bySafeBins() *Objection {
	c := m.Call
	first, name := c.Words[0], c.Program.Name
	switch {
	case safebin.Never(name):
		return Against(c, first.Span, name+" is never a safe bin, and is not on the allowlist")
	case m.Filter == nil:
		return Against(c, first.Span, name+" is in tools.exec.safeBins but has no profile in safeBinProfiles")
	case m.Untrusted != nil:
		return Untrusted(c, m.Untrusted)
	}
	i, why := m.Filter.Refuse(c.Args())
	w := c.Words[i+1]
	return Against(c, w.Span, ShowWord(c, w)+" "+why+", and "+name+" passes only as a filter of standard input (tools.exec.safeBins)")
}

func (m Miss) byAllowlist() *Objection {
	c := m.Call
	first := c.Words[0]
	hasArgPattern := slices.ContainsFunc(m.Allowlist, func(e setting.Entry) bool {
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
