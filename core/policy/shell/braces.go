package shell

import (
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
