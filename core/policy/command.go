package policy

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/policy/advice"
	"approvalbot/core/policy/effect"
	"approvalbot/core/policy/programs"
	"approvalbot/core/policy/shell"
)

// judgement is one command being held against one agent's rules.
type judgement struct {
	*effect.Command
	rules *Rules
	query Query
	modes Modes

	// first is the first objection; the allowlist is satisfied if there is none.
	first *advice.Objection
	// missed are the calls that no rule or grant covers.
	missed []*shell.Call
	// unstorable means that no grant could make the command pass.
	unstorable bool
	used       []approval.GrantID
	// grounds are the kinds of rule that let calls pass.
	grounds []string
}

func (r *Rules) judgeCommand(q Query) Verdict {
	cmd := *q.Command
	if q.Direct {
		// Nobody launches it from this text, so a byte that no shell could be given is dropped, as bash drops it.
		cmd.Text = strings.ToValidUTF8(strings.ReplaceAll(cmd.Text, "\x00", ""), "?")
	}
	if err := cmd.Validate(); err != nil {
		return Verdict{Reason: err.Error(), Unreadable: err}
	}
	e := effect.OfCommand(cmd, q.Facts)
	if e.Gap(shell.TooDeep) != nil {
		return Verdict{Reason: ErrTooDeep.Error(), Unreadable: ErrTooDeep}
	}
	j := judgement{Command: e, rules: r, query: q, modes: r.modes(q)}
	project := cmp.Or(q.Project, e.Project())
	team := r.teamTerms(teamSubject{
		kind: approval.Exec, projects: append(e.Folders(), project), home: e.Files.Machine.Home, matches: j.matches,
	})
	var v Verdict
	if q.Direct {
		v = j.direct(team)
	} else {
		v = j.underTeam(team)
	}
	if v.Outcome != Deny && !q.Direct {
		v.Binding = &Binding{Command: e.Command, Pins: e.Pins}
	}
	return q.finish(v, project, team)
}

// matches reports whether a team rule's expression fits the command or any program that it may start.
func (j *judgement) matches(re *regexp.Regexp) bool {
	return re.MatchString(j.Source.Text) || slices.ContainsFunc(j.Calls, func(c *shell.Call) bool { return callMatches(re, c) })
}

// direct keeps only what no person can overrule, and says how the request may be answered.
func (j *judgement) direct(team teamTerms) Verdict {
	doubt, sure := j.rules.denied(j.Command)
	if sure {
		return Verdict{Reason: doubt.Reason}
	}
	v := Verdict{Outcome: Ask, Always: !team.binding() && j.modes.Ask != AskAlways}
	if fallsOpen(j.modes) && !team.binding() && doubt == nil && j.Protected(j.rules.protected) == nil {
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
	again.query.Grants, again.unstorable = nil, true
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

func (j *judgement) decide() Verdict {
	if j.modes.Security == SecurityDeny {
		return Verdict{Reason: "security is deny, so no command runs (tools.exec.security)"}
	}
	doubt, sure := j.rules.denied(j.Command)
	if sure {
		return objecting(Deny, doubt)
	}
	needsPerson := cmp.Or(j.query.needsPerson(true), j.Protected(j.rules.protected), doubt)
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
		return Verdict{Reason: why.Reason + "; nobody is asked, because tools.exec.ask is off", Span: why.Span}
	case why == nil && always:
		why = &advice.Objection{Reason: "every command asks, because tools.exec.ask is always"}
	case why == nil && full:
		return Verdict{Outcome: Allow, Reason: "security is full (tools.exec.security)"}
	case why == nil:
		return Verdict{Outcome: Allow, Reason: "allowed by " + strings.Join(j.grounds, " and "), Grants: j.used}
	}
	if refusal := j.unbound(always); refusal != nil {
		return objecting(Deny, refusal)
	}
	v := objecting(Ask, why)
	v.Grants, v.Warnings = j.used, advice.Warnings(j.Plan)
	if needsPerson != nil {
		return v
	}
	if fallback := j.modes.AskFallback; fallback == SecurityFull || fallback == SecurityAllowlist && j.first == nil {
		v.Fallback = Allow
	}
	if !always && !j.unstorable {
		v.Offers, v.Suggested = advice.Missed{
			Calls: j.missed, Start: j.Start.Real, Project: j.Project(),
			OnlyExact: func(c *shell.Call) bool { return j.oddVariable(c) != nil },
			Default:   j.rules.exec.AllowAlwaysScope, Lifetime: j.rules.exec.OfferGrant,
		}.Offers()
	}
	return v
}

// unbound refuses to have a person approve, for the bot to launch, code that could change before it runs.
func (j *judgement) unbound(always bool) *advice.Objection {
	if j.Plan.Command.Launcher == ByAgent || j.rules.exec.UnboundRuntime == UnboundAsk {
		return nil
	}
	asked := j.missed
	if always {
		asked = j.Calls
	}
	for _, c := range asked {
		if c.Code.Loose != "" && !c.Guessed && (c.Code.Form != programs.InArgs || !j.inlineAsks(c)) {
			return advice.Against(c, c.Span, c.Code.Loose+", so an approval could not be tied to the code that runs; "+
				`run one script file, allowlist the program, or set tools.exec.unboundRuntime to "ask"`)
		}
	}
	return nil
}
