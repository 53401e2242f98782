package policy

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/policy/effect"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/programs"
	"approvalbot/core/policy/setting"
	"approvalbot/core/policy/shell"
)

// TeamRule is what policy needs of one of approvals.rules. Who must then allow a request is the router's matter.
type TeamRule struct {
	Name string
	// Agents, Kind, Dirs and Command all have to match. One that is unset matches everything.
	Agents []approval.AgentID
	Kind   approval.Kind
	// Dirs match the project, the folder that the call starts in, or one above. With Command or Strict, any path in the call counts too.
	Dirs []setting.Glob
	// Command matches a command, any one part of it, or a tool's name or title. Only people may allow what it matches.
	Command *regexp.Regexp
	// Strict means that it matters who allows, so no grant or fallback may.
	Strict bool
}

// teamSubject is what team rules are matched against.
type teamSubject struct {
	kind          approval.Kind
	project, home string
	// places is asked only for a rule that has Dirs.
	places func() effect.Places
	// matches reports whether an expression fits the call or could.
	matches func(*regexp.Regexp) bool
}

// teamTerms is what the matching team rules mean for a verdict.
type teamTerms struct {
	// elsewhere names the rules, matching or not, whose Dirs hold neither the project nor the folder that the call starts in.
	names, elsewhere []string
	// byCommand means that a rule singles out this very call.
	byCommand, strict bool
}

func (r *Rules) teamTerms(s teamSubject) teamTerms {
	var terms teamTerms
	for _, rule := range r.team {
		touch := s.touches(rule.Dirs)
		here := len(rule.Dirs) == 0 || touch&effect.StartsIn != 0
		if !here {
			terms.elsewhere = append(terms.elsewhere, rule.Name)
		}
		switch {
		case rule.Kind != "" && rule.Kind != s.kind:
		case !here && (touch == 0 || !rule.Strict && rule.Command == nil):
		case rule.Command != nil && !s.matches(rule.Command):
		default:
			terms.names = append(terms.names, rule.Name)
			terms.byCommand = terms.byCommand || rule.Command != nil
			terms.strict = terms.strict || rule.Strict
		}
	}
	return terms
}

// touches returns all that the subject does in or below the folders that the globs name.
func (s teamSubject) touches(globs []setting.Glob) (all effect.Touch) {
	for _, glob := range globs {
		if rest, ok := strings.CutPrefix(string(glob), "~/"); ok {
			// A request with no facts does not say where its home is, so it may be anywhere.
			glob = setting.Glob(cmp.Or(pathname.Escape(s.home), "/**") + "/" + rest)
		}
		below := setting.Glob(strings.TrimSuffix(string(glob), "/") + "/**")
		if below.Match(s.project) {
			return effect.StartsIn
		}
		for name, touch := range s.places() {
			if below.Match(name) {
				all |= touch
			} else if pathname.Within(glob.LiteralStart(), name) {
				all |= touch & effect.ChangesBelow
			}
		}
	}
	return all
}

// TeamRules names the team rules that match every request of a kind in a project, whatever its command.
func (r *Rules) TeamRules(kind approval.Kind, project string) []string {
	never := func(*regexp.Regexp) bool { return false }
	nowhere := func() effect.Places { return nil }
	return r.teamTerms(teamSubject{kind: kind, project: project, places: nowhere, matches: never}).names
}

// binding reports whether the rules keep grants, the fallback and the desk from allowing a call.
func (t teamTerms) binding() bool { return t.byCommand || t.strict }

func (t teamTerms) reason() string {
	return fmt.Sprintf("rule %q says that people must allow this", strings.Join(t.names, ", "))
}

// callMatches reports whether a team rule's expression fits a call, or could once the shell has expanded it.
func callMatches(re *regexp.Regexp, c *shell.Call) bool {
	if c.Role != shell.Runs {
		return false
	}
	if _, named := c.Words[0].Value(); !named {
		return true
	}
	name := c.Program.Name + " "
	if shell.FirstExpanding(c.Args()) >= 0 {
		start, forProgram := strings.CutPrefix(setting.LiteralStart(re.String()), name)
		// However the expression is written, one that names the program may fit a subcommand that is left open.
		open := programs.ContainsAny(re.String(), name, c.Program.Name+`\s`) && slices.Contains(effect.KnownStarts(c), "")
		if open || forProgram && start != "" && couldStart(c, start) {
			return true
		}
	}
	readings, complete := programs.Readings(c.Program.Name, shell.Texts(c.Args()))
	return !complete || slices.ContainsFunc(readings, func(args string) bool {
		return re.MatchString(strings.TrimSuffix(name+args, " "))
	})
}
