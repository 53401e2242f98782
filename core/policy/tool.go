package policy

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/policy/advice"
	"approvalbot/core/policy/effect"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/shell"
)

// judgeTool decides a tool call. Nothing settles one that asks but a person, so its Fallback is Deny.
func (r *Rules) judgeTool(q Query) Verdict {
	call := *q.Call
	if q.Direct {
		call.Cwd = path.Join("/", call.Cwd)
	}
	if call.Name == "" || !path.IsAbs(call.Cwd) {
		return Verdict{Reason: "a tool call needs the tool's name and an absolute working folder"}
	}
	t := effect.OfTool(call, q.Facts)
	project := cmp.Or(q.Project, t.Project)
	named := func(re *regexp.Regexp) bool { return re.MatchString(call.Name) || re.MatchString(q.Title) }
	team := r.teamTerms(teamSubject{kind: approval.Plugin, projects: []string{project}, home: t.Files.Machine.Home, matches: named})
	var v Verdict
	if q.Direct {
		v = r.directTool(q, project, team)
	} else {
		v = r.decideTool(q, t, team)
	}
	if team.byCommand && v.Outcome != Deny {
		v = Verdict{Outcome: Ask, Reason: team.reason()}
	}
	return q.finish(v, project, team)
}

// directTool asks, unless allow-always has remembered this very request.
func (r *Rules) directTool(q Query, project string, team teamTerms) Verdict {
	v := Verdict{Outcome: Ask, Always: !team.binding()}
	if team.binding() {
		return v
	}
	if fallsOpen(r.modes(q)) {
		v.Fallback = Allow
	}
	if q.Digest == "" {
		return v
	}
	name := advice.Brief(q.Call.Name)
	grant := approval.Grant{Scope: approval.Tool, Pattern: name, Digest: q.Digest, Dir: project, Summary: advice.Brief(cmp.Or(q.Title, name))}
	if found := r.toolGrant(q.Asker, grant); found != nil {
		return Verdict{Outcome: Allow, Reason: "allowed by a stored grant", Grants: []approval.GrantID{found.ID}}
	}
	v.Offers = []approval.Offer{{Scope: approval.Tool, Summary: "exactly this request", Grants: []approval.Grant{grant}}}
	return v
}

// toolGrant returns a stored grant that covers what the wanted one would.
func (r *Rules) toolGrant(asker Asker, wanted approval.Grant) *grant {
	s := search{agent: r.agent, asker: &asker, at: shell.Place{Dirs: []shell.Dir{{Real: path.Join("/", wanted.Dir)}}}}
	return asker.Grants.find(s, wanted.Scope, wanted.Pattern, nil, func(g *grant) bool {
		return g.Pattern == wanted.Pattern && g.Digest == wanted.Digest && (g.Dir == "" || g.Dir == wanted.Dir)
	})
}

func (r *Rules) decideTool(q Query, t *effect.Tool, team teamTerms) Verdict {
	call := *q.Call
	tool := advice.Show(call.Name)
	ruled, matched := r.ruling(t, call)
	if matched && ruled == Deny {
		return Verdict{Reason: tool + " is denied by tools.plugin.rules"}
	}
	if why := cmp.Or(q.needsPerson(len(t.Targets) > 0), t.Protected(r.protected)); why != nil {
		return objecting(Ask, why)
	}
	switch outside := t.Outside(); {
	case matched && ruled == Ask:
		return Verdict{Outcome: Ask, Reason: "tools.plugin.rules says to ask about " + tool}
	case matched:
		return Verdict{Outcome: Allow, Reason: "allowed by tools.plugin.rules"}
	case outside != nil:
		return Verdict{Outcome: Ask, Reason: advice.Show(outside.Given) + " is outside the project"}
	case call.Class == ToolBookkeeping:
		return Verdict{Outcome: Allow, Reason: tool + " is the agent's own bookkeeping"}
	case call.Class == ToolRead:
		return Verdict{Outcome: Allow, Reason: tool + " only reads inside the project"}
	}
	v := Verdict{Outcome: Ask, Reason: "no rule in tools.plugin.rules allows " + tool}
	if team.binding() {
		return v
	}
	grant := approval.Grant{Scope: approval.Tool, Pattern: call.Name, Dir: t.Project, Summary: advice.Brief(call.Name)}
	if found := r.toolGrant(q.Asker, grant); found != nil {
		return Verdict{Outcome: Allow, Reason: "allowed by a stored grant", Grants: []approval.GrantID{found.ID}}
	}
	v.Offers = []approval.Offer{{Scope: approval.Tool, Summary: tool + " in this project", Grants: []approval.Grant{grant}}}
	return v
}

// ruling returns the strictest action of the rules that match. To allow, they must cover every path.
func (r *Rules) ruling(t *effect.Tool, call ToolCall) (action Outcome, matched bool) {
	action = Allow
	allowed := make([]bool, len(t.Targets))
	for _, rule := range r.tools {
		if rule.Tool != "" && rule.Tool != "*" && !rule.Tool.Match(call.Name) {
			continue
		}
		hit := rule.Path == ""
		pattern := Glob(pathname.Anchor(string(rule.Path), pathname.Escape(t.Files.Machine.Home), pathname.Escape(t.Project)))
		for i, target := range t.Targets {
			switch {
			case rule.Path == "":
			case rule.Action == Allow:
				allowed[i] = allowed[i] || call.Class != ToolExposing && pattern.Match(target.Real)
			default:
				folded := Glob(strings.ToLower(string(pattern)))
				hit = hit || folded.Match(strings.ToLower(target.Real)) || folded.Match(strings.ToLower(target.Written))
			}
		}
		if hit {
			action, matched = min(action, rule.Action), true
		}
	}
	return action, matched || len(allowed) > 0 && !slices.Contains(allowed, false)
}
