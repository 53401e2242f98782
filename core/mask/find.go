package mask

import (
	"slices"
	"strings"

	sh "mvdan.cc/sh/v3/syntax"

	"approvalbot/core/policy/preset"
	"approvalbot/core/policy/programs"
)

// maxLookahead bounds how far the finder reads ahead to judge one word, which keeps the search linear.
const maxLookahead = 256

// finder looks once at each word of a text, and at what follows the word.
type finder struct {
	text  string
	spans []span
	// lastValue, for each kind of quote, tokenEnd and blockEnd keep a stretch from being searched again for each word in it.
	lastValue          [3]span
	tokenEnd, blockEnd int
	// previous is the word before the current one.
	previous string
	// parent is the last key whose value is a mapping.
	parent span
	// manifest means that the text holds a Kubernetes Secret.
	manifest bool
	// relays means that some word names a program or a tool's argument which hands text to a shell,
	// and notRun that no shell is given this text.
	relays, notRun bool
	command        command
	// grouped are the inputs of the commands since the last { of a group.
	grouped []span
}

func find(text string, notRun bool) *finder {
	f := &finder{text: text, notRun: notRun, manifest: strings.Contains(text, "kind: Secret")}
	for i := 0; i < len(text); {
		if !isWord(text[i]) || isRemovalMark(text, i) {
			i = f.punctuation(i)
			continue
		}
		end := skip(text, i, isWord)
		f.word(i, end)
		// After a backslash, the first letter may be an escape: "a\ntoken=x".
		if at(text, i-1) == '\\' && end > i+1 && strings.IndexByte("nrt", text[i]) >= 0 {
			f.tokenEnd = min(f.tokenEnd, i)
			f.word(i+1, end)
		}
		i = end
	}
	f.endCommand(len(text))
	f.privateKeys()
	return f
}

func (f *finder) word(start, end int) {
	if start >= f.tokenEnd {
		f.token(start, end)
	}
	f.relays = f.relays || at(f.text, start-1) != '.' && programs.RunsText(f.text[start:end]) ||
		isCommandName(f.text[start:end]) && strings.HasPrefix(f.text[end:], `":`)
	f.argument(start, end)
	if strings.HasPrefix(f.text[end:], "://") {
		f.address(end + len("://"))
	} else {
		f.keyed(start, end)
	}
	f.stated(start, end)
	f.previous = f.text[start:end]
	if opensMapping(f.text, end) {
		f.parent = span{start: start, end: end, name: f.previous}
	}
}

// punctuation reads what is not a word, and returns where to go on.
func (f *finder) punctuation(i int) int {
	text := f.text
	switch c := text[i]; {
	case c == '\x1b' && at(text, i+1) == '[': // a terminal's colour code, which would otherwise join the next word
		return skip(text, i+2, func(c byte) bool { return isDigit(c) || c == ';' }) + 1
	case c == '{' && at(text, i+1) <= ' ':
		f.grouped = nil
	case c == '}':
		f.parent = span{}
		f.endGroup(i)
	case c == '@':
		f.dataSource(i)
	default:
		return f.operator(i)
	}
	return i + 1
}

// keyed finds a value that the word before it marks as secret.
func (f *finder) keyed(start, end int) {
	text, word := f.text, f.text[start:end]
	next, after := at(text, end), skip(text, end, isBlank)
	secret := programs.SecretName(word) || f.endsSecretPath(start, end)
	switch {
	case next == '=' && (secret || inQuery(text, start) && secretParameter(word)):
		if at(text, end+1) == '>' || at(text, end+1) == '=' {
			f.field(start, end)
		} else if !isKeywordArgument(word, ahead(text, end)[end+1:]) && !programs.EndsIn(text[:start], "alias ", "alias.") { // an alias's value is code
			f.value(word, end+1, 0)
		}
	case isOption(word) && secret && nextArgument(text, end) > end && (!isQuote(next) || isQuote(at(text, start-1))):
		f.optionValue(end)
	case isBlank(next) && (word == "Bearer" || word == "Basic"):
		if value := text[after:skip(ahead(text, after), after, isTokenByte)]; len(value) >= minToken && (word == "Bearer" || looksRandom(value)) {
			f.value("", after, 0)
		}
	case word == "pass" && next == ':' && isOption(f.previous): // openssl -passin pass:x
		f.value("", end+1, enclosingQuote(text, start))
	case strings.EqualFold(word, "by") && endsInIdentified(text[:start]):
		if !f.sqlString(end) && !strings.HasPrefix(text[after:], "PASSWORD") && word == "BY" {
			f.value("", after, 0)
		}
	case strings.EqualFold(word, "password") && f.sqlString(end):
	case strings.EqualFold(word, "for") && strings.EqualFold(f.previous, "password"): // SET PASSWORD FOR user = 'x'
		if equals := strings.IndexByte(restOfLine(text, end), '='); equals >= 0 {
			f.sqlString(end + equals + 1)
		}
	case word == "p" && next == ':' && f.command.passwords.Attached == "/p:" && at(text, start-1) == '/':
		f.value("", end+1, enclosingQuote(text, start-1))
	case f.manifest && next == ':' && (word == "data" || word == "stringData"):
		f.everyValue(start, end)
	case next == '/' && (f.command.passwords.Logon || strings.HasSuffix(text[:start], ":thin:")) && strings.IndexByte(` ='":`, at(text, start-1)) >= 0: // user/password@host
		f.command.passwords.Logon = false
		f.until(skip(text, end+1, func(c byte) bool { return isQuote(c) || c == '\\' }), `@ '";|&<>`)
	case word == "auth" && strings.HasPrefix(text[end:], "=("), next == '(' && (word == "login" || programs.EndsIn(word, "basicauth")): // auth=("user", "password")
		call, _, _ := strings.Cut(restOfLine(text, end), ")")
		if comma := strings.IndexByte(call, ','); comma >= 0 {
			f.assigned(start, end, end+comma+1, false)
		}
	case secret || word == "auth" && isQuote(next) || word == "pass" && hasAnyPrefix(text[end:], `": "`, `":"`) ||
		word == "pass" && isKey(text, start) && strings.IndexByte(":=", at(text, after)) >= 0:
		f.field(start, end)
	case strings.EqualFold(strings.TrimLeft(word, "-"), "key") || programs.EndsIn(word, "webhook", "webhook_url", "webhookurl"):
		f.randomValue(end)
	case isNumberName(word):
		f.number(start, end)
	}
}

// isKeywordArgument reports whether what follows name= is code that ends a call's argument, as in f(token=self.token).
func isKeywordArgument(name, rest string) bool {
	end := skip(rest, 0, func(c byte) bool { return isIdent(c) || c == '.' })
	return end > 0 && hasAnyPrefix(rest[end:], ",", ")") && isCode(name, rest[:end])
}

// opensMapping reports whether the key that ends at i is followed by a brace or by the end of its line.
func opensMapping(text string, i int) bool {
	colon := skip(text, i, func(c byte) bool { return isQuote(c) || c == '\\' })
	return at(text, colon) == ':' && hasAnyPrefix(text[skip(text, colon+1, isBlank):], "{", "\n", "\r", `\n`)
}

// endsSecretPath reports whether a word names a secret together with the one before its dot, as in api.key,
// or with the key that it stands under.
func (f *finder) endsSecretPath(start, end int) bool {
	word, after := f.text[start:end], f.text[skip(f.text, end, func(c byte) bool { return isQuote(c) || c == '\\' }):]
	if at(f.text, start-1) != '.' {
		return strings.HasPrefix(after, ":") && member(f.parent.name, word) != word && f.underParent(start, end)
	}
	return (word == "key" || word == "pin" || word == "pass" || word == "pw") &&
		hasAnyPrefix(after, "=", " = ", ": ") && programs.SecretName(f.previous+"."+word)
}

// underParent reports whether a key is in the parent's mapping: within its braces, or indented below it and in no list.
func (f *finder) underParent(start, end int) bool {
	if strings.Contains(restOfLine(f.text, f.parent.end), "{") {
		return true
	}
	outer, _ := f.beforeKey(f.parent.start, f.parent.end)
	inner, _ := f.beforeKey(start, end)
	inList := strings.Contains(ahead(f.text[:start], f.parent.end)[f.parent.end:], " - ")
	return len(inner) > len(outer) && (!inList || !holdsSecrets(f.parent.name))
}

// minPIN is the fewest digits of a PIN.
const minPIN = 4

// isNumberName reports whether a name is that of a secret only if its value is a number: a pin may be a chip's, or a version.
func isNumberName(name string) bool {
	for _, kind := range [...]string{"pin", "pincode", "pin_code", "otp", "totp", "otp_code", "mfa_code", "cvv", "cvc"} {
		if i := len(name) - len(kind); programs.EndsIn(name, kind) && (!isAlpha(at(name, i-1)) || isUpper(name[i]) && !isUpper(name[i-1])) {
			return true
		}
	}
	return false
}

func isSecretNumber(name, value string) bool {
	const cardCode = 3
	return isNumberName(name) && strings.Trim(value, "0123456789") == "" && (len(value) >= minPIN || len(value) == cardCode && programs.EndsIn(name, "cvv", "cvc"))
}

// number records the value of a PIN or the like.
func (f *finder) number(start, end int) {
	text := ahead(f.text, end)
	value := skip(text, end, func(c byte) bool { return isBlank(c) || isQuote(c) || strings.IndexByte(`:=\]`, c) >= 0 })
	digits := text[value:skip(text, value, isTokenByte)]
	if (isOption(text[start:end]) || strings.ContainsAny(text[end:value], ":=")) && isSecretNumber(text[start:end], digits) {
		f.spans = append(f.spans, span{start: value, end: value + len(digits)})
	}
}

// randomValue is for a name that only may be a secret's. It records the end of a value that is long and random.
func (f *finder) randomValue(end int) {
	text := ahead(f.text, end)
	start := skip(text, end, func(c byte) bool { return isBlank(c) || isQuote(c) || c == ':' || c == '=' })
	end = skip(text, start, func(c byte) bool { return isBase64(c) || isTokenByte(c) || c == ':' })
	if strings.Contains(text[start:end], "://") {
		start += strings.LastIndexByte(text[start:end], '/') + 1
	}
	if value := text[start:end]; len(value) >= minToken && strings.ContainsAny(value, "0123456789") && !strings.ContainsAny(value, "./_") {
		f.spans = append(f.spans, span{start: start, end: end})
	}
}

// isRemovalMark reports whether the byte at i is the dash with which a diff starts a line.
func isRemovalMark(text string, i int) bool {
	return text[i] == '-' && (i == 0 || text[i-1] == '\n' && at(text, i-2) != '\\') && at(text, i+1) != '-'
}

func isOption(word string) bool { return strings.HasPrefix(word, "-") }

func inQuery(text string, start int) bool {
	return at(text, start-1) == '?' || at(text, start-1) == '&'
}

// secretParameter knows the names that mean a secret only in a URL's query.
func secretParameter(name string) bool {
	return slices.Contains([]string{"key", "sig", "signature", "Signature", "pass", "pw", "auth", "jwt"}, name)
}

// optionValue records the argument after an option. The option may take no value: another option or a path is not one.
func (f *finder) optionValue(end int) {
	value := nextArgument(f.text, end)
	// BuildKit's --secret id=… names a secret.
	if value > end && !hasAnyPrefix(f.text[skip(f.text, value, isQuote):], "-", "id=") && !isPath(f.text, value) {
		f.value("", value, 0)
	}
}

// nextArgument returns where the argument after the one that ends at i starts, or i if there is none.
// The two may be words of a command, or items of a list in program text or YAML.
func nextArgument(text string, i int) int {
	text = ahead(text, i)
	closed := skip(text, i, func(c byte) bool { return isQuote(c) || c == '\\' && isQuote(at(text, i+1)) })
	next := skip(text, closed, isBlank)
	isGap := func(c byte) bool { return c <= ' ' || c == '+' || c == '-' } // with a diff's marks
	switch rest := text[next:]; {
	case strings.HasPrefix(rest, "\\\n"):
		return skip(text, next+2, isBlank)
	case closed > i && strings.HasPrefix(rest, ","):
		if item := skip(text, next+1, isGap); hasAnyPrefix(text[item:], `"`, `'`, `\"`) {
			return item
		}
	case hasAnyPrefix(rest, "\n", "\r\n"):
		item := skip(text, next, isGap)
		if strings.HasSuffix(text[:item], "- ") && hasAnyPrefix(strings.TrimLeft(lineBefore(text, i), "+ "), "- ", "-- ") {
			return item
		}
	case next > closed:
		return next
	}
	return i
}

// isPath reports whether the word at start names files, which an approver must see.
// Base64 may start with a slash too, but has capitals.
func isPath(text string, start int) bool {
	start = skip(text, start, isQuote)
	first := text[start:skip(text, min(start+1, len(text)), isIdent)]
	if first == "." || first == "*" || first == "~" {
		return strings.IndexByte("/.* \t\n\x00'\";", at(text, start+1)) >= 0
	}
	return first == "" || first[0] == '/' && (first == strings.ToLower(first) || first == "/Users")
}

func enclosingQuote(text string, start int) byte {
	if c := at(text, start-1); isQuote(c) {
		return c
	}
	return 0
}

// value records the value at start, up to the given quote or one that it opens with.
func (f *finder) value(name string, start int, quote byte) {
	text := f.text
	if quote == 0 {
		if (at(text, start) == '\\' || at(text, start) == '$') && isQuote(at(text, start+1)) {
			start++
		}
		if isQuote(at(text, start)) {
			quote = text[start]
			start++
		}
	}
	if quote != 0 && closesString(text, start-1) || isPlaceholder(text[min(start, len(text)):]) {
		return
	}
	last := &f.lastValue[1+strings.IndexByte(`"'`, quote)]
	end := start
	if last.start <= start {
		end = max(start, last.end)
	}
	escapes := quote == '"' && at(text, start-1) == '"' && at(text, start-2) != '\\'
	for end < len(text) && !f.endsValue(end, quote) {
		if escapes && text[end] == '\\' && (at(text, end+1) == '"' || at(text, end+1) == '\\') {
			end++
		}
		end++
	}
	if quote == 0 && end > start {
		end = f.tail(name, end)
	}
	*last = span{start: start, end: end, name: name}
	if end > start {
		f.spans = append(f.spans, *last)
	}
}

// closesString reports whether the byte at i is a quote that ends a string, as in grep "token=" src.
func closesString(text string, i int) bool {
	after := skip(ahead(text, i), i+1, func(c byte) bool { return c == ',' || c == ')' })
	return isQuote(at(text, i)) && at(text, i-1) != '\\' && at(text, after) <= ' ' && strings.Count(lineBefore(text, i), text[i:i+1])%2 == 1
}

// isPlaceholder reports whether a text starts with a format's verb or a positional parameter, and no password that only begins like one.
func isPlaceholder(text string) bool {
	kind, letter := at(text, 0), at(text, 1)
	return (kind == '%' && strings.IndexByte("sqvwdr", letter) >= 0 || kind == '$' && (isDigit(letter) || letter == '@')) &&
		strings.IndexByte(" \n\r\"'`\\,;)&\x00", at(text, 2)) >= 0
}

// tail returns where a value with no quotes ends, given that a shell would end it at i. In a connection string or a
// file it may go on, up to the next setting or to what looks like code. What a shell would run is shown all the same.
func (f *finder) tail(name string, i int) int {
	text := ahead(f.text, i)
	for {
		start := skip(text, i, func(c byte) bool { return strings.IndexByte(";&|()<>", c) >= 0 })
		end := start
		for end < len(text) && !f.endsValue(end, 0) {
			end++
		}
		sign, piece, rest := text[i:start], text[start:end], restOfLine(text, end)
		if sign == "" || piece == "" || startsSetting(text[start:], sign) || isPath(text, start) || isStatement(piece) {
			return i
		}
		random := strings.ContainsAny(piece, "0123456789") || looksRandom(piece)
		arguments := isBlank(at(rest, 0)) && !startsSetting(rest[1:], "") && !hasAnyPrefix(rest, " #", " }")
		code := strings.HasPrefix(rest, "(") || arguments && !random
		switch sign {
		case "&":
			code = code && !f.notRun || piece == "amp"
		case ";":
		default: // these are mostly code, except in a variable of the environment
			code = !random || arguments || name == "" || name != strings.ToUpper(name)
		}
		if code {
			return i
		}
		i = end
	}
}

// startsSetting reports whether text starts with name=. After a semicolon the name may have blanks, as User Id has.
func startsSetting(text, sign string) bool {
	end := skip(text, 0, func(c byte) bool { return isTokenByte(c) || c == '[' || c == ']' || c == ' ' && sign == ";" })
	return end > 0 && at(text, end) == '='
}

// isStatement reports whether a word is a keyword or a well-known program.
func isStatement(word string) bool {
	return sh.IsKeyword(word) || programs.BuiltinKind(word) == programs.StatefulBuiltin || programs.Known(word) || preset.Knows(word)
}

func (f *finder) endsValue(i int, quote byte) bool {
	text := f.text
	switch c, next := text[i], at(text, i+1); {
	case c == '$':
		literal := quote == '\'' || f.notRun && isIdent(at(text, i-1))
		return next == '(' || next == '{' || !literal && (isAlpha(next) || next == '_')
	case c == '`' || c == '\n' || strings.HasPrefix(text[i:], "/../"):
		return true
	case quote != 0:
		return c == quote
	default:
		return isBlank(c) || isSyntax(text, i)
	}
}

// address finds the password in a URL's authority, and the random part of a webhook's path.
func (f *finder) address(start int) {
	text := f.text
	inURL := func(c byte) bool { return c > ' ' && !isQuote(c) && c != '`' }
	end := skip(text, start, func(c byte) bool { return inURL(c) && c != '/' })
	// What follows the colon is no port, so the slash may be part of a password.
	if _, rest, _ := strings.Cut(text[start:end], ":"); at(text, end) == '/' && !strings.Contains(text[start:end], "@") && skip(rest, 0, isBase64) == len(rest) && skip(rest, 0, isDigit) < len(rest) {
		if after := skip(ahead(text, end), end, isBase64); at(text, after) == '@' {
			end = after + 1
		}
	}
	if host := strings.LastIndexByte(text[start:end], '@'); host >= 0 {
		user, password, ok := strings.Cut(text[start:start+host], ":")
		switch {
		case ok && !strings.HasPrefix(password, "$"):
			f.spans = append(f.spans, span{start: start + len(user) + 1, end: start + host})
		case !ok && len(user) >= minToken && skip(user, 0, isWord) == len(user):
			f.spans = append(f.spans, span{start: start, end: start + host})
		}
	}
	// Whoever has a webhook's address can post to it.
	url := text[start:skip(ahead(text, start), start, inURL)]
	hook := strings.Index(strings.ToLower(url), "hook")
	if hook < 0 {
		return
	}
	for i := max(end, start+hook); i < start+len(url); i++ {
		if text[i] == '/' {
			part := text[i+1 : skip(text, i+1, func(c byte) bool { return isWord(c) || c == '@' })]
			if len(part) >= minToken && (looksRandom(part) || !strings.ContainsAny(part, "-_")) {
				f.spans = append(f.spans, span{start: i + 1, end: i + 1 + len(part)})
			}
		}
	}
}

// dataSource finds the password before the @ of user:password@tcp(host).
func (f *finder) dataSource(i int) {
	text := f.text
	if !strings.HasPrefix(text[i:], "@tcp(") && !strings.HasPrefix(text[i:], "@unix(") && !strings.HasPrefix(text[i:], "@/") {
		return
	}
	before := text[max(0, i-maxLookahead):i]
	before = before[strings.LastIndexAny(before, " \t\n\"'`")+1:]
	if user, password, ok := strings.Cut(before, ":"); ok && isIdent(at(user, len(user)-1)) && !strings.HasPrefix(password, "$") && !strings.HasPrefix(password, "//") {
		f.spans = append(f.spans, span{start: i - len(password), end: i})
	}
}

// endsInIdentified reports whether SQL has come to the BY of IDENTIFIED [WITH plugin] BY.
func endsInIdentified(text string) bool {
	return strings.Contains(strings.ToUpper(text[max(0, len(text)-len("IDENTIFIED WITH 'mysql_native_password'  ")):]), "IDENTIFIED")
}

// sqlString records the string that follows a keyword, however a shell's quoting wraps its quotes, and reports whether there was one.
func (f *finder) sqlString(end int) bool {
	text := f.text
	open := skip(text, end, func(c byte) bool { return isBlank(c) || c == '(' })
	start := skip(text, open, func(c byte) bool { return isQuote(c) || c == '\\' })
	if open == end || start == open || !isQuote(text[start-1]) || isBlank(at(text, start)) {
		return false
	}
	f.value("", start, text[start-1])
	return true
}

// lineBefore is what stands before i on its line, within maxLookahead.
func lineBefore(text string, i int) string {
	before := text[max(0, i-maxLookahead):i]
	return before[strings.LastIndexByte(before, '\n')+1:]
}

// ahead is the text up to maxLookahead bytes after i.
func ahead(text string, i int) string { return text[:min(len(text), i+maxLookahead)] }
