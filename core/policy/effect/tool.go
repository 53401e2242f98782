package effect

import (
	"cmp"
	"strings"

	"approvalbot/core/policy/advice"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/pathname"
)

// Target is one of a tool's paths.
type Target struct {
	// Given is the path as the tool got it, Written the same made absolute and clean, and Real where its links lead.
	Given, Written, Real string
}

// Tool is what a tool call would touch.
type Tool struct {
	Files   *lookup.Files
	Project string
	Targets []Target
	class   exchange.ToolClass
}

// OfTool follows the paths of a call whose working folder is absolute. With a nil host it goes by their names alone.
func OfTool(call exchange.ToolCall, host exchange.Host) *Tool {
	files := lookup.New(host)
	cwd, _ := files.Resolve("/", call.Cwd)
	t := &Tool{Files: files, Project: files.Project(cwd), class: call.Class}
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
		t.Targets = append(t.Targets, Target{given, written, resolved})
		// Some tools tidy a path before they open it, which changes where .. leads after a link.
		if strings.Contains(name, "..") {
			resolved, _ = files.Resolve("/", pathname.Join(call.Cwd, name))
			t.Targets = append(t.Targets, Target{given, written, resolved})
		}
	}
	return t
}

// Protected says why the call needs a person whatever the rules say, or returns nil.
func (t *Tool) Protected(gateway []string) *advice.Objection {
	g, how := guard{Files: t.Files, gateway: gateway}, changesTree
	if t.class.Reads() {
		how = readsTree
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

// relative leaves out the folders above the project, unless they are credentials themselves.
func (t *Tool) relative(file string) string {
	if pathname.Within(file, t.Project) && !Sensitive(t.Project+"/file") {
		return strings.TrimPrefix(file[len(t.Project):], "/")
	}
	return file
}

// Outside returns the first target that is not in the project, or nil.
func (t *Tool) Outside() *Target {
	for i, target := range t.Targets {
		if !pathname.Within(target.Real, t.Project) {
			return &t.Targets[i]
		}
	}
	return nil
}
