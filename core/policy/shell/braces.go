package shell

import (
	"cmp"
	"strings"

	"approvalbot/core/policy/pathname"
)

const maxAlternatives = 256

// Braces expands the braces in a pattern; a range becomes *. It reports false if there are too many.
func Braces(pattern string) ([]string, bool) {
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
			inner = `\{` + inner + `\}`
			if strings.Contains(inner, "..") {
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

// Choices returns the words that a word may stand for, once its braces are expanded and a leading variable
// is replaced by each value that the command itself gives it. They are likely, and never a reason to allow.
func (p *Plan) Choices(w Word) []Word {
	var choices []Word
	for _, w := range p.substituted(w) {
		if w.Expands&Braced == 0 {
			choices = append(choices, w)
			continue
		}
		patterns, few := Braces(w.Pattern)
		if !few || len(choices) > maxAlternatives {
			return append(choices, Word{Pattern: "*", Expands: Variable})
		}
		for _, pattern := range patterns {
			w.Pattern = pattern
			choices = append(choices, w)
		}
	}
	return choices
}

// Sets reports whether the command itself gives a variable a value.
func (p *Plan) Sets(name string) bool { return len(p.values[name]) > 0 }

func (p *Plan) substituted(w Word) []Word {
	name, _, _ := strings.Cut(w.Text, "/")
	values := p.values[strings.Trim(name, "${}")]
	rest, leading := strings.CutPrefix(w.Pattern, "*")
	if !leading || !strings.HasPrefix(name, "$") || len(values) == 0 || len(values) > maxAlternatives {
		return []Word{w}
	}
	var out []Word
	for _, value := range values {
		if strings.HasPrefix(value.Text, "$(mktemp") && strings.IndexAny(value.Text, ");&|") == len(value.Text)-1 {
			value = Word{Text: "/tmp/mktemp"} // the real name does not matter, only that it is temporary
		}
		choice := Word{Text: w.Text, Span: w.Span, Pattern: cmp.Or(value.Pattern, pathname.Escape(value.Text)) + rest}
		choice.Expands = value.Expands | w.Expands&^Variable | Homed // Homed, so that it is read by its pattern
		if strings.ContainsAny(w.Text[len(name):], "$`") {
			choice.Expands |= Variable
		}
		out = append(out, choice)
	}
	return out
}
