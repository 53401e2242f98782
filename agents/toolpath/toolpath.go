// Package toolpath finds the files that a tool's arguments may name. It errs towards
// seeing one, which can only make policy stricter about credentials and the bot's files.
package toolpath

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"approvalbot/core/policy/arguments"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
	"approvalbot/core/policy/preset"
	"approvalbot/core/policy/programs"
)

// MaxBytes is the longest string that can name a file.
const MaxBytes = 4096

// InArguments returns the strings in a tool's arguments that seem to name files.
func InArguments(values arguments.Values, home string) ([]string, error) {
	var paths []string
	depth := values.Walk(func(key, text string) { paths = append(paths, guess(key, text, home)...) })
	if depth > exchange.MaxNesting {
		return nil, fmt.Errorf("the arguments are nested more than %d levels deep", exchange.MaxNesting)
	}
	return Distinct(paths), nil
}

// guess returns the paths that text may stand for as the argument key of an unknown tool.
func guess(key, text, home string) []string {
	if len(text) > MaxBytes || strings.Contains(Trim(text), "\n") {
		return nil
	}
	rooted := strings.HasPrefix(text, "/") || text == "~" || strings.HasPrefix(text, "~/") || filePath(text) != ""
	if !rooted && !programs.PathName(key) {
		return nil
	}
	return Readings(text, home)
}

// filePath returns the path of a file: URL, and nothing for other text.
func filePath(text string) string {
	if u, err := url.Parse(text); err == nil && u.Scheme == "file" {
		return u.Path
	}
	return ""
}

// Readings returns a path as given, and as the tools that tidy it up first would read it.
func Readings(path, home string) []string {
	tidied := strings.TrimPrefix(strings.TrimPrefix(Trim(path), "@"), "file://")
	decoded, err := url.PathUnescape(tidied)
	if err != nil {
		decoded = tidied
	}
	return Distinct([]string{ExpandHome(path, home), ExpandHome(tidied, home), ExpandHome(decoded, home), filePath(path)})
}

// Credential returns the first of the paths that is a credential, or that leads to one from cwd, or else "".
func Credential(cwd string, paths ...string) string {
	for _, path := range paths {
		if preset.Credential(path) || preset.Credential(host.RealPath(Absolute(cwd, path))) {
			return path
		}
	}
	return ""
}

// Distinct drops the empty and the repeated from list.
func Distinct(list []string) []string {
	seen := map[string]bool{"": true}
	return slices.DeleteFunc(list, func(s string) bool {
		repeated := seen[s]
		seen[s] = true
		return repeated
	})
}

// Trim removes what either Rust or JavaScript takes for white space.
func Trim(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
}

// Absolute resolves path against dir. Unlike filepath.Join, it leaves any .. for whoever follows the links.
func Absolute(dir, path string) string {
	if strings.HasPrefix(path, "/") {
		return path
	}
	return strings.TrimSuffix(dir, "/") + "/" + path
}

// ExpandHome replaces a leading ~ with home.
func ExpandHome(path, home string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return cmp.Or(home, "/") + path[1:]
	}
	return path
}
