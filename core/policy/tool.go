package policy

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/policy/pathname"
)

// target is one of a tool's paths.
type target struct {
	given, written, real string
}

// toolPlan is what a tool call would touch.
type toolPlan struct {
	files
	root    string
	targets []target
}

func newToolPlan(call ToolCall, host Host) *toolPlan {
	p := &toolPlan{}
	p.open(host)
	cwd, _ := p.enter(call.Cwd)
	p.root = p.project(cwd)
	paths := call.Paths
	if len(paths) == 0 && call.Class.Reads() {
		paths = []string{"."}
	}
	for _, given := range paths {
		name := given
		if name == "~" || strings.HasPrefix(name, "~/") {
			name = p.machine.Home + name[1:]
		}
		// Some tools tidy a path before they open it, which changes where .. leads after a link.
		written := join(cwd, name)
		resolved, _ := p.resolve(cwd, name)
		p.targets = append(p.targets, target{given, written, resolved})
		if strings.Contains(name, "..") {
			resolved, _ = p.resolve("/", join(call.Cwd, name))
			p.targets = append(p.targets, target{given, written, resolved})
		}
	}
	return p
}

// SurveyTool gathers every fact that any rules could need to judge call.
func SurveyTool(call ToolCall, host Host) Facts {
	r := newRecorder(host)
	if path.IsAbs(call.Cwd) {
		newToolPlan(call, r)
	}
	return r.facts
}

// judgeTool decides a tool call. Nothing settles one that asks but a person, so its Fallback is Deny.
func (r *Rules) judgeTool(q Query) Verdict {
	call := *q.Call
	if q.Direct {
		call.Cwd = path.Join("/", call.Cwd)
	}
	if call.Name == "" || !path.IsAbs(call.Cwd) {
		return Verdict{Reason: "a tool call needs the tool's name and an absolute working folder"}
	}
	p := newToolPlan(call, q.Facts)
	p.root = cmp.Or(q.Project, p.root)
	named := func(re *regexp.Regexp) bool { return re.MatchString(call.Name) || re.MatchString(q.Title) }
	team := r.teamTerms(teamSubject{kind: approval.Plugin, projects: []string{p.root}, home: p.machine.Home, matches: named})
	var v Verdict
	if q.Direct {
		v = r.directTool(q, p.root, team)
	} else {
		v = r.decideTool(q, p, team)
	}
	if team.byCommand && v.Outcome != Deny {
		v.Outcome, v.Reason = Ask, team.reason()
	}
	if v.Outcome == Ask && !q.Direct {
		v.Why, v.Always = v.Reason, len(v.Offers) > 0
	}
	v.Project, v.Rules, v.TeamRule = p.root, team.names, team.binding()
	return v
}

// directTool asks, unless allow-always has remembered this very request.
func (r *Rules) directTool(q Query, project string, team teamTerms) Verdict {
	v := Verdict{Outcome: Ask, Always: !team.binding()}
	if team.binding() {
		return v
	}
	if modes := r.exec.Modes().Stricter(q.Stored).Effective(); modes.AskFallback == SecurityFull && modes.Security != SecurityDeny {
		v.Fallback = Allow
	}
	if q.Digest == "" {
		return v
	}
	name := brief(q.Call.Name)
	grant := approval.Grant{Scope: approval.Tool, Pattern: name, Digest: q.Digest, Dir: project, Summary: brief(cmp.Or(q.Title, name))}
	if found := r.toolGrant(q.Asker, grant); found != nil {
		return Verdict{Outcome: Allow, Reason: "allowed by a stored grant", Grants: []approval.GrantID{found.ID}}
	}
	v.Offers = []approval.Offer{{Scope: approval.Tool, Summary: "exactly this request", Grants: []approval.Grant{grant}}}
	return v
}

// toolGrant returns a stored grant that covers what the wanted one would.
func (r *Rules) toolGrant(asker Asker, wanted approval.Grant) *grant {
	if asker.Grants == nil {
		return nil
	}
	s := search{agent: r.agent, asker: &asker, at: place{dirs: []dir{{real: path.Join("/", wanted.Dir)}}}}
	return asker.Grants.find(s, wanted.Scope, wanted.Pattern, nil, func(g *grant) bool {
		return g.Pattern == wanted.Pattern && g.Digest == wanted.Digest && (g.Dir == "" || g.Dir == wanted.Dir)
	})
}

func (r *Rules) decideTool(q Query, p *toolPlan, team teamTerms) Verdict {
	call := *q.Call
	tool := show(call.Name)
	verdict := func(outcome Outcome, why string) Verdict {
		return Verdict{Outcome: outcome, Reason: why, Project: p.root}
	}
	ruled, matched := p.ruling(r.tools, call)
	if matched && ruled == Deny {
		return verdict(Deny, tool+" is denied by tools.plugin.rules")
	}
	if why := q.unusableFacts(); why != "" && len(p.targets) > 0 {
		return verdict(Ask, why)
	}
	if q.NeedsPerson != "" {
		return verdict(Ask, q.NeedsPerson)
	}
	if why := p.guarded(r.protected, call.Class); why != "" {
		return verdict(Ask, why)
	}
	outside := slices.IndexFunc(p.targets, func(t target) bool { return !pathname.Within(t.real, p.root) })
	switch {
	case matched && ruled == Ask:
		return verdict(Ask, "tools.plugin.rules says to ask about "+tool)
	case matched:
		return verdict(Allow, "allowed by tools.plugin.rules")
	case outside >= 0:
		return verdict(Ask, show(p.targets[outside].given)+" is outside the project")
	case call.Class == ToolBookkeeping:
		return verdict(Allow, tool+" is the agent's own bookkeeping")
	case call.Class == ToolRead:
		return verdict(Allow, tool+" only reads inside the project")
	}
	v := verdict(Ask, "no rule in tools.plugin.rules allows "+tool)
	if team.binding() {
		return v
	}
	grant := approval.Grant{Scope: approval.Tool, Pattern: call.Name, Dir: p.root, Summary: brief(call.Name)}
	if found := r.toolGrant(q.Asker, grant); found != nil {
		return Verdict{Outcome: Allow, Reason: "allowed by a stored grant", Grants: []approval.GrantID{found.ID}}
	}
	v.Offers = []approval.Offer{{Scope: approval.Tool, Summary: tool + " in this project", Grants: []approval.Grant{grant}}}
	return v
}

// guarded says why a call needs a person whatever the rules say, or returns "".
func (p *toolPlan) guarded(gateway []string, class ToolClass) string {
	g, how := guard{files: &p.files, gateway: gateway}, changesTree
	if class.Reads() {
		how = readsTree
	}
	for _, t := range p.targets {
		what := cmp.Or(g.protects(t.real, how), g.protects(t.written, how))
		if what == "" && (sensitive(p.relative(t.real)) || sensitive(p.relative(t.written))) {
			what = "credentials or a repository's .git folder"
		}
		if what != "" {
			return show(t.given) + " touches " + what + ", which always needs a person"
		}
	}
	if p.unknown != nil && len(p.targets) > 0 {
		return p.unknown.Error()
	}
	return ""
}

// relative leaves out the folders above the project, unless they are credentials themselves.
func (p *toolPlan) relative(file string) string {
	if pathname.Within(file, p.root) && !sensitive(p.root+"/file") {
		return strings.TrimPrefix(file[len(p.root):], "/")
	}
	return file
}

// ruling returns the strictest action of the rules that match. To allow, they must cover every path.
func (p *toolPlan) ruling(rules []ToolRule, call ToolCall) (action Outcome, matched bool) {
	action = Allow
	allowed := make([]bool, len(p.targets))
	for _, rule := range rules {
		if rule.Tool != "" && rule.Tool != "*" && !rule.Tool.Match(call.Name) {
			continue
		}
		hit := rule.Path == ""
		pattern := Glob(anchor(string(rule.Path), pathname.Escape(p.machine.Home), pathname.Escape(p.root)))
		for i, t := range p.targets {
			switch {
			case rule.Path == "":
			case rule.Action == Allow:
				allowed[i] = allowed[i] || call.Class != ToolExposing && pattern.Match(t.real)
			default:
				folded := Glob(strings.ToLower(string(pattern)))
				hit = hit || folded.Match(strings.ToLower(t.real)) || folded.Match(strings.ToLower(t.written))
			}
		}
		if hit {
			action, matched = min(action, rule.Action), true
		}
	}
	return action, matched || len(allowed) > 0 && !slices.Contains(allowed, false)
}
