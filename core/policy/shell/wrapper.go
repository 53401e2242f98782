package shell

import (
	"slices"
	"strings"

	"approvalbot/core/policy/argv"
	"approvalbot/core/policy/programs"
)

// unwrap adds what a wrapper starts, and reports whether the call was one.
func (r *reader) unwrap(c *Call) bool {
	name := c.Program.Name
	switch w := programs.WrapperNamed(name); {
	case w != nil:
		return r.unwrapProgram(c, w)
	case programs.IsPOSIXShell(name):
		return r.unwrapShell(c, 1)
	case programs.IsMultiplexer(name) && len(c.Words) > 1 && programs.IsPOSIXShell(c.Words[1].Text):
		return r.unwrapShell(c, 2)
	}
	return false
}

func (r *reader) unwrapProgram(c *Call, w *programs.Wrapper) bool {
	words, inner := c.Words, c.inner()
	inner.Env = slices.Clip(inner.Env)
	var last argv.Token
	for t, fault := range w.Flags.Scan(Texts(c.Args())) {
		span := words[1+t.Index].Span
		if fault != "" {
			if len(words) > 2 || t.Flag != "--version" && t.Flag != "--help" {
				r.notUnderstood(c.Scope, span, "with this flag, what "+c.Program.Name+" starts cannot be checked")
			}
			return false
		}
		last = t
		if t.Flag == "" {
			break
		}
		if w.SetsEnv {
			r.assign(&inner, Assignment{Name: t.Value, Source: c.Source, Span: span, Value: Word{Expands: Variable}})
		}
	}
	next := len(words)
	if last.Flag == "" {
		next = min(1+last.Index+w.Operands, next)
	}
	for ; w.SetsEnv && next < len(words) && strings.Contains(words[next].Text, "="); next++ {
		name, value, _ := strings.Cut(words[next].Text, "=")
		r.assign(&inner, Assignment{Name: name, Value: Word{Text: value}, Source: c.Source, Span: words[next].Span})
	}
	if i := FirstExpanding(words[1:next]); i >= 0 {
		r.notUnderstood(c.Scope, words[1+i].Span, "once expanded, this could change what "+c.Program.Name+" starts")
	}
	if next == len(words) || !r.deeper(&inner) {
		return false
	}
	inner.LeavesFiles = inner.LeavesFiles || w.LeavesFiles
	switch first := words[next]; {
	case w.TakesText && (first.Text == "-c" || first.Text == "--command") && next+2 == len(words):
		c.Role, c.Words = Wraps, words[:next+1]
		r.wrappedText(c, inner, words[next+1])
	case strings.HasPrefix(first.Text, "-"):
		r.notUnderstood(c.Scope, first.Span, "with this flag, what "+c.Program.Name+" starts cannot be checked")
		return false
	default:
		c.Role, c.Words = Wraps, words[:next]
		r.launch(&Call{Scope: inner, Span: c.Span, Words: words[next:], At: c.At}, false)
	}
	return true
}

// unwrapShell handles sh -c TEXT. The shell's own arguments start at words[i].
func (r *reader) unwrapShell(c *Call, i int) bool {
	words, inner := c.Words, c.inner()
	text, odd := programs.ShellText(Texts(words[i:]))
	if text < 0 || !r.deeper(&inner) {
		return false
	}
	if odd >= 0 {
		r.notUnderstood(c.Scope, words[i+odd].Span, "this flag changes how the shell reads its text")
	}
	c.Role, c.Words = Wraps, slices.Concat(words[:i+text], words[i+text+1:])
	r.wrappedText(c, inner, words[i+text])
	return true
}

// wrappedText adds the calls in the text that a shell wrapper is given.
func (r *reader) wrappedText(c *Call, inner Scope, text Word) {
	if !text.Literal() {
		r.notUnderstood(c.Scope, text.Span, "the shell's text is only known once it has been expanded")
	}
	inner.Source = c.Source.inner(text.Text, text.Span)
	if !c.Guessed {
		c.Wrapped = inner.Source
	}
	r.text(inner, c.At)
}
