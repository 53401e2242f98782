package policy

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"approvalbot/core/approval"
	"approvalbot/core/policy/advice"
	"approvalbot/core/policy/effect"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/programs"
	"approvalbot/core/policy/setting"
	"approvalbot/core/policy/shell"
)

// judgement is one command being held against one agent's rules.
type judgement struct {
	*effect.Command
	rules *Rules
	query Query
	modes exchange.Modes
	// widened is the plan that the denylist and team rules look at.
	widened func() *shell.Plan

	// first is the first objection; the allowlist is satisfied if there is none.
	first *advice.Objection
	// missed are the calls that no rule or grant covers.
	missed []*shell.Call
	// unstorable means that no grant could make the command pass.
	unstorable bool
	used       []approval.GrantID
	// grounds are the kinds of rule that let calls pass.
	grounds []string
	// leaving has the simple commands that will ask to leave the sandbox. It is nil outside one.
	leaving map[approval.Span]bool
}

func (r *Rules) judgeCommand(q Query) exchange.Verdict {
	cmd := *q.Command
	if q.Direct {
		// Nobody launches it from this text, so a byte that no shell could be given is dropped, as bash drops it.
		cmd.Text = strings.ToValidUTF8(strings.ReplaceAll(cmd.Text, "\x00", ""), "?")
	}
	if err := cmd.Validate(); err != nil {
		return exchange.Verdict{Reason: err.Error(), Unreadable: err}
	}
	e := effect.OfCommand(cmd, lookup.New(q.Facts))
	if e.Gap(shell.TooDeep) != nil {
		return exchange.Verdict{Reason: exchange.ErrTooDeep.Error(), Unreadable: exchange.ErrTooDeep}
	}
	j := judgement{Command: e, rules: r, query: q, modes: r.modes(q), widened: sync.OnceValue(e.Widened)}
	var leaves []approval.Span
	if q.Way == exchange.Inside {
		leaves = j.findLeaving()
	}
	project := cmp.Or(q.Project, e.Project.Name)
	team := r.teamTerms(teamSubject{
		kind: approval.Exec, project: project, places: sync.OnceValue(e.Places), home: e.Files.Machine.Home, matches: j.matches,
	})
	var v exchange.Verdict
	if q.Direct {
		v = j.direct(team)
	} else {
		v = j.underTeam(team)
	}
	if v.Outcome != exchange.Deny && !q.Direct {
		v.Binding, v.Leaves = &exchange.Binding{Command: e.Command, Pins: e.Pins}, leaves
	}
	return q.finish(v, project, team)
}

// matches reports whether a team rule's expression fits the command or any program that it may start.
func (j *judgement) matches(re *regexp.Regexp) bool {
	plan := j.widened()
	return re.MatchString(j.staying()) || overflows(plan) || slices.ContainsFunc(plan.Calls, func(c *shell.Call) bool { return !j.leaves(c) && callMatches(re, c) })
}

// direct keeps only what no person can overrule, and says how the request may be answered.
func (j *judgement) direct(team teamTerms) exchange.Verdict {
	doubt, sure := j.denied()
	if sure {
		return exchange.Verdict{Reason: doubt.Reason}
	}
	v := exchange.Verdict{Outcome: exchange.Ask, Always: !team.binding() && j.modes.Ask != exchange.AskAlways}
	if fallsOpen(j.modes) && !team.binding() && doubt == nil && j.Protected(j.rules.protected) == nil {
		v.Fallback = exchange.Allow
	}
	return v
}

// underTeam decides, and again by the config alone if a team rule says who must allow the command.
func (j *judgement) underTeam(team teamTerms) exchange.Verdict {
	again := *j
	v := j.decide()
	if v.Outcome == exchange.Deny || !team.binding() {
		return v
	}
	was := v.Outcome
	again.query.Grants, again.unstorable, again.query.Way = nil, true, underTeamRule(j.query.Way)
	if team.byCommand {
		again.modes.Ask = exchange.AskAlways
	}
	v = again.decide()
	v.Fallback = exchange.Deny
	if v.Outcome == exchange.Ask && (team.byCommand || was == exchange.Allow) {
		v.Reason, v.Why = team.reason(), team.reason()
	}
	return v
}

func (j *judgement) decide() exchange.Verdict {
	if j.modes.Security == exchange.SecurityDeny {
		return exchange.Verdict{Reason: "security is deny, so no command runs (tools.exec.security)"}
	}
	doubt, sure := j.denied()
	if sure {
		return objecting(exchange.Deny, doubt)
	}
	if j.query.Way == exchange.Inside {
		return j.confined(doubt)
	}
	full, always := j.modes.Security == exchange.SecurityFull && j.query.Way != exchange.Leave, j.modes.Ask == exchange.AskAlways
	if !full || always {
		j.checkAll()
	}
	miss := j.first
	if full {
		miss = nil
	}
	if j.query.Way == exchange.Follow {
		// What policy does not allow is the agent's to decide, so only what is risky needs a grant.
		miss, j.missed, j.unstorable = nil, nil, false
	}
	if j.query.follows() {
		risk := j.uncoveredRisk()
		miss, j.first = cmp.Or(risk, miss), cmp.Or(j.first, risk)
	}
	// This comes last, since it also reports any fact that the checks above found missing.
	needsPerson := cmp.Or(j.query.needsPerson(true), j.Protected(j.rules.protected), doubt)
	switch why := cmp.Or(needsPerson, miss); {
	case why != nil && j.modes.Ask == exchange.AskOff:
		return nobodyAsked(why)
	case why != nil:
		return j.ask(why, needsPerson != nil)
	case always:
		return j.ask(askAlways(), false)
	case full:
		return exchange.Verdict{Outcome: exchange.Allow, Reason: "security is full (tools.exec.security)", Grants: j.used}
	case j.first != nil:
		v := noObjection(j.first.Reason)
		v.Grants = j.used
		return v
	}
	return exchange.Verdict{Outcome: exchange.Allow, Reason: "allowed by " + strings.Join(j.grounds, " and "), Grants: j.used}
}

func askAlways() *advice.Objection {
	return &advice.Objection{Reason: "every command asks, because tools.exec.ask is always", Plain: "Every command of this agent is asked about"}
}

func nobodyAsked(why *advice.Objection) exchange.Verdict {
	return exchange.Verdict{Reason: why.Reason + "; nobody is asked, because tools.exec.ask is off", Span: why.Span}
}

// ask puts the command to a person, with what is at stake and with what their answer may store.
func (j *judgement) ask(why *advice.Objection, onlyPerson bool) exchange.Verdict {
	always := j.modes.Ask == exchange.AskAlways
	if refusal := j.unbound(always); refusal != nil {
		return objecting(exchange.Deny, refusal)
	}
	v := objecting(exchange.Ask, why)
	v.Grants, v.Warnings, v.Stakes = j.used, advice.Warnings(j.Plan), effect.Stakes(j.Risks())
	v.Irreversible = slices.ContainsFunc(j.Risks(), func(risk effect.Risk) bool { return risk.Irreversible })
	leaves := j.query.Way == exchange.Leave
	if !onlyPerson && (leaves || len(v.Stakes) > 0) {
		v.Why = "" // that no rule allows it adds nothing to what is at stake
	}
	if leaves {
		v.Why = strings.TrimSuffix("It runs outside the sandbox, with your credentials. "+v.Why, ". ")
	}
	if onlyPerson {
		return v
	}
	fallback := j.modes.AskFallback
	if !leaves && (fallback == exchange.SecurityFull || fallback == exchange.SecurityAllowlist && j.first == nil) {
		v.Fallback = exchange.Allow
	}
	if !always && !j.unstorable && !v.Irreversible {
		v.Offers, v.Suggested = j.offers()
	}
	return v
}

func (j *judgement) offers() ([]approval.Offer, *approval.GrantTerms) {
	missed := advice.Missed{
		Start: j.Files.Canonical(j.Start.Real), Project: j.Project.Name, Leave: j.query.Way == exchange.Leave,
		OnlyExact: map[*shell.Call]bool{}, Default: j.rules.exec.AllowAlwaysScope, Lifetime: j.rules.exec.OfferGrant,
	}
	for _, c := range j.missed[:min(len(j.missed), advice.MaxStored+1)] {
		canonical := j.Canonical(c)
		missed.Calls = append(missed.Calls, canonical)
		missed.OnlyExact[canonical] = missed.Leave || j.oddVariable(c) != nil || j.isRisky(c)
	}
	return missed.Offers()
}

// unbound refuses to have a person approve, for the bot to launch, code that could change before it runs.
func (j *judgement) unbound(always bool) *advice.Objection {
	if j.Plan.Command.Launcher == exchange.ByAgent || j.leaving != nil || j.query.Way == exchange.Leave || j.rules.exec.UnboundRuntime == setting.UnboundAsk {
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
