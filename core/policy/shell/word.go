package shell

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"approvalbot/core/approval"
	"approvalbot/core/policy/pathname"
)

// Expansion is the set of things that a shell would do to a word.
type Expansion uint8

// The expansions.
const (
	Globbed  Expansion = 1 << iota // * ? [a-z]
	Braced                         // {a,b}
	Homed                          // ~ or $HOME
	Variable                       // anything whose value cannot be known
)

// Word is one word of a command.
type Word struct {
	// Text has its quotes removed. What would be expanded stands as it was written.
	Text string
	// Pattern is set if the word expands: a glob for all that it could become. A backslash marks
	// each quoted character that would be special, and * stands for a value that is not known.
	Pattern string
	Expands Expansion
	Span    approval.Span // in its source
}

// Literal reports whether the shell passes the word on as its Text.
func (w Word) Literal() bool { return w.Expands == 0 }

// Value returns the one string that a word stands for, if that is known.
func (w Word) Value() (string, bool) {
	if w.Expands == Homed {
		return pathname.Unescape(w.Pattern), true
	}
	return w.Text, w.Literal()
}

// Texts returns the Text of each word.
func Texts(words []Word) []string {
	out := make([]string, len(words))
	for i, w := range words {
		out[i] = w.Text
	}
	return out
}

// Joined is the words' texts with a space between each two.
func Joined(words []Word) string { return strings.Join(Texts(words), " ") }

// FirstExpanding returns the index of the first word that is not literal, or -1.
func FirstExpanding(words []Word) int {
	return slices.IndexFunc(words, func(w Word) bool { return !w.Literal() })
}

// wordBuilder gathers one word from its parts.
type wordBuilder struct {
	reader        *reader
	scope         Scope
	at            Place
	text, pattern []byte
	expands       Expansion
	bare          bool // it has a character that is not quoted
}

// word reads a word, along with any command inside it.
func (r *reader) word(w *syntax.Word, sc Scope, at Place) Word {
	span := sc.Source.span(w)
	if len(w.Parts) == 1 {
		if lit, ok := w.Parts[0].(*syntax.Lit); ok && !strings.ContainsAny(lit.Value, `\*?[{~=$`) {
			return Word{Text: lit.Value, Span: span}
		}
	}
	b := wordBuilder{reader: r, scope: sc, at: at}
	b.parts(w.Parts, false)
	out, raw := Word{Text: string(b.text), Span: span}, sc.Source.Text[span.Start:span.End]
	if b.expands == 0 && !b.bare {
		return out
	}
	pattern := b.tilde(string(b.pattern), raw)
	if open := pathname.IndexUnescaped(pattern, "["); open >= 0 && strings.Contains(pattern[open:], "]") {
		b.expands |= Globbed
	}
	if open := pathname.IndexUnescaped(pattern, "{"); open >= 0 {
		inner := pattern[open:max(strings.LastIndexByte(pattern, '}'), open)]
		if pathname.IndexUnescaped(inner, ",") >= 0 || strings.Contains(inner, "..") {
			b.expands |= Braced
		}
	}
	out.Expands = b.expands
	if !out.Literal() {
		out.Pattern = pattern
	}
	return out
}

func (b *wordBuilder) parts(parts []syntax.WordPart, quoted bool) {
	src := b.scope.Source
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			b.lit(part, quoted)
		case *syntax.SglQuoted:
			if part.Dollar {
				// dash reads $'…' as a dollar sign and a plain string, which \' would end.
				b.expands |= Variable
				if strings.Contains(part.Value, `\'`) {
					b.reader.notUnderstood(b.scope, src.span(part), "shells disagree on where this string ends")
				}
				b.unknown(part, strings.Contains(part.Value, `\`), part.Value)
				continue
			}
			b.quoted(part.Value)
		case *syntax.DblQuoted:
			if part.Dollar {
				b.expands |= Variable
			}
			b.parts(part.Parts, true)
		case *syntax.ParamExp:
			b.parameter(part)
		default:
			if subst, ok := part.(*syntax.CmdSubst); ok && quoted {
				if text, constant := b.reader.constantOutput(subst, b.scope, b.at); constant {
					b.quoted(text)
					continue
				}
			}
			b.unknown(part, true, "")
			b.reader.opaque(part, b.scope, b.at)
		}
	}
}

func (b *wordBuilder) lit(lit *syntax.Lit, quoted bool) {
	s := lit.Value
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\' && i+1 < len(s) && (!quoted || strings.IndexByte("$`\"\\\n", s[i+1]) >= 0):
			i++
			if s[i] != '\n' {
				b.quoted(s[i : i+1])
			}
		case c == '$' && zshFlag(cmp.Or(s[i+1:], b.scope.Source.Text[b.scope.Source.span(lit).End:])):
			b.reader.notUnderstood(b.scope, b.scope.Source.span(lit), "zsh would expand this dollar sign")
			fallthrough
		case quoted:
			b.quoted(s[i : i+1])
		case c == '\\':
			b.reader.notUnderstood(b.scope, b.scope.Source.span(lit), "shells disagree on a backslash that ends the text")
			b.quoted(s[i : i+1])
		default:
			if c == '*' || c == '?' {
				b.expands |= Globbed
			}
			b.text, b.pattern, b.bare = append(b.text, c), append(b.pattern, c), true
		}
	}
}

// zshFlag reports whether what follows a dollar sign is plain text to bash and a variable to zsh.
func zshFlag(rest string) bool { return rest != "" && strings.IndexByte("=~^+", rest[0]) >= 0 }

func (b *wordBuilder) quoted(s string) {
	b.text, b.pattern = append(b.text, s...), append(b.pattern, pathname.Escape(s)...)
}

// unknown adds a part whose value is anything at all or, if it is not open, just value.
func (b *wordBuilder) unknown(part syntax.Node, open bool, value string) {
	b.expands |= Variable
	if !open {
		b.quoted(value)
		return
	}
	b.text, b.pattern = append(b.text, b.scope.Source.of(part)...), append(b.pattern, '*')
}

// parameter accepts $NAME and ${NAME}. Every other form can assign, or evaluate text as code.
func (b *wordBuilder) parameter(exp *syntax.ParamExp) {
	src, name := b.scope.Source, ""
	if exp.Param != nil {
		name = exp.Param.Value
	}
	raw := src.of(exp)
	plain := (raw == "$"+name || raw == "${"+name+"}") &&
		!strings.HasPrefix(src.Text[src.span(exp).End:], "[") && // zsh evaluates a subscript
		(name == "?" || name == "$" || syntax.ValidName(name) && name != "_" && !strings.HasPrefix(name, "BASH_"))
	if !plain {
		b.reader.opaque(exp, b.scope, b.at)
	}
	home := b.reader.files.Machine.Home
	value := ""
	switch name {
	case "HOME":
		value = home
	case "PWD":
		value = b.at.Dirs[0].Real
	case "XDG_CONFIG_HOME":
		value = home + "/.config"
	case "XDG_STATE_HOME":
		value = home + "/.local/state"
	default:
		b.unknown(exp, true, "")
		return
	}
	if name == "HOME" && plain && home != "" && !strings.ContainsAny(home, " \t\n*?[") {
		b.expands |= Homed
	} else {
		b.expands |= Variable
	}
	b.text, b.pattern = append(b.text, raw...), append(b.pattern, pathname.Escape(value)...)
}

// tilde expands what a shell expands at the start of a word or, in NAME=value, of a value.
func (b *wordBuilder) tilde(pattern, raw string) string {
	home := b.reader.files.Machine.Home
	if name, value, ok := strings.Cut(pattern, "="); ok {
		zshCommand := name == "" && value != "" && syntax.ValidName("x"+value[:1]) && value[0] != '_' && strings.HasPrefix(raw, "=")
		if zshCommand || syntax.ValidName(strings.TrimSuffix(name, "+")) && pathname.IndexUnescaped(value, "~") >= 0 {
			b.expands |= Variable
		}
	}
	if !strings.HasPrefix(pattern, "~") {
		return pattern
	}
	user, _, _ := strings.Cut(pattern[1:], "/")
	rest := pattern[1+len(user):]
	if home != "" && (raw == "~" || strings.HasPrefix(raw, "~/")) {
		b.expands |= Homed
		return pathname.Escape(home) + rest
	}
	b.expands |= Variable
	switch user {
	case "":
		return pathname.Escape(home) + rest
	case "+":
		return "." + rest
	}
	return pathname.Escape(path.Dir(home)) + "/" + user + rest
}
