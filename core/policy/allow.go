package policy

import (
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/policy/advice"
	"approvalbot/core/policy/effect"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/programs"
	"approvalbot/core/policy/setting"
	"approvalbot/core/policy/shell"
)

// checkAll holds every call of the command against the rules and grants that can allow it.
func (j *judgement) checkAll() {
	if gap := j.Gap(shell.NotUnderstood); gap != nil {
		j.refuse(func() *advice.Objection { return advice.OfGap(gap) })
	}
	if j.rules.exec.RawShell == setting.RawShellMiss {
		j.checkRawShell()
	}
	for _, c := range j.Calls {
		j.check(c)
	}
	if len(j.grounds) == 0 && j.first == nil {
		j.refuse(func() *advice.Objection {
			return &advice.Objection{Reason: "the command starts nothing that policy can name"}
		})
	}
}

func (j *judgement) check(c *shell.Call) {
	if j.leaves(c) {
		j.passed("the request to leave that will follow")
		return
	}
	if c.Role == shell.Runs && j.inlineAsks(c) {
		j.refuse(func() *advice.Objection {
			return advice.Against(c, c.Span, "inline code always asks (tools.exec.strictInlineEval)").Plainly("It runs code that is given inline")
		})
	}
	if c.Guessed {
		return
	}
	for _, r := range c.Redirects {
		if why := j.refuseRedirect(c, r); why != "" {
			j.refuse(func() *advice.Objection {
				shown := "the redirection " + advice.ShowPart(c.Source, r.Span)
				return advice.Against(c, r.Span, shown+why).Plainly("Nothing has allowed " + shown + " yet")
			})
		}
	}
	switch {
	case c.Inlined && !j.trusts(c.Program), c.Role == shell.Wraps && !j.trusts(c.Program) && !j.listed(c, anyEntry):
		j.refuse(func() *advice.Objection { return advice.Untrusted(c, c.Program) })
	case c.Role == shell.Runs && !c.Inlined && !j.allows(c):
		j.missed = append(j.missed, c)
		if j.first == nil {
			j.first = j.explain(c)
		}
	}
}

// refuse records an objection that no grant can cure. Only the first is put into words.
func (j *judgement) refuse(explain func() *advice.Objection) {
	j.unstorable = true
	if j.first == nil {
		j.first = explain()
	}
}

// passed records what let a call pass.
func (j *judgement) passed(ground string) bool {
	if !slices.Contains(j.grounds, ground) {
		j.grounds = append(j.grounds, ground)
	}
	return true
}

func (j *judgement) trusts(program *lookup.Program) bool {
	return j.rules.trusts(program, &j.Files.Machine)
}

// inlineAsks reports whether a call has inline code that must ask.
func (j *judgement) inlineAsks(c *shell.Call) bool {
	if c.Code.Inline() {
		return j.rules.strictRuntimes
	}
	return c.Code.InTool && (j.rules.strictTools || j.rules.strictRuntimes && programs.IsAwk(c.Program.Name)) && !j.presetAllows(c)
}

// checkRawShell treats any shell syntax as a miss, unless the shell that reads it is allowlisted.
func (j *judgement) checkRawShell() {
	check := func(source *shell.Source, reader *shell.Call) {
		i := strings.IndexAny(source.Text, "&|;`$<>()\n")
		if i < 0 || j.listed(reader, anyEntry) {
			return
		}
		j.refuse(func() *advice.Objection {
			return &advice.Objection{
				Reason: "the text has shell syntax, and " + reader.Program.Name + " itself is not on the allowlist (tools.exec.rawShell)",
				Plain:  "It uses shell syntax, which is always asked about here",
				Span:   source.Locate(approval.Span{Start: i, End: i + 1}),
			}
		})
	}
	if len(j.Plan.Command.Argv) == 0 {
		check(j.Source, j.ImplicitShell(j.Files))
	}
	for _, c := range j.Calls {
		if c.Wrapped != nil {
			check(c.Wrapped, c)
		}
	}
}

// refuseRedirect says what is wrong with a redirection, in words that follow it, or returns "".
func (j *judgement) refuseRedirect(c *shell.Call, r shell.Redirect) string {
	exec := &j.rules.exec
	target, known := r.Target.Value()
	discards := r.Flow == shell.ToStream || r.Flow == shell.ToFile && known && target == "/dev/null"
	switch {
	case r.Constant, r.Flow == shell.FromFile && exec.Preset == setting.PresetCoding && j.OnlyReadsInput(c, r) == nil:
		return ""
	case discards && (exec.Preset == setting.PresetCoding || len(exec.WritableDirs) > 0):
		return ""
	case r.Flow != shell.ToFile || len(exec.WritableDirs) == 0:
		return " is not allowed without asking"
	case !known || c.At.Lost:
		return " writes to a file that is only known once the shell gets there"
	}
	for _, d := range c.At.Dirs {
		file, info := j.Files.Resolve(d.Real, target)
		if info.Kind == pathname.Special || !j.writable(file) {
			return " writes outside tools.exec.writableDirs"
		}
	}
	return ""
}

func (j *judgement) writable(file string) bool {
	return slices.ContainsFunc(j.rules.exec.WritableDirs, func(dir string) bool {
		dir = pathname.Anchor(dir, j.Files.Machine.Home, j.Project.Top)
		return pathname.Within(file, dir) && !effect.Sensitive(file[len(dir):])
	})
}

// oddVariable returns the first variable set for a call that is not known to be harmless.
func (j *judgement) oddVariable(c *shell.Call) *shell.Assignment {
	for i, a := range c.Env {
		fromRequest := a.Source == nil
		if !shell.Named(j.rules.exec.HarmlessEnv, a.Name) && (!fromRequest || !shell.IsDisplayVariable(a.Name)) {
			return &c.Env[i]
		}
	}
	return nil
}

// allows reports whether some rule or grant covers a call.
func (j *judgement) allows(c *shell.Call) bool {
	switch {
	case c.GrantName() == "":
		return false
	case j.oddVariable(c) != nil:
		return j.granted(approval.Exact, c)
	case j.query.Way == exchange.Leave:
		// Only grants can be made for leaving, so the config has no say.
	case j.safeBinAllows(c):
		return j.passed("tools.exec.safeBins")
	case *j.modes.AutoAllowSkills && c.Program.OnPath && slices.Contains(j.rules.skillBins, c.Program.Name):
		return j.passed("tools.exec.autoAllowSkills")
	case !c.LeavesFiles && (j.presetAllows(c) || j.rules.exec.Preset == setting.PresetCoding && j.Harmless(c)):
		return j.passed("tools.exec.preset")
	}
	return j.listed(c, anyEntry) || j.granted(approval.Program, c) || j.granted(approval.Prefix, c) || j.granted(approval.Exact, c)
}

func (j *judgement) safeBinAllows(c *shell.Call) bool {
	filter := j.rules.filters[c.Program.Name]
	if filter == nil || !j.trusts(c.Program) {
		return false
	}
	_, why := filter.Refuse(c.Args())
	return why == ""
}

func (j *judgement) inPreset(c *shell.Call) bool {
	return j.rules.exec.Preset == setting.PresetCoding && effect.InPreset(c)
}

func (j *judgement) presetAllows(c *shell.Call) bool {
	return j.inPreset(c) && j.untrusted(c) == nil && j.OnlyReads(c) == nil
}

// untrusted returns a program that the call starts from outside the trusted folders, or nil.
func (j *judgement) untrusted(c *shell.Call) *lookup.Program {
	if !c.Builtin && !j.trusts(c.Program) {
		return c.Program
	}
	if helper := j.Helper(c); helper != nil && !j.trusts(helper) {
		return helper
	}
	return nil
}

// explain says why no rule covers a call, going by the rule that came nearest.
func (j *judgement) explain(c *shell.Call) *advice.Objection {
	variable := j.oddVariable(c)
	filter, safeBin := j.rules.filters[c.Program.Name]
	switch {
	case j.query.Way == exchange.Leave:
		return advice.Against(c, c.Span, "only a person, or a grant that was made for leaving, lets it run outside the sandbox")
	case c.GrantName() == "":
		return advice.Untrusted(c, c.Program)
	case variable != nil:
		return advice.OddVariable(c, variable)
	case j.inPreset(c):
		return advice.ByPreset(c, j.untrusted(c), j.OnlyReads(c))
	case safeBin:
		return advice.BySafeBins(c, j.untrusted(c), filter).Unallowed(c)
	}
	return advice.ByAllowlist(c, j.rules.exec.Allowlist).Unallowed(c)
}

func (j *judgement) search(c *shell.Call) search {
	return search{agent: j.rules.agent, asker: &j.query.Asker, at: c.At, trusted: j.trusts(c.Program), leave: j.query.Way == exchange.Leave}
}

// entryKind says which allowlist entries count.
type entryKind bool

const (
	anyEntry      entryKind = false
	withArguments entryKind = true // only those with an argPattern
)

// listed reports whether an allowlist entry, in the config or the store, covers a call.
func (j *judgement) listed(c *shell.Call, kind entryKind) bool {
	home := j.Files.Machine.Home
	if j.rules.allowlist.pattern(j.search(c), c, home, kind) != nil {
		return j.passed("tools.exec.allowlist")
	}
	return j.stored(c, func(c *shell.Call) *grant { return j.query.Grants.pattern(j.search(c), c, home, kind) })
}

func (j *judgement) granted(scope approval.Scope, c *shell.Call) bool {
	return j.stored(c, func(c *shell.Call) *grant { return j.query.Grants.remembered(j.search(c), scope, c) })
}

// stored looks for a grant where the call is made, and then in the main worktree of its repository.
func (j *judgement) stored(c *shell.Call, find func(*shell.Call) *grant) bool {
	if j.use(find(c)) {
		return true
	}
	canonical := j.Canonical(c)
	return canonical != c && j.use(find(canonical))
}

// use records that the command relies on a grant, if there is one.
func (j *judgement) use(g *grant) bool {
	if g == nil {
		return false
	}
	if !slices.Contains(j.used, g.ID) {
		j.used = append(j.used, g.ID)
	}
	return j.passed("a stored grant")
}
