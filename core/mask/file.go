package mask

import (
	"strings"

	"approvalbot/core/policy/preset"
	"approvalbot/core/policy/programs"
	"approvalbot/core/policy/shell"
)

// Values is Secrets for the content of a credential, or for a diff of it: it hides every value, whatever its key.
// Keys, a diff's marks and shell syntax stay.
func Values(path, text string) string {
	f := find(text, false)
	f.spans = appendValues(f.spans, text, span{end: len(text)}.of(path))
	return settle(f)
}

// Output hides every value in the output of a command that reads a credential. Any other output is returned as it is.
// On the machine where it ran, follow returns the file that a path leads to. Elsewhere it is nil.
func Output(command, text string, follow func(path string) string) string {
	if text == "" {
		return ""
	}
	sourced, dumps := "", false
	for _, call := range shell.ReadText(command).Calls {
		if call.Role != shell.Runs {
			continue
		}
		name := call.Program.Name
		dumps = dumps || name == "printenv" || len(call.Args()) == 0 && (name == "env" || name == "set" || name == "export")
		paths := programs.Describe(programs.Call{Name: name, Args: shell.Texts(call.Args())}).Paths
		for _, redirect := range call.Redirects {
			if redirect.Flow == shell.FromFile {
				paths = append(paths, programs.Path{Text: redirect.Target.Text})
			}
		}
		for _, p := range paths {
			if follow != nil && !preset.Credential(p.Text) {
				p.Text = follow(p.Text)
			}
			switch {
			case p.Use != programs.Reads || !preset.Credential(strings.TrimRight(p.Text, "*")):
			case name == "source" || name == ".": // that alone prints none of it
				sourced = p.Text
			default:
				return Values(p.Text, text)
			}
		}
	}
	if sourced != "" && dumps {
		return Values(sourced, text)
	}
	return text
}

// scriptCredential is the credential that is a shell script too.
const scriptCredential = ".envrc"

// of returns the stretch as a part of the credential at path. One that is a shell script too is not opaque: its commands must be seen.
func (s span) of(path string) span {
	s.script = strings.HasSuffix(path, scriptCredential)
	s.opaque = !s.script && !s.input
	return s
}

// Listing is Text for a patch of several files or a program's output. Where a header, or the name that grep puts
// before a line, says that text is a credential's, every value in it is hidden. It is not for commands, in which
// a forged header could hide what follows.
func (m *Masker) Listing(text string) string {
	f := m.find(text, true)
	f.spans = appendCredentials(f.spans, text, span{end: len(text)})
	return settle(f)
}

// appendCredentials adds the values in the parts of a listing that come from credentials.
func appendCredentials(spans []span, text string, within span) []span {
	current, start := "", within.start
	for line := range strings.Lines(text[within.start:within.end]) {
		part := span{start: start, end: start + len(line), input: within.input}.of(current)
		start = part.end
		if path, ok := fileHeader(line); ok {
			current = ""
			if preset.Credential(path) {
				current = path
			}
			continue
		}
		name, rest, named := strings.Cut(line, ":")
		switch {
		case current != "":
			spans = appendValues(spans, text, part)
		case named && len(name) < maxLookahead && strings.ContainsAny(name, "./") && !strings.ContainsAny(name, " \t") && !isBlank(at(rest, 0)) && preset.Credential(name):
			part.start = skip(text, part.end-len(rest), func(c byte) bool { return isDigit(c) || c == ':' })
			spans = appendValues(spans, text, part)
		}
	}
	return spans
}

// fileHeader returns the path in a line with which diff, apply_patch or head starts a file.
func fileHeader(line string) (path string, ok bool) {
	for _, start := range [...]string{"diff --git ", "*** Add File: ", "*** Update File: ", "*** Delete File: ", "==> ", "+++ "} {
		if rest, found := strings.CutPrefix(line, start); found {
			rest = strings.TrimSuffix(strings.TrimSpace(rest), " <==")
			if _, after, renamed := strings.Cut(rest, " b/"); renamed && start[0] == 'd' {
				rest = after
			}
			path, _, _ = strings.Cut(rest, "\t") // diff -u adds a time
			return path, path != "/dev/null"
		}
	}
	return "", false
}

// appendValues adds the values on each line of a credential's text. A line with no key is all value.
func appendValues(spans []span, text string, within span) []span {
	for start := within.start; start < within.end; {
		end := start
		for end < within.end && text[end] != '\n' && !strings.HasPrefix(text[end:], `\n`) {
			end++
		}
		if strings.HasPrefix(text[start:end], "@@") { // a hunk's heading is a line of the file
			start += strings.LastIndex(text[start:end], "@@") + len("@@")
		}
		line := text[start:end]
		if !hasAnyPrefix(line, "--- ", "+++ ", "*** ", `\ No newline`, "index ", "new file ", "deleted file ") && !programs.ContainsAny(line, "-----BEGIN", "-----END") &&
			(!within.input || !isCommandLine(line)) {
			value := within
			value.start, value.end = start+valueStart(line), end
			if within.input && at(text, start-1) == '\n' {
				value.line = skip(text, start, isBlank)
			}
			if within.script {
				value.end = skip(text[:end], value.start, func(c byte) bool { return !isOperator(c) })
			}
			if !within.script || at(text, value.start-1) == '=' {
				spans = appendLiterals(spans, text, value)
			}
		}
		start = end + 1
		if at(text, end) == '\\' {
			start++
		}
	}
	return spans
}

// isCommandLine reports whether a line starts a program, should a later command source the credential that it goes to.
func isCommandLine(line string) bool {
	first, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
	return strings.HasPrefix(first, "./") || rest != "" && rest[0] != '=' && first != "export" && first != "login" && isStatement(first)
}

// valueStart returns where the value on a line of a credential starts, or the line's length if it has none.
func valueStart(line string) int {
	start := skip(line, 0, func(c byte) bool { return isBlank(c) || isQuote(c) || strings.IndexByte(`+-#;{[,\`, c) >= 0 })
	rest := strings.TrimRight(line[start:], " \t\r,]}")
	if rest == "" || at(line, start-1) == '[' && strings.HasSuffix(strings.TrimSpace(line), "]") && !strings.ContainsAny(rest, `",`) {
		return len(line) // brackets, or the name of a section
	}
	start += len(rest) - len(strings.TrimPrefix(rest, "export "))
	key := skip(line, start, func(c byte) bool { return isWord(c) || c == '.' })
	sign := skip(line, key, func(c byte) bool { return isBlank(c) || isQuote(c) || c == '\\' })
	value := skip(line, sign+1, isBlank)
	name := line[start:key]
	switch {
	case programs.EndsIn(name, "command", "_process", "helper"): // what a tool will run is not a secret, and must be seen
		return len(line)
	case at(line, sign) == ':' && (sign > key || at(line, sign+1) <= ' '):
		if strings.Trim(line[min(value, len(line)):], "{}[],|>- \r") == "" {
			return len(line)
		}
		return value
	case at(line, sign) == '=' && (strings.Trim(line[sign:], "= \r") != "" || name == strings.ToUpper(name) && len(name) < 2*minToken):
		return value // but base64 ends in = too
	}
	return start
}

// appendLiterals adds a stretch, less the variables and substitutions that a shell would expand in it.
func appendLiterals(spans []span, text string, within span) []span {
	part := within
	for i := within.start; i < within.end; i++ {
		c, next := text[i], at(text, i+1)
		if c == '`' && (!within.opaque || strings.Contains(text[i+1:within.end], "`")) || c == '$' && (next == '(' || next == '{') {
			within.end = i
		} else if c == '$' && (isUpper(next) || !within.opaque && (isAlpha(next) || next == '_')) && !isIdent(at(text, i-1)) {
			part.end = i
			spans = append(spans, part)
			part.start = skip(text, i+1, isIdent)
		}
	}
	part.end = within.end
	if part.end > part.start {
		spans = append(spans, part)
	}
	return spans
}
