package effect

import (
	"cmp"
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/programs"
	"approvalbot/core/policy/shell"
)

// maxDeletions bounds the paths of one command that are looked through for what no checkpoint holds.
const maxDeletions = 256

// Leaving returns the parts of the command that work only outside a sandbox, in the order of the text.
// Each is a simple command of the command's own shell, with whatever wraps it.
func (e *Command) Leaving() (spans []approval.Span) {
	if e.Unparsable() {
		return nil // there are no simple commands to tell apart
	}
	for c, known := range e.described() {
		if outermost := c.Outermost(); known.NeedsHost && !e.AsksToLeave(outermost) {
			spans = append(spans, outermost.Span)
		}
	}
	slices.SortFunc(spans, func(a, b approval.Span) int { return cmp.Compare(a.Start, b.Start) })
	return slices.Compact(spans)
}

// AsksToLeave reports whether a call is bot run, which in a sandbox puts its own request.
func (e *Command) AsksToLeave(c *shell.Call) bool {
	return c.Role == shell.Runs && len(c.Words) > 1 && c.Words[1].Text == "run" && isBot(c, e.Files.Machine.Self)
}

// Unsaved returns the first visible deletion of something that no checkpoint holds, or nil.
// It looks in the project, and in the other shared folders, of which nothing is saved.
func (e *Command) Unsaved(shared ...string) *Risk {
	check := lossCheck{e, shared, map[string]bool{}}
	var fed *shell.Call
	for c, known := range e.described() {
		if c.Role == shell.Runs && underXargs(c) {
			call := tableCall(c)
			call.Args = append(call.Args, "name") // it stands for those that xargs adds
			known = programs.Describe(call)
		}
		says, span, open := check.losingAny(c, check.deletions(c, known))
		if says != "" {
			return &Risk{Call: c, Kind: programs.Destroys, Span: span, Irreversible: true, says: says}
		}
		if open {
			fed = c
		}
	}
	if fed == nil {
		return nil
	}
	// A deletion that is handed its names, by xargs, a substitution or a loop, may take whatever the command lists.
	for c := range e.described() {
		if c.Role != shell.Runs {
			continue
		}
		if says, _, _ := check.losingAny(c, programs.Listed(tableCall(c))); says != "" {
			return &Risk{Call: fed, Kind: programs.Destroys, Span: fed.Span, Irreversible: true, says: says}
		}
	}
	return nil
}

func underXargs(c *shell.Call) bool {
	for c = c.Parent; c != nil; c = c.Parent {
		if c.Program != nil && (c.Program.Name == "xargs" || c.Program.Name == "parallel") {
			return true
		}
	}
	return false
}

// lossCheck looks through what one command deletes.
type lossCheck struct {
	*Command
	shared  []string
	checked map[string]bool
}

// deletions are those of a call. A move out of the project is one too, since /tmp and the home folder end with the sandbox.
func (e lossCheck) deletions(c *shell.Call, known programs.Effect) []programs.Path {
	for _, p := range known.Paths {
		if p.Use != programs.Writes {
			continue
		}
		for target := range e.named(c, wordOf(c, p)) {
			holds := func(dir string) bool { return pathname.Within(target.real, dir) }
			if target.real != "" && !holds(e.Project.Top) && !slices.ContainsFunc(e.shared, holds) {
				return slices.DeleteFunc(known.Paths, func(p programs.Path) bool { return p.Use != programs.Deletes })
			}
		}
	}
	return known.Deletions()
}

// losingAny is losing for a call's paths, and gives the span of the one at fault. With open, one of them could be anywhere.
func (e lossCheck) losingAny(c *shell.Call, paths []programs.Path) (says string, span approval.Span, open bool) {
	for _, p := range paths {
		for _, w := range e.Choices(wordOf(c, p)) {
			if strings.HasPrefix(w.Text, "$(pwd)/") {
				w.Pattern = "." + strings.TrimPrefix(w.Pattern, "*")
			}
			unknown := w.Expands&shell.Variable != 0
			if p.Arg >= len(c.Args()) || unknown && strings.HasPrefix(w.Pattern, "*") {
				open = true
				continue
			}
			if unknown {
				w.Expands = shell.Globbed // data/$name may be anything in data
			}
			for _, d := range c.At.Dirs {
				for _, f := range e.expand(d.Real, c.At.Lost, w) {
					if says := e.losing(f); says != "" {
						return says, w.Span, open
					}
				}
			}
		}
	}
	return "", span, open
}

// losing says what would be lost for good with a file or folder, or returns "".
func (e lossCheck) losing(f file) string {
	if f.real == "" {
		return ""
	}
	// It is the link that goes, and not what it leads to. But through a link, rm takes what is there.
	dir, _ := e.Files.Resolve("/", pathname.Parent(f.written))
	for _, name := range slices.Compact([]string{pathname.Join(dir, pathname.Base(f.written)), f.real}) {
		if _, info := e.Files.Resolve("/", name); info.Kind == pathname.Missing {
			continue
		}
		if slices.ContainsFunc(e.shared, func(dir string) bool { return pathname.Within(name, dir) || pathname.Within(dir, name) }) {
			return "Deletes " + e.show(name) + ", which undo cannot bring back, since it saves only the project"
		}
		if pathname.Within(e.Project.Top, name) {
			name = e.Project.Top
		}
		if e.checked[name] || !pathname.Within(name, e.Project.Top) {
			continue
		}
		e.checked[name] = true
		if len(e.checked) > maxDeletions {
			return "Deletes more files than can be checked against what undo would bring back"
		}
		unsaved, err := e.Files.Unsaved(exchange.Deletion{Project: e.Project.Top, Path: name})
		if err != nil {
			return "Deletes " + e.show(name) + ", and whether undo could bring it back is not known: " + err.Error()
		}
		if unsaved != "" {
			return "Deletes what undo cannot bring back, such as " + e.show(unsaved)
		}
	}
	return ""
}
