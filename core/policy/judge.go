package policy

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/preset"
	"approvalbot/core/policy/programs"
)

// judgement is one command being held against one agent's rules.
type judgement struct {
	*plan
	rules *Rules
	asker Asker
	modes Modes
	// needsPerson is why nothing may allow the command, as far as is known before it is read.
	needsPerson *miss

	// first is the first miss; the allowlist is satisfied if there is none.
	first *miss
	// missed are the calls that no rule or grant covers.
	missed []*call
	// unstorable means that no grant could make the command pass.
	unstorable bool
	used       []approval.GrantID
	// grounds are the kinds of rule that let calls pass.
	grounds string
}

func (r *Rules) judgeCommand(q Query) Verdict {
	if err := q.Command.Validate(); err != nil {
		return Verdict{Reason: err.Error(), Unreadable: err}
	}
	p := newPlan(*q.Command, q.Facts)
	defer p.release()
	if p.tooDeep {
		return Verdict{Reason: ErrTooDeep.Error(), Unreadable: ErrTooDeep}
	}
	j := judgement{plan: p, rules: r, asker: q.Asker, modes: r.exec.Modes().Stricter(q.Stored).Effective()}
	project := cmp.Or(q.Project, p.projectRoot())
	team := r.teamTerms(teamSubject{kind: approval.Exec, projects: append(p.folders(), project), home: p.machine.Home, matches: p.matches})
	if why := cmp.Or(q.NeedsPerson, q.unusableFacts()); why != "" {
		j.needsPerson = &miss{why: why}
	}
	var v Verdict
	if q.Direct {
		v = j.direct(team)
	} else {
		v = j.underTeam(team)
	}
	if v.Outcome != Deny && !q.Direct {
		v.Binding = &Binding{Command: p.cmd, Pins: slices.Clone(p.pins)}
	}
	if v.Outcome == Ask && !q.Direct {
		v.Why, v.Always = v.Reason, len(v.Offers) > 0
	}
	v.Project, v.Rules, v.TeamRule = project, team.names, team.binding()
	return v
}

// matches reports whether a team rule's expression fits the command or any program that it may start.
func (p *plan) matches(re *regexp.Regexp) bool {
	return re.MatchString(p.top.text) || slices.ContainsFunc(p.calls, func(c *call) bool {
		if c.role != runs {
			return false
		}
		if i := firstExpanding(c.words); i >= 0 && couldMatch(re, c, i) {
			return true
		}
		readings, complete := programs.Readings(c.program.name, texts(c.args()))
		return !complete || slices.ContainsFunc(readings, func(args string) bool {
			return re.MatchString(strings.TrimSuffix(c.program.name+" "+args, " "))
		})
	})
}

// couldMatch reports whether an expression could fit a call once the shell has expanded its words from the ith on.
// It goes by the expression's leading text. The subcommand is what matters, so one with none is left to the words as written.
func couldMatch(re *regexp.Regexp, c *call, i int) bool {
	start := Regexp{re}.literalStart()
	if i == 0 {
		_, known := pathOf(c.words[0])
		return !known
	}
	args, named := strings.CutPrefix(start, c.program.name+" ")
	return named && args != "" && couldStart(c.program.name, c.words[1:i], args)
}

// folders are those that the command may work in: where it changes to, and what it names after -C or the like.
func (p *plan) folders() (all []string) {
	seen := map[string]bool{}
	for _, c := range p.calls {
		for _, d := range c.at.dirs {
			seen[d.real] = true
			for i := 2; i < len(c.words); i++ {
				if name, known := pathOf(c.words[i]); known && c.words[i-1].text == "-C" {
					seen[join(d.real, name)] = true
				}
			}
		}
	}
	return slices.AppendSeq(all, maps.Keys(seen))
}

// direct keeps only what no person can overrule, and says how the request may be answered.
func (j *judgement) direct(team teamTerms) Verdict {
	doubt, sure := j.rules.denied(j.plan)
	if sure {
		return doubt.verdict(Deny, "")
	}
	v := Verdict{Outcome: Ask, Always: !team.binding() && j.modes.Ask != AskAlways}
	open := j.modes.AskFallback == SecurityFull && j.modes.Security != SecurityDeny
	if open && !team.binding() && doubt == nil && j.guarded(j.rules.protected) == nil {
		v.Fallback = Allow
	}
	return v
}

// underTeam decides, and again without grants if a team rule says who must allow the command.
func (j *judgement) underTeam(team teamTerms) Verdict {
	again := *j
	v := j.decide()
	if v.Outcome == Deny || !team.binding() {
		return v
	}
	was := v.Outcome
	again.asker.Grants, again.unstorable = nil, true
	if team.byCommand {
		again.modes.Ask = AskAlways
	}
	v = again.decide()
	v.Fallback = Deny
	if v.Outcome == Ask && (team.byCommand || was == Allow) {
		v.Reason = team.reason()
	}
	return v
}

func (m *miss) verdict(outcome Outcome, more string) Verdict {
	return Verdict{Outcome: outcome, Reason: m.why + more, Span: m.span}
}

func (j *judgement) decide() Verdict {
	if j.modes.Security == SecurityDeny {
		return Verdict{Reason: "security is deny, so no command runs (tools.exec.security)"}
	}
	needsPerson, sure := j.rules.denied(j.plan)
	if sure {
		return needsPerson.verdict(Deny, "")
	}
	needsPerson = cmp.Or(j.needsPerson, j.guarded(j.rules.protected), needsPerson)
	full, always := j.modes.Security == SecurityFull, j.modes.Ask == AskAlways
	if !full || always {
		j.checkAll()
	}
	why := needsPerson
	if why == nil && !full {
		why = j.first
	}
	switch {
	case why != nil && j.modes.Ask == AskOff:
		return why.verdict(Deny, "; nobody is asked, because tools.exec.ask is off")
	case why == nil && always:
		why = &miss{why: "every command asks, because tools.exec.ask is always"}
	case why == nil && full:
		return Verdict{Outcome: Allow, Reason: "security is full (tools.exec.security)"}
	case why == nil:
		return Verdict{Outcome: Allow, Reason: "allowed by " + j.grounds, Grants: j.used}
	}
	if refusal := j.unbound(always); refusal != nil {
		return refusal.verdict(Deny, "")
	}
	v := why.verdict(Ask, "")
	v.Grants, v.Warnings = j.used, j.warnings()
	j.projectRoot()
	if fallback := j.modes.AskFallback; needsPerson == nil && (fallback == SecurityFull || fallback == SecurityAllowlist && j.first == nil) {
		v.Fallback = Allow
	}
	if needsPerson == nil && !always && !j.unstorable {
		v.Offers, v.Suggested = j.offers()
	}
	return v
}

// refuse records a miss that no grant can cure. Only the first is put into words.
func (j *judgement) refuse(explain func() *miss) {
	j.unstorable = true
	if j.first == nil {
		j.first = explain()
	}
}

func (j *judgement) passed(ground string) bool {
	if j.grounds == "" {
		j.grounds = ground
	} else if !strings.Contains(j.grounds, ground) {
		j.grounds += " and " + ground
	}
	return true
}

func (j *judgement) checkAll() {
	if j.fault != nil {
		j.refuse(func() *miss { return j.fault })
	}
	if j.rules.exec.RawShell == RawShellMiss {
		j.checkRawShell()
	}
	for _, c := range j.calls {
		if c.role == runs && j.strict(c) {
			j.refuse(func() *miss { return c.missAt(c.span, "inline code always asks (tools.exec.strictInlineEval)") })
		}
		if c.guessed {
			continue
		}
		for _, r := range c.redirects {
			if why := j.refuseRedirect(c, r); why != "" {
				j.refuse(func() *miss { return c.missAt(r.span, "the redirection "+c.src.show(r.span)+why) })
			}
		}
		switch {
		case c.role == wraps && !j.rules.trusts(c.program, j.machine.Home) && !j.listed(c):
			j.refuse(func() *miss { return c.missAt(c.words[0].span, j.untrusted(c)) })
		case c.role == runs && !j.allows(c):
			if j.missed = append(roomy(j.missed), c); j.first == nil {
				j.first = j.explain(c)
			}
		}
	}
	if j.grounds == "" && j.first == nil {
		j.refuse(func() *miss { return &miss{why: "the command starts nothing that policy can name"} })
	}
}

// strict reports whether a call has inline code that must ask.
func (j *judgement) strict(c *call) bool {
	if c.code.inline() {
		return j.rules.strictRuntimes
	}
	return c.code.inTool && (j.rules.strictTools || j.rules.strictRuntimes && isAwk(c.program.name)) && !j.presetAllows(c)
}

// checkRawShell treats any shell syntax as a miss, unless the shell that reads it is allowlisted.
func (j *judgement) checkRawShell() {
	check := func(src *source, shell *call) {
		i := strings.IndexAny(src.text, "&|;`$<>()\n")
		if i < 0 || j.listed(shell) {
			return
		}
		j.refuse(func() *miss {
			return &miss{
				why:  "the text has shell syntax, and " + shell.program.name + " itself is not on the allowlist (tools.exec.rawShell)",
				span: src.locate(approval.Span{Start: i, End: i + 1}),
			}
		})
	}
	if len(j.cmd.Argv) == 0 {
		check(j.top, j.implicitShell())
	}
	for _, c := range j.calls {
		if c.wrapped != nil {
			check(c.wrapped, c)
		}
	}
}

// implicitShell is the call that reads a command given as text.
func (p *plan) implicitShell() *call {
	return &call{
		words:   []word{{text: "bash"}, {text: "-c"}, {text: p.cmd.Text}},
		at:      place{dirs: []dir{p.start}},
		program: p.find(lookup{"bash", p.machine.Path, p.start.real}),
	}
}

// refuseRedirect says what is wrong with a redirection, in words that follow it, or returns "".
func (j *judgement) refuseRedirect(c *call, r redirect) string {
	exec := &j.rules.exec
	target, known := pathOf(r.target)
	if (exec.Preset == PresetCoding || len(exec.WritableDirs) > 0) && (r.flow == toStream || r.flow == toFile && known && target == "/dev/null") {
		return ""
	}
	if r.flow != toFile || len(exec.WritableDirs) == 0 {
		return " is not allowed without asking"
	}
	if !known || c.at.lost {
		return " writes to a file that is only known once the shell gets there"
	}
	for _, d := range c.at.dirs {
		file, info := j.resolve(d.real, target)
		if info.Kind == pathname.Special || !slices.ContainsFunc(exec.WritableDirs, func(dir string) bool {
			dir = anchor(dir, j.machine.Home, j.projectRoot())
			return pathname.Within(file, dir) && !sensitive(file[len(dir):])
		}) {
			return " writes outside tools.exec.writableDirs"
		}
	}
	return ""
}

// sensitive reports whether a path holds credentials or is inside a repository's own folder.
func sensitive(file string) bool {
	return preset.Credential(file) || strings.Contains("/"+strings.ToLower(file)+"/", "/.git/")
}

// oddVariable returns the first variable set for a call that is not known to be harmless.
func (j *judgement) oddVariable(c *call) *assignment {
	for i, a := range c.env {
		fromRequest := a.span == nil
		if !named(j.rules.exec.HarmlessEnv, a.name) && (!fromRequest || !named(displayEnv, a.name)) {
			return &c.env[i]
		}
	}
	return nil
}

// allows reports whether some rule or grant covers a call.
func (j *judgement) allows(c *call) bool {
	if c.grantName() == "" {
		return false
	}
	if j.oddVariable(c) != nil {
		return j.granted(approval.Exact, c)
	}
	if f := j.rules.filters[c.program.name]; f != nil && j.rules.trusts(c.program, j.machine.Home) {
		if _, why := f.refuse(c.args()); why == "" {
			return j.passed("tools.exec.safeBins")
		}
	}
	if *j.modes.AutoAllowSkills && c.program.onPath && slices.Contains(j.rules.skillBins, c.program.name) {
		return j.passed("tools.exec.autoAllowSkills")
	}
	if !c.leavesFiles && j.presetAllows(c) {
		return j.passed("tools.exec.preset")
	}
	return j.listed(c) || j.granted(approval.Program, c) || j.granted(approval.Prefix, c) || j.granted(approval.Exact, c)
}

func (j *judgement) search(c *call) search {
	return search{agent: j.rules.agent, asker: &j.asker, at: c.at, trusted: j.rules.trusts(c.program, j.machine.Home)}
}

// listed reports whether an allowlist entry, in the config or the store, covers a call.
func (j *judgement) listed(c *call) bool {
	if j.rules.allowlist.pattern(j.search(c), c, j.machine.Home) != nil {
		return j.passed("tools.exec.allowlist")
	}
	return j.asker.Grants != nil && j.use(j.asker.Grants.pattern(j.search(c), c, j.machine.Home))
}

func (j *judgement) granted(scope approval.Scope, c *call) bool {
	return j.asker.Grants != nil && j.use(j.asker.Grants.remembered(j.search(c), scope, c))
}

func (j *judgement) use(g *grant) bool {
	if g == nil {
		return false
	}
	if !slices.Contains(j.used, g.ID) {
		j.used = append(j.used, g.ID)
	}
	return j.passed("a stored grant")
}

// unbound refuses to have a person approve, for the bot to launch, code that could change before it runs.
func (j *judgement) unbound(always bool) *miss {
	if j.cmd.Launcher == ByAgent || j.rules.exec.UnboundRuntime == UnboundAsk {
		return nil
	}
	asked := j.missed
	if always {
		asked = j.calls
	}
	for _, c := range asked {
		if c.code.loose != "" && !c.guessed && (c.code.form != inArgs || !j.strict(c)) {
			return c.missAt(c.span, c.code.loose+", so an approval could not be tied to the code that runs; "+
				`run one script file, allowlist the program, or set tools.exec.unboundRuntime to "ask"`)
		}
	}
	return nil
}
