// Package pathname compares paths, follows their links and expands globs. Its callers supply the files,
// so that it works on another machine's as well.
package pathname

import (
	"path"
	"strings"
	"unicode/utf8"
)

// MaxPath is the length past which no kernel takes a path.
const MaxPath = 4096

// Within reports whether the clean path name is dir or lies below it. Nothing is within an empty dir.
func Within(name, dir string) bool {
	rest, ok := strings.CutPrefix(name, dir)
	return ok && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}

// ASCII reports whether a name reads the same in every locale.
func ASCII(name string) bool {
	return !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf })
}

var escaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`, ",", `\,`, "~", `\~`)

// Escape returns the glob that matches only s. It has a backslash before each character that a shell would expand.
func Escape(s string) string { return escaper.Replace(s) }

// IndexUnescaped returns the index of the first of chars that has no backslash before it, or -1.
func IndexUnescaped(pattern, chars string) int {
	for i := 0; i < len(pattern); i++ {
		if pattern[i] == '\\' {
			i++
		} else if strings.IndexByte(chars, pattern[i]) >= 0 {
			return i
		}
	}
	return -1
}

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

// Base is what follows the last slash.
func Base(name string) string { return name[strings.LastIndexByte(name, '/')+1:] }

// Parent is path.Dir for a path that is already clean and absolute.
func Parent(name string) string { return name[:max(strings.LastIndexByte(name, '/'), 1)] }

// Join gives the clean path that name stands for in dir, going by the names alone.
func Join(dir, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(dir, name)
}

// Anchor makes a configured path absolute: ~/ is the home folder, and a relative one is in the project.
// It returns "" for a path in a home folder that is not known.
func Anchor(name, home, project string) string {
	rest, inHome := strings.CutPrefix(name, "~/")
	switch {
	case !inHome:
		return Join(project, name)
	case home == "":
		return ""
	}
	return path.Join(home, rest)
}
