package policy

import (
	"slices"
	"strings"
)

// Recheck implements exchange.Rechecker.
func (o OS) Recheck(b *Binding) (Launch, error) { return recheck(b, o) }

func recheck(b *Binding, host Host) (Launch, error) {
	if err := b.Command.Validate(); err != nil {
		return Launch{}, err
	}
	p := newPlan(b.Command, host)
	defer p.release()
	if p.tooDeep {
		return Launch{}, ErrTooDeep
	}
	for i, now := range p.pins {
		if i >= len(b.Pins) || b.Pins[i] != now {
			return Launch{}, &ChangedError{What: "the " + string(now.Kind) + " " + show(now.Name)}
		}
	}
	if len(b.Pins) > len(p.pins) {
		gone := b.Pins[len(p.pins)]
		return Launch{}, &ChangedError{What: "the " + string(gone.Kind) + " " + show(gone.Name)}
	}
	if p.unknown != nil {
		return Launch{}, p.unknown
	}
	launch := Launch{Text: p.cmd.Text, Argv: slices.Clone(p.cmd.Argv), Dir: p.start.real, Env: p.cmd.Env}
	if len(p.argv) == 0 {
		if p.fault == nil {
			launch.Text = p.top.pinned()
		}
		return launch, nil
	}
	launch.Path = p.calls[0].program.spelled
	for _, e := range p.top.edits {
		if i := slices.IndexFunc(p.argv, func(w word) bool { return w.span == e.span }); i > 0 && p.fault == nil {
			launch.Argv[i] = e.replacement()
		}
	}
	return launch, nil
}

// pinned returns the text with each program named by its path.
func (s *source) pinned() string {
	var b strings.Builder
	done := 0
	for _, e := range s.edits {
		b.WriteString(s.text[done:e.span.Start])
		b.WriteString(quoteCompactly(e.replacement()))
		done = e.span.End
	}
	return b.String() + s.text[done:]
}

// quoteCompactly at most doubles a text, so that quoting it again for each enclosing shell grows
// it no faster than the command's own quoting had to.
func quoteCompactly(s string) string {
	if !strings.Contains(s, "'") {
		return quote(s, true)
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`").Replace(s) + `"`
}

func (e edit) replacement() string {
	if e.inner != nil {
		return e.inner.pinned()
	}
	return e.path
}
