package policy

import (
	"fmt"
	"slices"
	"strings"
)

// Binding is what was judged: the command, and the files that it stood for at the time.
type Binding struct {
	// Command has only the environment overrides that it may run with.
	Command Command `json:"command"`
	Pins    []Pin   `json:"pins"`
}

// PinKind says what a Pin records.
type PinKind string

// The things that are pinned.
const (
	PinFolder  PinKind = "folder"
	PinProgram PinKind = "program"
	PinScript  PinKind = "script"
)

// Pin records what a name in the command stood for. With no Path, it stood for nothing.
type Pin struct {
	Kind   PinKind `json:"kind"`
	Name   string  `json:"name"`
	Path   string  `json:"path,omitempty"`
	Real   string  `json:"real,omitempty"`
	Stamp  Stamp   `json:"stamp,omitzero"`
	Digest string  `json:"digest,omitempty"`
}

// Digest is equal for two bindings only if they bind the same things.
func (b *Binding) Digest() string {
	var d digest
	d.add(b.Command.Digest())
	for _, pin := range b.Pins {
		d.add(string(pin.Kind), pin.Name, pin.Path, pin.Real, fmt.Sprint(pin.Stamp), pin.Digest)
	}
	return d.sum()
}

// ChangedError says that something is no longer what was approved.
type ChangedError struct {
	// What reads like "the script `deploy.py`".
	What string
}

func (e *ChangedError) Error() string {
	return e.What + " changed after the command was submitted, so nothing was run; run it again to ask afresh"
}

// Launch is how to start a bound command.
type Launch struct {
	// Text is for bash. If it is empty, Path is started with Argv.
	Text string
	// Path is empty if there is no such program.
	Path string
	Argv []string
	// Dir has no links in it.
	Dir string
	Env map[string]string
}

// Recheck looks at the host again. It returns a *ChangedError unless every pin still holds.
// In text that policy understood, the Launch names each program by its pinned path.
func (b *Binding) Recheck(host Host) (Launch, error) {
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
