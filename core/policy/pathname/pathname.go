// Package pathname compares paths and quotes them for globs. It goes by their text, and touches no file.
package pathname

import "strings"

// Within reports whether the clean path name is dir or lies below it. Nothing is within an empty dir.
func Within(name, dir string) bool {
	rest, ok := strings.CutPrefix(name, dir)
	return ok && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}

// AppendEscaped appends s with a backslash before each character that a shell would expand.
func AppendEscaped(to []byte, s string) []byte {
	for i := range len(s) {
		switch s[i] {
		case '\\', '*', '?', '[', ']', '{', '}', ',', '~':
			to = append(to, '\\')
		}
		to = append(to, s[i])
	}
	return to
}

// Escape returns the glob that matches only s.
func Escape(s string) string { return string(AppendEscaped(nil, s)) }

// Unescape undoes Escape.
func Unescape(pattern string) string {
	if !strings.Contains(pattern, `\`) {
		return pattern
	}
	out := make([]byte, 0, len(pattern))
	for i := 0; i < len(pattern); i++ {
		if pattern[i] == '\\' && i+1 < len(pattern) {
			i++
		}
		out = append(out, pattern[i])
	}
	return string(out)
}
