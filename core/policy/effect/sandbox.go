package effect

import (
	"cmp"
	"slices"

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
	if gap := e.Gap(shell.NotUnderstood); gap != nil && gap.Detail != "" {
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

// Unsaved returns the first visible deletion of something in the project that no checkpoint holds, or nil.
func (e *Command) Unsaved() *Risk {
	checked := map[string]bool{}
	for c, known := range e.described() {
		for _, p := range known.Paths {
			// A whole folder goes at no risk only when it is moved, or is a cache.
			if p.Use != programs.Deletes || p.Tree && known.Risk == programs.NoRisk {
				continue
			}
			w := wordOf(c, p)
			for f := range e.named(c, w) {
				if says := e.losing(f, checked); says != "" {
					return &Risk{Call: c, Kind: programs.Destroys, Span: w.Span, Irreversible: true, says: says}
				}
			}
		}
	}
	return nil
}

// losing says what would be lost for good with a file or folder, or returns "".
func (e *Command) losing(f file, checked map[string]bool) string {
	if f.real == "" {
		return ""
	}
	// It is the link that goes, and not what it leads to. But through a link, rm takes what is there.
	dir, _ := e.Files.Resolve("/", pathname.Parent(f.written))
	for _, name := range slices.Compact([]string{pathname.Join(dir, pathname.Base(f.written)), f.real}) {
		if pathname.Within(e.Project.Top, name) {
			name = e.Project.Top
		}
		if _, info := e.Files.Resolve("/", name); checked[name] || info.Kind == pathname.Missing || !pathname.Within(name, e.Project.Top) {
			continue
		}
		checked[name] = true
		if len(checked) > maxDeletions {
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
