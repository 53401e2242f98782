// Package policy decides whether a command or an agent's tool call may run, must ask, or is refused.
//
// Rules.Judge gives the whole verdict: a freeze, the denylist, what always needs a person, team rules,
// and then what the query's way of asking allows. It runs nothing and learns of the requester's machine
// only through a Host, so the same query under the same rules always gets the same verdict. What a Host
// cannot answer never lets a call pass.
package policy

import (
	"cmp"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/policy/advice"
	"approvalbot/core/policy/exchange"
)

// Asker is who is asking and what the store holds for them. The agent is the one that the Rules were compiled for.
type Asker struct {
	Owner   approval.Person
	Session approval.SessionKey
	// Now decides which grants have expired. With the zero time, every timed grant has.
	Now time.Time
	// Grants are the stored grants; nil means none.
	Grants *Grants
}

// Query is a command or a tool call to judge. Exactly one of the two is set.
type Query struct {
	Command *exchange.Command
	Call    *exchange.ToolCall
	// Title is the headline of a tool call, which team rules match as well as its name.
	Title string
	// Facts describe the requester's machine. Nil means that it sent none.
	Facts exchange.Host
	exchange.Asking
	Asker

	// Direct marks a request that is meant for a person whatever the rules would allow. It has no facts.
	Direct bool
	// Project is where a direct request says that it works.
	Project string
	// Digest covers all that a direct tool call says. With one, allow-always can remember that very call.
	Digest string

	// Stored are the modes that the approvals document sets for this agent.
	Stored exchange.Modes
	// Freeze is why nothing may run, while a freeze is in force.
	Freeze string
}

// Judge gives the verdict on a query.
func (r *Rules) Judge(q Query) exchange.Verdict {
	switch {
	case q.Freeze != "":
		return exchange.Verdict{Reason: q.Freeze}
	case q.Command != nil:
		return r.judgeCommand(q)
	case q.Call != nil:
		return r.judgeTool(q)
	}
	return exchange.Verdict{Reason: "there is neither a command nor a tool call to judge"}
}

func (r *Rules) modes(q Query) exchange.Modes { return r.exec.Modes().Stricter(q.Stored).Effective() }

// fallsOpen reports whether askFallback allows whatever nobody can be asked about.
func fallsOpen(m exchange.Modes) bool {
	return m.AskFallback == exchange.SecurityFull && m.Security != exchange.SecurityDeny
}

// needsPerson says why nothing may allow the query, whatever it is about, or returns nil.
func (q *Query) needsPerson(restsOnFacts bool) *advice.Objection {
	switch {
	case q.NeedsPerson != "":
		return &advice.Objection{Reason: q.NeedsPerson}
	case !restsOnFacts:
		return nil
	case q.Facts == nil:
		return &advice.Objection{Reason: "the request has no facts about the requester's machine"}
	case q.Facts.Describe().FactsVersion != exchange.FactsVersion:
		return &advice.Objection{Reason: "the requester's `bot` gathers facts differently from this gateway, " +
			"so every call needs a person; upgrade it to the gateway's version"}
	}
	return nil
}

func objecting(outcome exchange.Outcome, why *advice.Objection) exchange.Verdict {
	return exchange.Verdict{Outcome: outcome, Reason: why.Reason, Why: cmp.Or(why.Plain, why.Reason), Span: why.Span}
}

func byGrant(g *grant) exchange.Verdict {
	return exchange.Verdict{Outcome: exchange.Allow, Reason: "allowed by a stored grant", Grants: []approval.GrantID{g.ID}}
}

// noObjection leaves a call that no rule allows to the rules of the agent that is being followed.
func noObjection(missed string) exchange.Verdict {
	return exchange.Verdict{Outcome: exchange.Allow, NoObjection: true, Reason: "nothing in it is risky, so the agent's own rules decide; if they ask: " + missed}
}

// finish adds to a verdict what every kind of query has.
func (q *Query) finish(v exchange.Verdict, project string, team teamTerms) exchange.Verdict {
	if v.Outcome != exchange.Ask {
		v.Why = ""
	}
	v.Always = v.Always || len(v.Offers) > 0
	v.Project, v.Rules, v.Elsewhere, v.TeamRule = project, team.names, team.elsewhere, team.binding()
	return v
}
