package mask

import (
	"slices"
	"strings"

	"approvalbot/core/policy/programs"
)

// field finds the value of a header, or of a key in a config file or in program text, whose name is secret.
func (f *finder) field(start, end int) {
	text := f.text
	closed := skip(text, end, func(c byte) bool { return c == '\\' || c == ']' || c == '[' && at(text, end+1) == ']' || isQuote(c) })
	sign := skip(text, closed, isBlank)
	rest := ahead(text, sign)[sign:]
	switch {
	case at(text, start-1) == '<' && at(text, end) == '>':
		f.value("", end+1, 0)
	case at(text, start-1) == '{' && at(text, start-2) == '$':
		if strings.HasPrefix(rest, ":-") || strings.HasPrefix(rest, ":=") { // ${NAME:-default}
			f.until(sign+2, "}")
		}
	case at(text, start-1) == '[' && strings.HasPrefix(text[end:], "] "): // cache[token] = x
	case closed > end && hasAnyPrefix(rest, ").fill(", ").type(", ").send_keys(", ").sendKeys("): // a browser test
		f.assigned(start, end, sign+strings.IndexByte(rest, '(')+1, false)
	case closed > end && strings.HasPrefix(rest, ">") && strings.Contains(lineBefore(text, start), ` name="`) && strings.Contains(restOfLine(text, sign), "</"):
		f.until(sign+1, "<")
	case strings.HasPrefix(rest, "::"), text[start:end] == "PASS" && !strings.HasPrefix(rest, "="): // a scope, or a test's verdict
	case hasAnyPrefix(rest, ":=", "=>", "?=", "==", "??", "||"):
		f.assigned(start, end, sign+2, hasAnyPrefix(rest, ":=", "?="))
	case strings.HasPrefix(rest, ":"):
		found, blockEnd := len(f.spans), f.blockEnd
		f.assigned(start, end, sign+1, true)
		if len(f.spans) > found {
			f.blockEnd, blockEnd = blockEnd, f.blockEnd // the lines below the key are read a second time
			f.laterLines(start, sign+1, f.spans[len(f.spans)-1])
			f.blockEnd = max(f.blockEnd, blockEnd)
		}
	case strings.HasPrefix(rest, "="):
		f.assigned(start, end, sign+1, true)
	case strings.HasPrefix(rest, "string = "): // var password string = "x"
		f.assigned(start, end, sign+len("string ="), false)
	case f.previous == "define" && closed == end,
		strings.HasPrefix(rest, "(") && hasAnyPrefix(text[start:], "set", "Set") && !programs.EndsIn(text[:end], "cookie"):
		f.assigned(start, end, sign, false) // #define NAME "x", or setName("x")
	case closed > end && strings.HasPrefix(rest, ",") && isFirstOfPair(text, start, end):
		f.assigned(start, end, sign+1, false)
	case f.previous == "name" || f.previous == "key" || f.previous == "Name" || f.previous == "ParameterKey":
		f.siblingValue(closed)
	case sign > closed && f.takesBareValue(start, end):
		f.optionValue(closed)
	}
}

// isFirstOfPair reports whether a quoted name is followed by its value, as in setenv("NAME", "x") or ["X-Api-Key", "x"].
func isFirstOfPair(text string, start, end int) bool {
	before := strings.TrimSuffix(text[:start], "#") // a selector
	if !isQuote(at(before, len(before)-1)) {
		return false
	}
	before = before[:len(before)-1]
	return programs.EndsIn(before, "(", "( ") || strings.HasSuffix(before, "[") && hasAnyPrefix(text[start:end], "X-", "x-")
}

// assigned finds the value after a sign. A value without quotes counts only if bare is set, and is not prose or code.
func (f *finder) assigned(start, end, value int, bare bool) {
	text := f.text
	colon := text[value-1] == ':'
	if colon && bare && f.valueBelow(start, value) {
		return
	}
	value = skip(text, value, isBlank)
	if anchor := skip(text, value+1, isWord); colon && at(text, value) == '&' && anchor > value+1 && isBlank(at(text, anchor)) && at(text, anchor+1) != '=' { // YAML's &name
		value = skip(text, anchor, isBlank)
	}
	// A formatter moves a long string to the next line, which in a diff has its mark.
	first := skip(ahead(text, value), value, func(c byte) bool { return c == '\\' || c == '[' || !colon && strings.IndexByte("(\r\n\t +-", c) >= 0 })
	if strings.IndexByte("bfru", at(text, first)) >= 0 && isQuote(at(text, first+1)) { // Python's b"…"
		first++
	}
	if isQuote(at(text, first)) {
		if text[first] == at(text, first+1) && text[first] == at(text, first+2) { // and its """…"""
			first += 2
		}
		f.afterScheme(first+1, text[first])
		if at(text, value) == '[' {
			f.laterItems(first)
		}
		return
	}
	line := restOfLine(text, value)
	word, more, _ := strings.Cut(line, " ")
	annotation, _, typed := strings.Cut(line, " = ")
	name, alone := text[start:end], more == "" || strings.HasPrefix(strings.TrimLeft(more, " "), "#")
	switch quote := enclosingQuote(text, start); {
	case strings.HasPrefix(word, "`"):
		// With a blank in it, it is more likely a command or a piece of code than a string.
		if inner, _, closed := strings.Cut(word[1:], "`"); closed && !isCode(name, inner) && !programs.SecretName(inner) && !isPath(text, value+1) {
			f.until(value+1, "")
		}
	case !bare || isQuote(at(text, end)) && at(text, end+1) == ':' && !isDigit(at(text, value)):
	case colon && typed && isCode(name, word): // password: str = "x"
		f.assigned(start, end, value+len(annotation)+len(" ="), false)
	case isCode(name, word), alone && isVariable(lineBefore(text, start), text[end:value], word), strings.HasPrefix(word, "{") && !looksRandom(word):
	case colon && programs.EndsIn(name, "cookie") && strings.Contains(word, "=") && enclosingQuote(text, start) == 0:
		f.cookies(value, line)
	case alone && isKey(text, start) && strings.ContainsAny(strings.TrimRight(word, ";,)"), ";&|") && !strings.ContainsAny(word, "\\\"'`${"):
		f.spans = append(f.spans, span{start: value, end: value + len(word)}) // a config file has no operators
	case !colon:
		if alone || looksRandom(word) || strings.ContainsAny(word, "\\\"';") {
			f.afterScheme(value, 0)
		}
	case quote != 0 && !isQuote(at(text, end)):
		f.afterScheme(value, quote)
	case isKey(text, start) && isPhrase(line):
		f.afterScheme(value, '\n')
	case !alone && (word == "A" || word == "An" || word == "The"): // a parameter's description
	case isKey(text, start) || looksRandom(word) || !strings.EqualFold(name, "token") && !strings.EqualFold(name, "secret"):
		f.afterScheme(value, 0) // but "invalid token: expired" is prose
	}
}

// laterItems records the strings that follow the one at i in a list.
func (f *finder) laterItems(i int) {
	text, quote := ahead(f.text, i), f.text[i]
	for {
		closed := skip(text, i+1, func(c byte) bool { return c != quote })
		i = skip(text, closed+1, func(c byte) bool { return c == ',' || c <= ' ' })
		if at(text, closed+1) != ',' || at(text, i) != quote {
			return
		}
		f.value("", i+1, quote)
	}
}

// afterScheme records a value, less the name of an authorization scheme at its start. A quote of '\n' means the whole line.
func (f *finder) afterScheme(value int, quote byte) {
	text := f.text
	scheme := skip(text, value, isAlpha)
	for _, known := range [...]string{"Bearer", "Basic", "Token", "Bot", "Digest", "QQBot", "ApiKey", "OAuth"} {
		if strings.EqualFold(text[value:scheme], known) && isBlank(at(text, scheme)) {
			value = skip(text, scheme, isBlank)
			break
		}
	}
	switch {
	case isPath(text, value):
	case quote == '\n':
		f.until(value, "")
	default:
		f.value("", value, quote)
	}
}

// until records what is left of a line, up to any of the stop characters, a variable or a comment.
func (f *finder) until(start int, stops string) {
	value, _, _ := strings.Cut(restOfLine(f.text, start), " #")
	if i := strings.IndexAny(value, stops+"$`"); i >= 0 {
		value = value[:i]
	}
	if value != "" && !isPlaceholder(value) {
		f.spans = append(f.spans, span{start: start, end: start + len(value)})
	}
}

// cookies records the value of each cookie in a header that starts at i. Attributes such as Path=/ stay.
func (f *finder) cookies(i int, header string) {
	for pair := range strings.SplitSeq(header, "; ") {
		if name, _, _ := strings.Cut(pair, "="); name != pair && !programs.EndsIn(name, "path", "domain", "expires", "max-age", "samesite") {
			f.value("", i+len(name)+1, 0)
		}
		i += len(pair) + len("; ")
	}
}

// siblingValue finds the value in name: DB_PASSWORD, value: x.
func (f *finder) siblingValue(from int) {
	text := ahead(f.text, from)
	key := skip(text, from, func(c byte) bool { return !isAlpha(c) })
	end := skip(text, key, isAlpha)
	if word := text[key:end]; word != "value" && word != "Value" && word != "ParameterValue" {
		return
	}
	sign := skip(text, end, isQuote)
	if at(text, sign) != ':' || !f.valueBelow(key, sign+1) {
		f.value("", skip(text, sign+1, isBlank), 0)
	}
}

// takesBareValue reports whether a name is followed by its value with no sign between them.
func (f *finder) takesBareValue(start, end int) bool {
	name := f.text[start:end]
	before := strings.TrimRight(f.text[max(0, start-maxLookahead):start], " \t")
	switch {
	case programs.EndsIn(before, "ENV", "setenv", "set -x", "set -gx", "set -Ux", "setx", "wifi connect"):
		return name == strings.ToUpper(name)
	case name == "requirepass" || name == "masterauth":
		return true
	case name == "password": // a .netrc, or nmcli
		return strings.Contains(before, "machine ") && strings.Contains(before, "login ") || strings.Contains(before, "wifi connect ")
	}
	command := before[strings.LastIndexAny(before, "\n;|&")+1:]
	return programs.ContainsAny(command, "config set", "configure set", "secrets set", "env:set") ||
		strings.Contains(command, "config ") && at(f.text, start-1) == '.'
}

func notNewline(c byte) bool { return c != '\n' }

// restOfLine returns the line from i on, within maxLookahead and without blanks at its end.
func restOfLine(text string, i int) string {
	i = min(i, len(text))
	return strings.TrimRight(text[i:skip(ahead(text, i), i, notNewline)], " \t\r")
}

// isKey reports whether the word at start is the first on its line, but for indentation and the marks of a list, a diff or grep.
func isKey(text string, start int) bool {
	line := lineBefore(text, start)
	if strings.HasSuffix(text[:start-len(line)], "\\\n") {
		return false
	}
	line = strings.TrimRight(line, " \t")
	return strings.Trim(line, " \t+-#0123456789") == "" || programs.EndsIn(line, ":", "{", ",", ".", `\n`, `\`, `"`, "'")
}

// isPhrase reports whether a line is a few plain words, as a passphrase is and a sentence is not.
func isPhrase(line string) bool {
	line, _, _ = strings.Cut(line, " #")
	return strings.Count(line, " ") < 4 && !strings.ContainsAny(line, ";|&<>(){}'\"\\,")
}

func isType(word string) bool {
	types := []string{"str", "string", "bytes", "int", "bool", "boolean", "number", "any", "secretstr", "'static"}
	return slices.Contains(types, strings.ToLower(strings.TrimLeft(word, "&")))
}

// isCode reports whether what is given to a secret name is an expression, a type or a constant, and so no secret itself.
func isCode(name, word string) bool {
	word = strings.TrimRight(word, ",;)}")
	if hasAnyPrefix(word, "[]byte(", "[]byte{") {
		return true
	}
	switch strings.ToLower(word) {
	case "", "true", "false", "null", "nil", "none", "undefined", "await", "new", "{", "[":
		return true
	}
	path := word[:skip(word, 0, func(c byte) bool { return isIdent(c) || c == '.' })]
	if next := at(word, len(path)); path != "" && (next == '(' || next == '[' || next == '{' && (path+"{" == word || strings.HasSuffix(word, ":"))) && !strings.ContainsAny(path, "0123456789") {
		return true
	}
	first, _, dotted := strings.Cut(path, ".")
	last := path[strings.LastIndexByte(path, '.')+1:]
	return isType(word) || path == word && (strings.EqualFold(word, name) ||
		dotted && (first == "self" || first == "this" || programs.SecretName(last) && !strings.ContainsAny(path, "0123456789")))
}

// isVariable reports whether a bare word with no digit ends a line that is written as only program text is:
// an indented field with a comma, or an assignment in Go.
func isVariable(before, sign, word string) bool {
	name := strings.TrimLeft(strings.TrimSuffix(word, ","), "&*")
	if len(name) > 2*minToken || skip(name, 0, func(c byte) bool { return isAlpha(c) || c == '_' || c == '.' }) < len(name) {
		return false
	}
	tabbed := strings.HasPrefix(strings.TrimLeft(before, "+- "), "\t")
	if strings.HasSuffix(word, ",") {
		return tabbed || strings.HasSuffix(before, "  ")
	}
	return tabbed && (strings.Contains(sign, ":=") || strings.HasSuffix(before, ".") && strings.Contains(sign, "="))
}

// looksRandom reports whether a word has digits, or capitals after its first letter.
func looksRandom(word string) bool {
	return len(word) >= minKnown && strings.ContainsFunc(word[1:], func(r rune) bool { return r < 0x80 && (isDigit(byte(r)) || isUpper(byte(r))) })
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
