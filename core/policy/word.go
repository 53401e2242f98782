package policy

import (
	"cmp"
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"approvalbot/core/approval"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/pathname"
)

// expansion is the set of things that a shell would do to a word.
type expansion uint8

const (
	globbed  expansion = 1 << iota // * ? [a-z]
	braced                         // {a,b}
	homed                          // ~ or $HOME
	variable                       // anything whose value cannot be known
)

// word is one word of a command.
type word struct {
	// text has its quotes removed. What would be expanded stands as it was written.
	text string
	// pattern is set if the word expands: a glob for all that it could become. A backslash marks
	// each quoted character that would be special, and * stands for a value that is not known.
	pattern string
	expands expansion
	span    approval.Span // in its source
}

func (w word) literal() bool { return w.expands == 0 }

func texts(words []word) []string {
	out := make([]string, len(words))
	for i, w := range words {
		out[i] = w.text
	}
	return out
}

// firstExpanding returns the index of the first word that is not literal, or -1.
func firstExpanding(words []word) int {
	for i, w := range words {
		if !w.literal() {
			return i
		}
	}
	return -1
}

// wordReader gathers one word from its parts.
type wordReader struct {
	plan          *plan
	scope         scope
	at            place
	text, pattern []byte
	expands       expansion
	bare          bool // it has a character that is not quoted
}

// word reads a word, along with any command inside it.
func (p *plan) word(w *syntax.Word, sc scope, at place) word {
	span := sc.src.span(w)
	if len(w.Parts) == 1 {
		if lit, ok := w.Parts[0].(*syntax.Lit); ok && !strings.ContainsAny(lit.Value, `\*?[{~=$`) {
			return word{text: lit.Value, span: span}
		}
	}
	size := min(span.End-span.Start, 256)
	buffer := take(&p.spareBytes, 3*size)
	r := wordReader{plan: p, scope: sc, at: at, text: buffer[:0:size], pattern: buffer[size:size]}
	r.parts(w.Parts, false)
	out, raw := word{span: span}, sc.src.text[span.Start:span.End]
	if len(raw) >= 2 && string(r.text) == raw[1:len(raw)-1] { // only its quotes are gone
		out.text = raw[1 : len(raw)-1]
	} else {
		out.text = string(r.text)
	}
	if r.expands == 0 && !r.bare {
		return out
	}
	pattern := r.tilde(string(r.pattern), raw)
	if open := pathname.IndexUnescaped(pattern, "["); open >= 0 && strings.Contains(pattern[open:], "]") {
		r.expands |= globbed
	}
	if open := pathname.IndexUnescaped(pattern, "{"); open >= 0 {
		inner := pattern[open:max(strings.LastIndexByte(pattern, '}'), open)]
		if pathname.IndexUnescaped(inner, ",") >= 0 || strings.Contains(inner, "..") {
			r.expands |= braced
		}
	}
	if out.expands = r.expands; !out.literal() {
		out.pattern = pattern
	}
	return out
}

func (r *wordReader) parts(parts []syntax.WordPart, quoted bool) {
	src := r.scope.src
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			r.lit(part, quoted)
		case *syntax.SglQuoted:
			if part.Dollar {
				// dash reads $'…' as a dollar sign and a plain string, which \' would end.
				if r.expands |= variable; strings.Contains(part.Value, `\'`) {
					r.plan.notUnderstood(r.scope, src.span(part), "shells disagree on where this string ends")
				}
				r.unknown(part, strings.Contains(part.Value, `\`), part.Value)
				continue
			}
			r.quoted(part.Value)
		case *syntax.DblQuoted:
			if part.Dollar {
				r.expands |= variable
			}
			r.parts(part.Parts, true)
		case *syntax.ParamExp:
			r.parameter(part)
		default:
			r.unknown(part, true, "")
			r.plan.opaque(part, r.scope, r.at)
		}
	}
}

func (r *wordReader) lit(lit *syntax.Lit, quoted bool) {
	s := lit.Value
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\' && i+1 < len(s) && (!quoted || strings.IndexByte("$`\"\\\n", s[i+1]) >= 0):
			if i++; s[i] != '\n' {
				r.quoted(s[i : i+1])
			}
		case c == '$' && zshFlag(cmp.Or(s[i+1:], r.scope.src.text[r.scope.src.span(lit).End:])):
			r.plan.notUnderstood(r.scope, r.scope.src.span(lit), "zsh would expand this dollar sign")
			fallthrough
		case quoted:
			r.quoted(s[i : i+1])
		case c == '\\':
			r.plan.notUnderstood(r.scope, r.scope.src.span(lit), "shells disagree on a backslash that ends the text")
			r.quoted(s[i : i+1])
		default:
			if c == '*' || c == '?' {
				r.expands |= globbed
			}
			r.text, r.pattern, r.bare = append(r.text, c), append(r.pattern, c), true
		}
	}
}

// zshFlag reports whether what follows a dollar sign is plain text to bash and a variable to zsh.
func zshFlag(rest string) bool { return rest != "" && strings.IndexByte("=~^+", rest[0]) >= 0 }

func (r *wordReader) quoted(s string) {
	r.text, r.pattern = append(r.text, s...), pathname.AppendEscaped(r.pattern, s)
}

// unknown adds a part whose value is anything at all or, if it is not open, just value.
func (r *wordReader) unknown(part syntax.Node, open bool, value string) {
	r.expands |= variable
	if !open {
		r.quoted(value)
		return
	}
	r.text, r.pattern = append(r.text, r.scope.src.of(part)...), append(r.pattern, '*')
}

// parameter accepts $NAME and ${NAME}. Every other form can assign, or evaluate text as code.
func (r *wordReader) parameter(exp *syntax.ParamExp) {
	src, name := r.scope.src, ""
	if exp.Param != nil {
		name = exp.Param.Value
	}
	raw := src.of(exp)
	plain := (raw == "$"+name || raw == "${"+name+"}") &&
		!strings.HasPrefix(src.text[src.span(exp).End:], "[") && // zsh evaluates a subscript
		(name == "?" || name == "$" || syntax.ValidName(name) && name != "_" && !strings.HasPrefix(name, "BASH_"))
	if !plain {
		r.plan.opaque(exp, r.scope, r.at)
	}
	home := r.plan.machine.Home
	value := ""
	switch name {
	case "HOME":
		value = home
	case "PWD":
		value = r.at.dirs[0].real
	case "XDG_CONFIG_HOME":
		value = home + "/.config"
	case "XDG_STATE_HOME":
		value = home + "/.local/state"
	default:
		r.unknown(exp, true, "")
		return
	}
	if name == "HOME" && plain && home != "" && !strings.ContainsAny(home, " \t\n*?[") {
		r.expands |= homed
	} else {
		r.expands |= variable
	}
	r.text, r.pattern = append(r.text, raw...), pathname.AppendEscaped(r.pattern, value)
}

// tilde expands what a shell expands at the start of a word or, in NAME=value, of a value.
func (r *wordReader) tilde(pattern, raw string) string {
	home := r.plan.machine.Home
	if name, value, ok := strings.Cut(pattern, "="); ok {
		zshCommand := name == "" && value != "" && alphanumeric(rune(value[0])) && strings.HasPrefix(raw, "=")
		if zshCommand || syntax.ValidName(strings.TrimSuffix(name, "+")) && pathname.IndexUnescaped(value, "~") >= 0 {
			r.expands |= variable
		}
	}
	if !strings.HasPrefix(pattern, "~") {
		return pattern
	}
	user, _, _ := strings.Cut(pattern[1:], "/")
	rest := pattern[1+len(user):]
	if home != "" && (raw == "~" || strings.HasPrefix(raw, "~/")) {
		r.expands |= homed
		return pathname.Escape(home) + rest
	}
	r.expands |= variable
	switch user {
	case "":
		return pathname.Escape(home) + rest
	case "+":
		return "." + rest
	}
	return pathname.Escape(path.Dir(home)) + "/" + user + rest
}

const maxAlternatives = 256

// alternatives expands the braces in a pattern; a range becomes *. It reports false if there are too many.
func alternatives(pattern string) ([]string, bool) {
	var done []string
	todo := []string{pattern}
	for steps := 0; len(todo) > 0; steps++ {
		if steps > 2*maxAlternatives || len(todo) > maxAlternatives || len(pattern) > pathname.MaxPath {
			return nil, false
		}
		next := todo[0]
		todo = todo[1:]
		open, end := innermostBraces(next)
		if end < 0 {
			done = append(done, next)
			continue
		}
		before, inner, after := next[:open], next[open+1:end], next[end+1:]
		if pathname.IndexUnescaped(inner, ",") < 0 {
			if inner = `\{` + inner + `\}`; strings.Contains(inner, "..") {
				inner = "*"
			}
		}
		for {
			comma := pathname.IndexUnescaped(inner, ",")
			if comma < 0 {
				break
			}
			todo, inner = append(todo, before+inner[:comma]+after), inner[comma+1:]
		}
		todo = append(todo, before+inner+after)
	}
	return done, true
}

func innermostBraces(pattern string) (open, end int) {
	open = -1
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case c == '{':
			open = i
		case c == '}' && open >= 0:
			return open, i
		}
	}
	return -1, -1
}

func alphanumeric(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9'
}

type digest = exchange.Digest

func quote(s string, first bool) string { return exchange.Quote(s, first) }
