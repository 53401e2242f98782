package shell

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/lookup"
)

// fewCalls is how many calls a command can have before its repeated pins are left out.
const fewCalls = 16

type pinKey struct {
	kind exchange.PinKind
	lookup.Search
}

// pin records the answer to a search, and reports whether it did.
func (r *reader) pin(s lookup.Search, pin exchange.Pin) bool {
	if key := (pinKey{pin.Kind, s}); len(r.Calls) > fewCalls {
		if r.pinned[key] {
			return false
		}
		r.pinned[key] = true
	}
	r.Pins = append(r.Pins, pin)
	return true
}

func programPin(name string, found *lookup.Program) exchange.Pin {
	return exchange.Pin{Kind: exchange.PinProgram, Name: name, Path: found.Path, Real: found.Real, Stamp: found.Stamp}
}

// pinProgram records an executable, or that there is none. For a script it returns the content's digest.
func (r *reader) pinProgram(s lookup.Search, found *lookup.Program) string {
	pin := programPin(s.Name, found)
	var script exchange.Script
	if found.Path != "" && !lookup.SystemFile(found.Real) {
		script = r.files.Script(found.Real)
	}
	if script.Digest != "" {
		pin.Stamp, pin.Digest = exchange.Stamp{}, script.Digest
	}
	if r.pin(s, pin) && script.Interpreter != "" {
		runner := r.files.Find(lookup.Search{Name: script.Interpreter, Path: r.files.Machine.Path, Dir: path.Dir(found.Path)})
		r.Pins = append(r.Pins, programPin(script.Interpreter, runner))
	}
	return script.Digest
}

// Launch says how to start the command. If all of it was understood, each program is named by its pinned path.
func (p *Plan) Launch() exchange.Launch {
	launch := exchange.Launch{Text: p.Command.Text, Argv: slices.Clone(p.Command.Argv), Dir: p.Start.Real, Env: p.Command.Env}
	if len(p.argv) > 0 {
		launch.Path = p.Calls[0].Program.Spelled
	}
	if p.Gap(NotUnderstood) != nil {
		return launch
	}
	all := p.edits()
	if len(p.argv) == 0 {
		launch.Text = all.apply(p.Source)
	}
	for _, e := range all[p.Source] {
		if i := slices.IndexFunc(p.argv, func(w Word) bool { return w.Span == e.span }); i > 0 {
			launch.Argv[i] = all.replacement(e)
		}
	}
	return launch
}

// edit replaces a word by a program's path, or by another source with its own edits.
type edit struct {
	span  approval.Span
	path  string
	inner *Source
}

type edits map[*Source][]edit

func (p *Plan) edits() edits {
	all := edits{}
	for _, c := range p.Calls {
		if c.replaceable {
			all[c.Source] = append(all[c.Source], edit{span: c.Words[0].Span, path: c.Program.Spelled})
		}
		if c.Wrapped != nil {
			all[c.Source] = append(all[c.Source], edit{span: c.Wrapped.word, inner: c.Wrapped})
		}
	}
	return all
}

func (all edits) apply(s *Source) string {
	slices.SortFunc(all[s], func(a, b edit) int { return cmp.Compare(a.span.Start, b.span.Start) })
	var b strings.Builder
	done := 0
	for _, e := range all[s] {
		if e.span.Start < done {
			continue // it is inside a word that has been replaced whole
		}
		b.WriteString(s.Text[done:e.span.Start])
		b.WriteString(quoteCompactly(all.replacement(e)))
		done = e.span.End
	}
	return b.String() + s.Text[done:]
}

func (all edits) replacement(e edit) string {
	if e.inner != nil {
		return all.apply(e.inner)
	}
	return e.path
}

// quoteCompactly at most doubles a text, so that quoting it again for each enclosing shell grows
// it no faster than the command's own quoting had to.
func quoteCompactly(s string) string {
	if !strings.Contains(s, "'") {
		return exchange.Quote(s, true)
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`").Replace(s) + `"`
}
