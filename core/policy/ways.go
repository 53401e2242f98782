package policy

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/policy/advice"
	"approvalbot/core/policy/effect"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/programs"
	"approvalbot/core/policy/shell"
)

// uncoveredRisk returns the first thing at stake that no rule or grant has accepted, or nil. It adds the
// calls that a grant could still cover to the missed ones.
func (j *judgement) uncoveredRisk() (first *advice.Objection) {
	for _, risk := range j.Risks() {
		if j.accepts(risk) {
			continue
		}
		if first == nil {
			first = advice.Against(risk.Call, risk.Span, risk.Says()+"; this asks whatever the agent's mode")
		}
		j.unstorable = j.unstorable || risk.Call.Guessed || risk.Redirect != nil || len(j.missed) > advice.MaxStored
		if !j.unstorable && !slices.Contains(j.missed, risk.Call) {
			j.missed = append(j.missed, risk.Call)
		}
	}
	return first
}

// accepts reports whether a rule or grant was made with a risk in mind. One for all of git says nothing about
// a push, nor one for cat about a key. So it must name arguments, unless the risk is all that the program is for.
func (j *judgement) accepts(risk effect.Risk) bool {
	c := risk.Call
	switch {
	case c.Guessed:
		return false
	case risk.Redirect != nil:
		return risk.Kind == programs.System && j.refuseRedirect(c, *risk.Redirect) == ""
	case c.GrantName() == "":
		return false
	case j.granted(approval.Exact, c):
		return true
	case j.oddVariable(c) != nil:
		return false
	case !risk.OfProgram:
		return j.listed(c, withArguments)
	case programs.HasSubcommands(c.Program.Name):
		return j.listed(c, withArguments) || j.granted(approval.Prefix, c)
	}
	return j.listed(c, anyEntry) || j.granted(approval.Prefix, c) || j.granted(approval.Program, c)
}

// isRisky reports whether a call puts anything at stake, in a way of asking that looks for that.
func (j *judgement) isRisky(c *shell.Call) bool {
	return j.query.follows() && slices.ContainsFunc(j.Risks(), func(risk effect.Risk) bool { return risk.Call == c })
}

// follows reports whether the query comes from a hook that follows its agent.
func (q *Query) follows() bool { return q.Way == exchange.Follow || q.Way == exchange.Dialog }

// confined decides a command inside the sandbox, where the kernel guards the bot's files and the user's.
// What must leave is asked about when it does, and not here as well.
func (j *judgement) confined(doubt *advice.Objection) exchange.Verdict {
	why := cmp.Or(j.query.needsPerson(true), doubt)
	if why == nil && len(j.rules.denylist)+len(j.rules.team) > 0 {
		why = j.Unchecked()
	}
	var stakes []string
	if loss := j.Unsaved(); loss != nil {
		stakes = []string{loss.Says()}
		why = cmp.Or(why, advice.Against(loss.Call, loss.Span, stakes[0]).Plainly("No checkpoint holds it"))
	}
	if why == nil && j.modes.Ask == exchange.AskAlways {
		why = askAlways()
	}
	switch {
	case why == nil:
		return exchange.Verdict{Outcome: exchange.Allow, Reason: "it runs inside the sandbox"}
	case j.modes.Ask == exchange.AskOff:
		return nobodyAsked(why)
	}
	v := objecting(exchange.Ask, why)
	v.Stakes, v.Irreversible = stakes, stakes != nil
	return v
}

// leaves reports whether a call is part of something that will be judged again, when it asks to leave the sandbox.
func (j *judgement) leaves(c *shell.Call) bool {
	if j.leaving == nil {
		return false
	}
	outermost := c.Outermost()
	return j.leaving[outermost.Span] && outermost.Source == j.Source
}

// findLeaving notes what will ask to leave, and returns the parts that the hook has to send to bot run.
func (j *judgement) findLeaving() []approval.Span {
	spans := j.Leaving()
	j.leaving = map[approval.Span]bool{}
	for _, span := range spans {
		j.leaving[span] = true
	}
	for _, c := range j.Calls {
		if c.Parent == nil && j.AsksToLeave(c) {
			j.leaving[c.Span] = true
		}
	}
	return spans
}

// staying is the command's text with the parts that leave the sandbox blanked out.
func (j *judgement) staying() string {
	if len(j.leaving) == 0 {
		return j.Source.Text
	}
	text := []byte(j.Source.Text)
	for span := range j.leaving {
		copy(text[span.Start:], bytes.Repeat([]byte(" "), span.End-span.Start))
	}
	return string(text)
}

// decideConnection decides a connection from the sandbox to a host that its config does not list.
func (r *Rules) decideConnection(q Query, project lookup.Project, team teamTerms) exchange.Verdict {
	address := strings.ToLower(q.Call.Address)
	if address == "" {
		return exchange.Verdict{Reason: "a connection needs an address, as host:port"}
	}
	shown := advice.Show(address)
	v := exchange.Verdict{Outcome: exchange.Ask, Reason: shown + " is not in sandbox.allowHosts", Why: "The sandbox may reach only hosts that a person allows"}
	v.Stakes = []string{"Lets the sandbox send to and fetch from " + advice.Brief(address)}
	if why := q.needsPerson(false); why != nil {
		v.Reason, v.Why = why.Reason, why.Reason
		return v
	}
	if team.binding() {
		return v
	}
	grant := approval.Grant{Scope: approval.Host, Pattern: address, Dir: project.Name, Summary: advice.Brief(address)}
	if found := r.toolGrant(q.Asker, grant, project.Top); found != nil {
		return byGrant(found)
	}
	v.Offers = []approval.Offer{{Scope: approval.Host, Summary: shown + " in this project", Grants: []approval.Grant{grant}}}
	return v
}

// underTeamRule is the way in which a call is judged once a team rule says who must allow it.
// Neither the agent's own rules nor the sandbox can then stand in for those people.
func underTeamRule(way exchange.Way) exchange.Way {
	switch way {
	case exchange.Follow:
		return exchange.Dialog
	case exchange.Inside:
		return exchange.Strict
	}
	return way
}
