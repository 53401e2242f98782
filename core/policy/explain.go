package policy

import (
	"slices"
	"strings"
)

// explain says why no rule covers a call, going by the rule that came nearest.
func (j *judgement) explain(c *call) *miss {
	first, name := c.words[0], c.program.name
	if c.grantName() == "" {
		return c.missAt(first.span, j.untrusted(c))
	}
	if a := j.oddVariable(c); a != nil {
		m := c.missAt(c.span, "the variable "+show(a.name)+" is not in tools.exec.harmlessEnv")
		m.span = a.span
		return m
	}
	if j.presetCovers(c) {
		if c.leavesFiles {
			return c.missAt(c.span, "its wrapper can create a file, so it does more than read (tools.exec.preset)")
		}
		return j.presetMiss(c)
	}
	f, safe := j.rules.filters[name]
	switch {
	case !safe:
	case neverSafe(name):
		return c.missAt(first.span, name+" is never a safe bin, and is not on the allowlist")
	case f == nil:
		return c.missAt(first.span, name+" is in tools.exec.safeBins but has no profile in safeBinProfiles")
	case !j.rules.trusts(c.program, j.machine.Home):
		return c.missAt(first.span, j.untrusted(c))
	default:
		i, why := f.refuse(c.args())
		w := c.words[i+1]
		return c.missAt(w.span, c.token(w)+" "+why+", and "+name+" passes only as a filter of standard input (tools.exec.safeBins)")
	}
	if slices.ContainsFunc(j.rules.exec.Allowlist, func(e Entry) bool {
		return e.ArgPattern.re != nil && (c.program.onPath && string(e.Pattern) == name || string(e.Pattern) == c.program.path)
	}) {
		if i := firstExpanding(c.args()); i >= 0 {
			w := c.args()[i]
			return c.missAt(w.span, c.token(w)+" would be expanded by the shell, so it satisfies no argPattern on the allowlist")
		}
		return c.missAt(c.span, "its arguments match no argPattern that the allowlist has for "+c.token(first))
	}
	return c.missAt(first.span, c.token(first)+" is not on the allowlist")
}

func (j *judgement) untrusted(c *call) string {
	switch first := c.words[0]; {
	case c.program.path != "":
		return show(c.program.path) + " is not in a trusted folder (tools.exec.safeBinTrustedDirs)"
	case strings.Contains(first.text, "/"):
		return c.token(first) + " is not an executable file"
	default:
		return c.token(first) + " is not found on PATH"
	}
}

const maxWarnings = 4

func (p *plan) warnings() []string {
	var out []string
	for _, c := range p.calls {
		if c.code.loose != "" && len(out) < maxWarnings {
			out = append(out, "The code that "+c.token(c.words[0])+" runs is not pinned: "+c.code.loose+".")
			out = slices.Compact(out)
		}
	}
	return out
}
