package effect

import (
	"cmp"
	"slices"
	"strings"

	"approvalbot/core/policy/advice"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/programs"
)

// Target is one of a tool's paths.
type Target struct {
	// Given is the path as the tool got it, Written the same made absolute and clean, and Real where its links lead.
	Given, Written, Real string
	// InProject is the path of the same file in the call's own checkout. It is empty outside the project.
	InProject string
}

// Tool is what a tool call would touch.
type Tool struct {
	site
	Targets []Target
	cwd     string
	class   exchange.ToolClass
}

// OfTool follows the paths of a call whose working folder is absolute.
func OfTool(call exchange.ToolCall, files *lookup.Files) *Tool {
	cwd, _ := files.Resolve("/", call.Cwd)
	t := &Tool{site: site{files, files.Project(cwd)}, cwd: cwd, class: call.Class}
	paths := call.Paths
	if len(paths) == 0 && call.Class.Reads() {
		paths = []string{"."}
	}
	for _, given := range paths {
		name := given
		if name == "~" || strings.HasPrefix(name, "~/") {
			name = files.Machine.Home + name[1:]
		}
		written := pathname.Join(cwd, name)
		resolved, _ := files.Resolve(cwd, name)
		t.Targets = append(t.Targets, Target{Given: given, Written: written, Real: resolved})
		// Some tools tidy a path before they open it, which changes where .. leads after a link.
		if strings.Contains(name, "..") {
			resolved, _ = files.Resolve("/", pathname.Join(call.Cwd, name))
			t.Targets = append(t.Targets, Target{Given: given, Written: written, Real: resolved})
		}
	}
	// A rule on the project's files holds in its other worktrees too.
	for i, target := range t.Targets {
		if top := files.CheckoutOf(t.Project, target.Real); top != "" {
			t.Targets[i].InProject = t.Project.Top + target.Real[len(top):]
		}
	}
	return t
}

// Protected says why the call needs a person whatever the rules say, or returns nil.
func (t *Tool) Protected(gateway []string) *advice.Objection {
	g, how := guard{Files: t.Files, gateway: gateway}, programs.ChangesTree
	if t.class.Reads() {
		how = programs.ReadsTree
	}
	for _, target := range t.Targets {
		what := cmp.Or(g.protects(target.Real, how), g.protects(target.Written, how))
		if what == "" && (Sensitive(t.relative(target.Real)) || Sensitive(t.relative(target.Written))) {
			what = "credentials or a repository's .git folder"
		}
		if what != "" {
			return &advice.Objection{Reason: advice.Show(target.Given) + " touches " + what + ", which always needs a person"}
		}
	}
	if len(t.Targets) == 0 {
		return nil // a call that names no file needs no facts
	}
	return advice.OfFailure(t.Files.Failure())
}

// Outside returns the first target that is neither in the project nor one of the agent's own working files, or nil.
func (t *Tool) Outside() *Target {
	for i, target := range t.Targets {
		if target.InProject == "" && !t.isAgentFile(target) {
			return &t.Targets[i]
		}
	}
	return nil
}

// OnlyAgentFiles reports whether the call touches the agent's own working files, and no others.
func (t *Tool) OnlyAgentFiles() bool {
	return len(t.Targets) > 0 && !slices.ContainsFunc(t.Targets, func(target Target) bool { return !t.isAgentFile(target) })
}

func (t *Tool) isAgentFile(target Target) bool {
	return t.Files.AgentFolder(target.Real, !t.class.Reads()) != ""
}

// Risk returns the first thing that the call puts at stake, or nil. What a tool of another class does is not known.
func (t *Tool) Risk() *Risk {
	use := programs.Reads
	if t.class == exchange.ToolWrite {
		use = programs.Writes
	}
	for _, target := range t.Targets {
		if kind, says := t.fileStake(file{target.Written, target.Real}, use); kind != programs.NoRisk {
			if t.class == exchange.ToolOther {
				says = strings.Replace(says, "Reads ", "May read or change ", 1)
			}
			return &Risk{Kind: kind, says: says}
		}
	}
	if t.class == exchange.ToolExposing {
		return &Risk{Kind: programs.Credential, says: "Searches files that may hold credentials"}
	}
	return nil
}

// AskAll puts to the host every question that judging the call under any rules could.
func (t *Tool) AskAll() {
	t.Outside()
	t.OnlyAgentFiles()
	t.Risk()
	t.Places()
}
