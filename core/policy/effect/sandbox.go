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

// Unsaved returns the first visible deletion or overwriting of something that no checkpoint holds, or nil.
// It looks in the project, and in the other shared folders, of which nothing is saved.
func (e *Command) Unsaved(shared ...string) *Risk {
	check := &lossCheck{Command: e, shared: shared, checked: map[string]bool{}}
	for c, known := range e.described() {
		if c.Role == shell.Runs && underXargs(c) {
			call := e.tableCall(c)
			call.Args = append(call.Args, "name") // it stands for those that xargs adds
			known = programs.Describe(call)
		}
		if loss := cmp.Or(check.overwriting(c, known), check.deleting(c, check.deletions(c, known))); loss != nil {
			return loss
		}
	}
	fed, nameless := check.fed, check.nameless
	if fed == nil {
		return nil
	}
	// A deletion that is handed its names, by xargs, a substitution or a loop, may take whatever the command lists.
	for c := range e.described() {
		if c.Role != shell.Runs {
			continue
		}
		listed, _ := programs.Listed(e.tableCall(c))
		if loss := check.deleting(c, listed); loss != nil {
			return lossOf(fed, fed.Span, loss.says)
		}
	}
	if nameless == nil || !e.takesUnseenNames() {
		return nil
	}
	return lossOf(nameless, nameless.Span, check.losing("Deletes names that are not shown, and so may delete", file{e.Project.Top, e.Project.Top}))
}

// lossOf makes a risk of a sentence. For none it returns nil.
func lossOf(c *shell.Call, span approval.Span, says string) *Risk {
	if says == "" {
		return nil
	}
	return &Risk{Call: c, Kind: programs.Destroys, Span: span, Irreversible: true, says: says}
}

// takesUnseenNames reports whether the command makes words of a file, or of the output of a program that may print anything.
func (e *Command) takesUnseenNames() bool {
	listing := false // the current pipeline starts with a call whose output is known
	for c := range e.described() {
		if c.Role != shell.Runs || underXargs(c) {
			continue
		}
		if c.Stdin != shell.Piped {
			_, listing = programs.Listed(e.tableCall(c))
		}
		if !listing && (c.Substituted || programs.TakesNames(c.Program.Name)) {
			return true
		}
	}
	return false
}

func underXargs(c *shell.Call) bool {
	for c = c.Parent; c != nil; c = c.Parent {
		if c.Program != nil && (c.Program.Name == "xargs" || c.Program.Name == "parallel") {
			return true
		}
	}
	return false
}

// lossCheck looks through what one command deletes and overwrites.
type lossCheck struct {
	*Command
	shared  []string
	checked map[string]bool
	// fed is a call that deletes a path whose start is not known, and nameless one that deletes a path of which nothing is.
	fed, nameless *shell.Call
}

// overwriting returns the loss of a file that a call, or its redirection, writes from the start.
func (e *lossCheck) overwriting(c *shell.Call, known programs.Effect) *Risk {
	for _, r := range c.Redirects {
		if !r.Truncates {
			continue
		}
		for target := range e.named(c, r.Target) {
			if says := e.replacing(target.real); says != "" {
				return lossOf(c, r.Span, says)
			}
		}
	}
	for _, p := range known.Paths {
		if !p.Replaces {
			continue
		}
		w := wordOf(c, p)
		for target := range e.named(c, w) {
			for _, name := range e.written(c, target.real, known.Paths) {
				if says := e.replacing(name); says != "" {
					return lossOf(c, w.Span, says)
				}
			}
		}
	}
	return nil
}

// written returns the target of a write or, if that is a folder, where the call's sources arrive in it.
func (e *lossCheck) written(c *shell.Call, target string, paths []programs.Path) (names []string) {
	if target == "" || e.kind(target) != pathname.Folder {
		return []string{target}
	}
	for _, p := range paths {
		if p.Use == programs.Writes {
			continue
		}
		for source := range e.named(c, wordOf(c, p)) {
			name, _ := e.Files.Resolve(target, pathname.Base(source.written))
			names = append(names, name)
		}
	}
	return names
}

// replacing says what would be lost for good with a file's content, or returns "". A log or a build's product is no loss.
func (e *lossCheck) replacing(name string) string {
	if e.kind(name) != pathname.Regular || programs.IsOutput(e.relative(name)) {
		return ""
	}
	return e.losing("Overwrites", file{name, name})
}

// deletions are those of a call. A move out of the project is one too, since /tmp and the home folder end with the sandbox.
func (e *lossCheck) deletions(c *shell.Call, known programs.Effect) []programs.Path {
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

// deleting returns the loss of one of the paths that a call deletes, and notes those that could be anywhere.
func (e *lossCheck) deleting(c *shell.Call, paths []programs.Path) *Risk {
	for _, p := range paths {
		for _, w := range e.Choices(wordOf(c, p)) {
			if strings.HasPrefix(w.Text, "$(pwd)/") {
				w.Pattern = "." + strings.TrimPrefix(w.Pattern, "*")
			}
			unknown := w.Expands&shell.Variable != 0
			if p.Arg >= len(c.Args()) || unknown && w.Pattern == "*" {
				e.fed, e.nameless = c, c
				continue
			}
			if unknown && strings.HasPrefix(w.Pattern, "*") {
				e.fed = c
				continue
			}
			if unknown {
				w.Expands = shell.Globbed // data/$name may be anything in data
			}
			for _, d := range c.At.Dirs {
				for _, f := range e.expand(d.Real, c.At.Lost, w) {
					if says := e.losing("Deletes", f); says != "" {
						return lossOf(c, w.Span, says)
					}
				}
			}
		}
	}
	return nil
}

// losing says what would be lost for good with a file or folder, in a sentence that starts with the verb, or returns "".
func (e *lossCheck) losing(verb string, f file) string {
	if f.real == "" {
		return ""
	}
	// It is the link that goes, and not what it leads to. But through a link, rm takes what is there.
	dir, _ := e.Files.Resolve("/", pathname.Parent(f.written))
	for _, name := range slices.Compact([]string{pathname.Join(dir, pathname.Base(f.written)), f.real}) {
		if e.kind(name) == pathname.Missing {
			continue
		}
		if slices.ContainsFunc(e.shared, func(dir string) bool { return pathname.Within(name, dir) || pathname.Within(dir, name) }) {
			return verb + " " + e.show(name) + ", which undo cannot bring back, since it saves only the project"
		}
		if pathname.Within(e.Project.Top, name) {
			name = e.Project.Top
		}
		if e.checked[name] || !pathname.Within(name, e.Project.Top) {
			continue
		}
		e.checked[name] = true
		if len(e.checked) > maxDeletions {
			return verb + " more files than can be checked against what undo would bring back"
		}
		unsaved, err := e.Files.Unsaved(exchange.Deletion{Project: e.Project.Top, Path: name})
		if err != nil {
			return verb + " " + e.show(name) + ", and whether undo could bring it back is not known: " + err.Error()
		}
		if unsaved != "" {
			return verb + " what undo cannot bring back, such as " + e.show(unsaved)
		}
	}
	return ""
}
