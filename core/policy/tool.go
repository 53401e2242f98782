package policy

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/policy/pathname"
)

// ToolClass says what kind of thing a tool does.
type ToolClass string

// The classes of tool. An unknown one counts as ToolOther.
const (
	ToolBookkeeping ToolClass = "bookkeeping"
	ToolRead        ToolClass = "read"
	ToolWrite       ToolClass = "write"
	ToolFetch       ToolClass = "fetch"
	ToolOther       ToolClass = "other"
	// ToolExposing is a read that would open a credential below its paths. Only a rule or grant for the whole tool allows it.
	ToolExposing ToolClass = "exposing"
)

func (c ToolClass) reads() bool { return c == ToolRead || c == ToolExposing }

// ToolCall is an agent's use of a tool other than its shell.
type ToolCall struct {
	Name  string    `json:"name"`
	Class ToolClass `json:"class"`
	// Paths are the files and folders that it is given: absolute, relative to Cwd, or starting with ~/.
	// A read with none is taken to read Cwd.
	Paths []string `json:"paths,omitempty"`
	Cwd   string   `json:"cwd"`
}

// ToolQuery is a tool call to judge.
type ToolQuery struct {
	Call ToolCall
	Asker
}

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
	if len(paths) == 0 && call.Class.reads() {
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

// JudgeTool decides a tool call. Nothing settles one that asks but a person, so its Fallback is Deny.
func (r *Rules) JudgeTool(q ToolQuery, host Host) Verdict {
	call := q.Call
	if call.Name == "" || !path.IsAbs(call.Cwd) {
		return Verdict{Reason: "a tool call needs the tool's name and an absolute working folder"}
	}
	p := newToolPlan(call, host)
	tool := show(call.Name)
	verdict := func(outcome Outcome, why string) Verdict {
		return Verdict{Outcome: outcome, Reason: why, Project: p.root}
	}
	ruled, matched := p.ruling(r.tools, call)
	if matched && ruled == Deny {
		return verdict(Deny, tool+" is denied by tools.plugin.rules")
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
	if q.IgnoreGrants {
		return v
	}
	if q.Grants != nil {
		s := search{agent: r.agent, asker: &q.Asker, at: place{dirs: []dir{{real: p.root}}}}
		found := q.Grants.find(s, approval.Tool, call.Name, nil, func(g *grant) bool {
			return g.Pattern == call.Name && (g.Dir == "" || g.Dir == p.root)
		})
		if found != nil {
			v = verdict(Allow, "allowed by a stored grant")
			v.Grants = []approval.GrantID{found.ID}
			return v
		}
	}
	v.Offers = []approval.Offer{{
		Scope: approval.Tool, Summary: tool + " in this project",
		Grants: []approval.Grant{{Scope: approval.Tool, Pattern: call.Name, Dir: p.root, Summary: brief(call.Name)}},
	}}
	return v
}

// guarded says why a call needs a person whatever the rules say, or returns "".
func (p *toolPlan) guarded(gateway []string, class ToolClass) string {
	g, how := guard{files: &p.files, gateway: gateway}, changesTree
	if class.reads() {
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
	if p.unknown != nil {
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
