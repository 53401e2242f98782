package effect

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/programs"
	"approvalbot/core/policy/shell"
)

// HookSettings are where agents keep what makes them ask, below a home folder or a project.
var HookSettings = []string{
	".claude/settings.json", ".claude/settings.local.json", ".codex/hooks.json", ".codex/config.toml",
	".gemini/settings.json", ".cursor/hooks.json", ".config/opencode", ".opencode/plugin", ".opencode/plugins",
	"opencode.json", "opencode.jsonc", "managed-settings.json", "etc/claude-code", "etc/codex", "etc/gemini-cli", "etc/cursor",
}

// defaultHomes are the bot's folders when nothing names others.
var defaultHomes = []string{".config/approvalbot", ".local/state/approvalbot", "Application Support/approvalbot", "etc/approvalbot", "var/lib/approvalbot"}

const (
	ownFiles  = "the bot's own config or state"
	hookFiles = "an agent's hook settings"
)

// guard recognises what no rule may allow. Names are compared without case, as macOS does.
type guard struct {
	*lookup.Files
	gateway []string // the gateway's own paths; the requester's are in Machine
	cleared string   // the last working folder that was found to be nothing special
}

// protects says what a clean, absolute path is part of, or "" if it is nothing special.
func (g *guard) protects(file string, how programs.Reach) string {
	for _, list := range [...][]string{g.gateway, g.Machine.Protected} {
		for _, own := range list {
			if withinFold(file, own) || how != programs.Shallow && withinFold(own, file) {
				return ownFiles
			}
		}
	}
	if self := g.Machine.Self; withinFold(file, self) || how == programs.ChangesTree && withinFold(self, file) {
		return "the bot's own executable"
	}
	if what := knownByName(file, how); what != "" {
		return what
	}
	if how == programs.ChangesTree && withinFold(g.Machine.Home, file) {
		return hookFiles
	}
	return ""
}

func withinFold(p, dir string) bool {
	return dir != "" && len(p) >= len(dir) && (len(p) == len(dir) || p[len(dir)] == '/' || dir == "/") &&
		strings.EqualFold(p[:len(dir)], dir)
}

// knownByName finds the bot's usual folders and agents' hook settings, wherever in a path they start.
func knownByName(file string, how programs.Reach) string {
	if !pathname.ASCII(file) {
		file = strings.ToUpper(file) // gives a letter such as the long s the length of its plain form
	}
	for i := range len(file) - 1 {
		if i > 0 && file[i-1] != '/' {
			continue
		}
		rest := file[i:]
		for _, name := range defaultHomes {
			if withinFold(rest, name) {
				return ownFiles
			}
		}
		for _, name := range HookSettings {
			if withinFold(rest, name) || how != programs.Shallow && rest[0] == '.' && withinFold(name, rest) && !strings.EqualFold(rest, ".config") {
				return hookFiles
			}
		}
	}
	return ""
}

// named checks a path both as written and with its links followed.
func (g *guard) named(dir, name string, how programs.Reach) string {
	resolved, _ := g.Resolve(dir, name)
	what := g.protects(resolved, how)
	if what == "" && (path.IsAbs(name) && resolved != name || !strings.HasSuffix(resolved, name) || !pathname.Within(resolved, dir)) {
		what = g.protects(pathname.Join(dir, name), how)
	}
	return what
}

// word checks everything that a word could name from dir.
func (g *guard) word(dir string, w shell.Word, how programs.Reach) (what string) {
	if strings.Contains(w.Text, "APPROVALBOT_") && w.Expands&shell.Variable != 0 {
		return ownFiles
	}
	what = g.mentioned(w.Text)
	if what != "" || !g.Spend(1, w.Text) {
		return what
	}
	if w.Literal() {
		for _, name := range pathsIn(w.Text) {
			if what == "" && name != "" {
				what = g.named(dir, name, how)
			}
		}
		return what
	}
	patterns := []string{w.Pattern}
	if w.Expands&shell.Braced != 0 {
		var few bool
		patterns, few = shell.Braces(w.Pattern)
		if !few {
			g.Fail(w.Text, lookup.ErrTooManyNames)
		}
	}
	if rest, ok := strings.CutPrefix(w.Pattern, "*/"); ok && w.Expands&shell.Variable != 0 && (rest != "" || how == programs.ChangesTree) {
		patterns = append(patterns, "~/"+rest, "/"+rest) // the variable may be the home folder, or empty
	}
	for _, pattern := range patterns {
		for _, pattern := range pathsIn(pattern) {
			// Such a word is text, not a path, unless a wildcard shortens it.
			if pattern == "" || len(pattern) > pathname.MaxPath && w.Expands&shell.Globbed == 0 {
				continue
			}
			if rest, ok := strings.CutPrefix(pattern, "~/"); ok {
				pattern = pathname.Escape(g.Machine.Home) + "/" + rest
			}
			if stars := strings.Index(pattern, "**"); stars >= 0 && w.Expands&shell.Globbed != 0 && what == "" {
				// In zsh it goes to any depth.
				top := pattern[:strings.LastIndexByte(pattern[:stars], '/')+1]
				g.Glob(dir, top+".", func(file string) { what = cmp.Or(what, g.protects(file, programs.ReadsTree)) })
			}
			// A word that is only a variable says nothing about which file it names.
			if pattern != "*" || w.Expands&shell.Variable == 0 {
				g.Glob(dir, pattern, func(file string) { what = cmp.Or(what, g.protects(file, how)) })
			}
			// A pattern that matches nothing is passed on as it is.
			if w.Expands&shell.Globbed != 0 && what == "" {
				what = g.named(dir, pathname.Unescape(pattern), how)
			}
		}
	}
	return what
}

// pathsIn returns the parts of an argument that a program may take for a path: itself, and what follows
// --file=, -f or @. Those that do not apply are empty.
func pathsIn(arg string) (paths [3]string) {
	flag := strings.HasPrefix(arg, "-")
	if !flag || strings.ContainsAny(arg, "/*?[") {
		paths[0] = arg
	}
	for i := range len(arg) {
		if arg[i] == '=' || arg[i] == '@' {
			paths[1] = strings.TrimPrefix(arg[i+1:], "@")
			break
		}
	}
	if flag && len(arg) > 3 && arg[1] != '-' && strings.ContainsAny(arg, "./") {
		paths[2] = arg[2:]
	}
	return paths
}

// mentioned finds a protected path inside other text, such as inline code.
func (g *guard) mentioned(text string) string {
	if !strings.Contains(text, "/") {
		return ""
	}
	mentions := func(name string) bool {
		for rest, found := text, name != ""; found; {
			_, rest, found = strings.Cut(rest, name)
			if found && (rest == "" || !nameByte(rest[0])) {
				return true
			}
		}
		return false
	}
	if slices.ContainsFunc(g.gateway, mentions) || slices.ContainsFunc(g.Machine.Protected, mentions) {
		return ownFiles
	}
	if !strings.HasPrefix(text, ".") && !strings.Contains(text, "/.") && !strings.ContainsAny(text, " '\"=:") {
		return ""
	}
	// Of the names that count in any folder, only the hidden ones are distinct enough to look for in text.
	hidden := func(name string) bool { return name[0] == '.' && mentions(name) }
	switch {
	case slices.ContainsFunc(defaultHomes, hidden):
		return ownFiles
	case slices.ContainsFunc(HookSettings, hidden):
		return hookFiles
	}
	return ""
}

func nameByte(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '.' || c == '-' || c == '_'
}
