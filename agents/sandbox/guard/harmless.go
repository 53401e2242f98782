package guard

import (
	"slices"
	"strings"
)

// harmlessEdit reports whether two texts of a git config differ only in settings that start no program.
// The project's own repository cannot gain a remote either, since a later push or fetch would go there.
func harmlessEdit(before, after string, own bool) bool {
	return slices.Equal(unsafeLines(before, own), unsafeLines(after, own))
}

// unsafeLines returns, each with its section, every line that is not plainly harmless.
// It is no parser: whatever it does not recognise has to stay just as it was.
func unsafeLines(config string, own bool) (lines []string) {
	header, section := "", ""
	continued := false
	for line := range strings.Lines(config) {
		text := strings.Trim(line, " \t\r\n")
		name, isHeader := sectionOf(text)
		switch {
		case continued:
			lines = append(lines, header+"\n"+line)
			if strings.Contains(text, "[") {
				header, section = line, "" // after a comment, git reads this as a header
			}
		case text == "":
		case isHeader:
			header, section = text, name
		case text[0] == '[':
			header, section = text, ""
			lines = append(lines, line)
		case !harmlessSetting(section, text, own):
			lines = append(lines, header+"\n"+line)
			if strings.Contains(strings.Split(text, "=")[0], "[") {
				section = "" // a header can follow a byte-order mark or a carriage return
			}
		}
		continued = strings.HasSuffix(text, `\`)
	}
	return lines
}

// sectionOf reads a line that is exactly [name] or [name "subsection"]. A subsection becomes a star.
func sectionOf(line string) (string, bool) {
	inner, opened := strings.CutPrefix(line, "[")
	inner, closed := strings.CutSuffix(inner, "]")
	name, sub, hasSub := strings.Cut(inner, ` "`)
	if !opened || !closed || name == "" || strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz") != "" {
		return "", false
	}
	if !hasSub {
		return strings.ToLower(name), true
	}
	sub, quoted := strings.CutSuffix(sub, `"`)
	return strings.ToLower(name) + ".*", quoted && plain(sub)
}

func plain(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' })
}

func harmlessSetting(section, line string, own bool) bool {
	key, value, _ := strings.Cut(line, "=")
	if !plain(line) {
		return false
	}
	switch section + "." + strings.ToLower(strings.TrimRight(key, " ")) {
	case "core.repositoryformatversion", "core.filemode", "core.bare", "core.logallrefupdates", "core.symlinks", "core.ignorecase",
		"core.autocrlf", "core.eol", "core.quotepath", "core.sparsecheckout", "core.sparsecheckoutcone", "extensions.objectformat",
		"user.name", "user.email", "init.defaultbranch", "pull.rebase", "pull.ff", "color.ui", "advice.detachedhead",
		"branch.*.merge", "branch.*.rebase", "branch.*.description":
		return true
	case "branch.*.remote":
		return !strings.ContainsAny(value, ":/")
	case "remote.*.url", "remote.*.fetch", "remote.*.tagopt":
		return !own && !strings.Contains(value, "::")
	}
	return false
}

// harmlessRebase reports whether a rebase's list has no step that runs a command. Such a step is "exec" or "x".
func harmlessRebase(list string) bool {
	for line := range strings.Lines(list) {
		if step := strings.TrimSpace(line); strings.HasPrefix(step, "x") || strings.HasPrefix(step, "exec") {
			return false
		}
	}
	return true
}
