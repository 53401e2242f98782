package policy

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/policy/advice"
	"approvalbot/core/policy/arguments"
	"approvalbot/core/policy/effect"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/setting"
	"approvalbot/core/policy/shell"
)

// judgeTool decides a tool call. Nothing settles one that asks but a person, so its Fallback is Deny.
func (r *Rules) judgeTool(q Query) exchange.Verdict {
	call := *q.Call
	if q.Direct || call.Cwd == "" && len(call.Paths) == 0 && !call.Class.Reads() {
		call.Cwd = path.Join("/", call.Cwd)
	}
	if call.Name == "" || !path.IsAbs(call.Cwd) {
		return exchange.Verdict{Reason: "a tool call needs the tool's name and an absolute working folder"}
	}
	t := effect.OfTool(call, lookup.New(q.Facts))
	project := cmp.Or(q.Project, t.Project.Name)
	named := func(re *regexp.Regexp) bool { return re.MatchString(call.Name) || re.MatchString(q.Title) }
	team := r.teamTerms(teamSubject{kind: approval.Plugin, project: project, places: t.Places, home: t.Files.Machine.Home, matches: named})
	if team.binding() {
		q.Way = underTeamRule(q.Way)
	}
	var v exchange.Verdict
	if q.Direct {
		v = r.directTool(q, project, team)
	} else {
		v = r.decideTool(q, t, team)
	}
	if team.byCommand && v.Outcome != exchange.Deny {
		v = exchange.Verdict{Outcome: exchange.Ask, Reason: team.reason(), Why: team.reason(), Stakes: v.Stakes}
	}
	return q.finish(v, project, team)
}

// directTool asks, unless allow-always has remembered this very request.
func (r *Rules) directTool(q Query, project string, team teamTerms) exchange.Verdict {
	v := exchange.Verdict{Outcome: exchange.Ask, Always: !team.binding()}
	if team.binding() {
		return v
	}
	if fallsOpen(r.modes(q)) {
		v.Fallback = exchange.Allow
	}
	if q.Digest == "" {
		return v
	}
	name := advice.Brief(q.Call.Name)
	grant := approval.Grant{Scope: approval.Tool, Pattern: name, Digest: q.Digest, Dir: project, Summary: advice.Brief(cmp.Or(q.Title, name))}
	if found := r.toolGrant(q.Asker, grant, project); found != nil {
		return byGrant(found)
	}
	v.Offers = []approval.Offer{{Scope: approval.Tool, Summary: "exactly this request", Grants: []approval.Grant{grant}}}
	return v
}

// toolGrant returns a stored grant that covers what the wanted one would, or one that was made for this checkout alone.
func (r *Rules) toolGrant(asker Asker, wanted approval.Grant, checkout string) *grant {
	for _, dir := range []string{wanted.Dir, checkout} {
		s := search{agent: r.agent, asker: &asker, at: shell.Place{Dirs: []shell.Dir{{Real: path.Join("/", dir)}}}}
		found := asker.Grants.find(s, wanted.Scope, wanted.Pattern, nil, func(g *grant) bool {
			return g.Pattern == wanted.Pattern && g.Digest == wanted.Digest && (g.Dir == "" || g.Dir == dir)
		})
		if found != nil {
			return found
		}
	}
	return nil
}

func (r *Rules) decideTool(q Query, t *effect.Tool, team teamTerms) exchange.Verdict {
	call := *q.Call
	values, err := arguments.Parse(call.Arguments)
	if err != nil {
		return exchange.Verdict{Reason: err.Error()}
	}
	rules, doubt := r.toolRules(call.Name, values)
	ruled, matched := ruling(rules, t, call)
	needsPerson := q.needsPerson(len(t.Targets) > 0)
	switch {
	case matched && ruled == exchange.Deny:
		return exchange.Verdict{Reason: advice.Show(call.Name) + " is denied by tools.plugin.rules"}
	case call.Class == exchange.ToolConnect:
		return r.decideConnection(q, t.Project, team)
	case q.Way == exchange.Leave:
		return exchange.Verdict{Reason: "only a command can leave the sandbox"}
	case q.Way == exchange.Inside && needsPerson == nil && doubt == "":
		return exchange.Verdict{Outcome: exchange.Allow, Reason: "it runs inside the sandbox"}
	}
	risk := t.Risk()
	var v exchange.Verdict
	switch why := cmp.Or(needsPerson, t.Protected(r.protected)); {
	case why != nil:
		v = objecting(exchange.Ask, why)
	case matched && ruled == exchange.Ask && doubt != "":
		v = exchange.Verdict{Outcome: exchange.Ask, Reason: "a rule in tools.plugin.rules cannot be evaluated: " + doubt, Why: "A rule cannot be checked: " + doubt}
	case matched && ruled == exchange.Ask:
		v = exchange.Verdict{Outcome: exchange.Ask, Reason: "tools.plugin.rules says to ask about " + advice.Show(call.Name), Why: "A rule says to ask about it"}
	case matched:
		return exchange.Verdict{Outcome: exchange.Allow, Reason: "allowed by tools.plugin.rules"}
	default:
		v = r.unruledTool(q, t, team, values.Digest())
		if v.Outcome == exchange.Ask && q.Way == exchange.Follow && risk == nil {
			return noObjection(v.Reason)
		}
		if risk != nil {
			v.Why = "" // that no rule allows it adds nothing to what is at stake
		}
	}
	if v.Outcome == exchange.Ask && risk != nil {
		v.Stakes = []string{risk.Says()}
	}
	return v
}

// unruledTool decides a call that no rule is about. digest is that of its arguments, if it has any.
func (r *Rules) unruledTool(q Query, t *effect.Tool, team teamTerms, digest string) exchange.Verdict {
	call, tool := *q.Call, advice.Show(q.Call.Name)
	switch outside := t.Outside(); {
	case outside != nil:
		return objecting(exchange.Ask, &advice.Objection{Reason: advice.Show(outside.Given) + " is outside the project"})
	case call.Class == exchange.ToolBookkeeping:
		return exchange.Verdict{Outcome: exchange.Allow, Reason: tool + " is the agent's own bookkeeping"}
	case (call.Class == exchange.ToolRead || call.Class == exchange.ToolWrite) && t.OnlyAgentFiles():
		return exchange.Verdict{Outcome: exchange.Allow, Reason: tool + " touches only the agent's own working files"}
	case call.Class == exchange.ToolRead:
		return exchange.Verdict{Outcome: exchange.Allow, Reason: tool + " only reads inside the project"}
	}
	v := exchange.Verdict{Outcome: exchange.Ask, Reason: "no rule in tools.plugin.rules allows " + tool, Why: "Nothing has allowed " + tool + " in this project yet"}
	if team.binding() {
		return v
	}
	grant := approval.Grant{Scope: approval.Tool, Pattern: call.Name, Dir: t.Project.Name, Summary: advice.Brief(call.Name)}
	exact := grant
	exact.Digest, exact.Summary = digest, advice.Brief(cmp.Or(q.Title, call.Name))
	if found := cmp.Or(r.toolGrant(q.Asker, grant, t.Project.Top), r.toolGrant(q.Asker, exact, t.Project.Top)); found != nil {
		return byGrant(found)
	}
	offer := approval.Offer{Scope: approval.Tool, Summary: tool + " in this project"}
	if call.Cwd == "" {
		v.Why, offer.Summary = "Nothing has allowed this use of "+tool+" yet", tool+" with any arguments"
	}
	// Nothing is known of what an in-house agent's tool does, so a plain Always remembers no more than was seen.
	// Where a rule tests the arguments, allowing the whole tool would lift its limit.
	limited := slices.ContainsFunc(r.tools, func(rule setting.ToolRule) bool { return len(rule.Arguments) > 0 && namesTool(rule, call.Name) })
	if digest != "" && (limited || q.Facts == nil || q.Facts.Describe().FactsVersion == 0) {
		v.Offers = []approval.Offer{{Scope: approval.Exact, Summary: tool + " with exactly these arguments", Grants: []approval.Grant{exact}}}
	}
	if limited {
		return v
	}
	// Permission to edit files lasts only for the session that asked.
	if call.Class == exchange.ToolWrite && q.Session != "" {
		offer.Session, grant.Session = true, q.Session
		v.Suggested = &approval.GrantTerms{Scope: approval.Tool, Session: true}
	}
	offer.Grants = []approval.Grant{grant}
	v.Offers = append(v.Offers, offer)
	return v
}

func namesTool(rule setting.ToolRule, name string) bool {
	return rule.Tool == "" || rule.Tool == "*" || rule.Tool.Match(name)
}

// toolRules returns the rules for a tool whose tests its arguments do not fail. One that cannot be evaluated
// is made to ask, and doubt says why.
func (r *Rules) toolRules(name string, values arguments.Values) (rules []setting.ToolRule, doubt string) {
	for _, rule := range r.tools {
		if !namesTool(rule, name) {
			continue
		}
		result, why := rule.Arguments.Check(values)
		if result == arguments.Unknown {
			rule.Action, doubt = exchange.Ask, why
		}
		if result != arguments.Fail {
			rules = append(rules, rule)
		}
	}
	return rules, doubt
}

// ruling returns the strictest action of the rules that match. To allow, they must cover every path.
func ruling(rules []setting.ToolRule, t *effect.Tool, call exchange.ToolCall) (action exchange.Outcome, matched bool) {
	action = exchange.Allow
	allowed := make([]bool, len(t.Targets))
	for _, rule := range rules {
		hit := rule.Path == ""
		pattern := setting.Glob(pathname.Anchor(string(rule.Path), pathname.Escape(t.Files.Machine.Home), pathname.Escape(t.Project.Top)))
		for i, target := range t.Targets {
			switch {
			case rule.Path == "":
			case rule.Action == exchange.Allow:
				allowed[i] = allowed[i] || call.Class != exchange.ToolExposing && (pattern.Match(target.Real) || pattern.Match(target.InProject))
			default:
				folded := setting.Glob(strings.ToLower(string(pattern)))
				hit = hit || slices.ContainsFunc([]string{target.Real, target.Written, target.InProject}, func(name string) bool {
					return folded.Match(strings.ToLower(name))
				})
			}
		}
		if hit {
			action, matched = min(action, rule.Action), true
		}
	}
	return action, matched || len(allowed) > 0 && !slices.Contains(allowed, false)
}
