package mask

import "strings"

// finder looks once at each word of a text, and at what follows the word.
type finder struct {
	text  string
	spans []span
	// lastValue, for each kind of quote, and tokenEnd keep a stretch from being searched again for each word in it.
	lastValue [3]span
	tokenEnd  int
	// passwordFlag is the short flag that takes a password in the current command.
	passwordFlag string
}

func find(text string) []span {
	f := finder{text: text}
	for i := 0; i < len(text); {
		if !isWord(text[i]) {
			if c := text[i]; c == ';' || c == '|' || c == '\n' && at(text, i-1) != '\\' || c == '&' && at(text, i+1) == '&' {
				f.passwordFlag = ""
			}
			i++
			continue
		}
		end := skip(text, i, isWord)
		if i >= f.tokenEnd {
			f.token(i, end)
		}
		if strings.HasPrefix(text[end:], "://") {
			f.userinfo(end + len("://"))
		} else {
			f.keyed(i, end)
		}
		i = end
	}
	f.privateKeys()
	return f.spans
}

// keyed finds a value that the word before it marks as secret.
func (f *finder) keyed(start, end int) {
	text, word := f.text, f.text[start:end]
	if flag := passwordFlag(text[:start], word); flag != "" {
		f.passwordFlag = flag
	}
	next := at(text, end)
	switch {
	case f.passwordFlag == "-u" && (word == "-u" || word == "--user" || word == "--proxy-user") && !isUserByte(next):
		user := skip(text, end+1, func(c byte) bool { return isBlank(c) || isQuote(c) })
		colon := skip(text, user, isUserByte)
		if at(text, colon) == ':' {
			f.value("", colon+1, enclosingQuote(text, user))
		}
	case f.passwordFlag == "-p…" && strings.HasPrefix(word, "-p"):
		f.value("", start+len("-p"), 0)
	case next == '=' && secretName(word):
		if !endsIn(text[:start], "alias ", "alias.") { // an alias's value is code
			f.value(word, end+1, 0)
		}
	case isBlank(next) && (word == f.passwordFlag || word[0] == '-' && secretName(word)):
		// The flag may take no value: another flag or a path is not one.
		if value := skip(text, end, isBlank); at(text, value) != '-' && !isPath(text, value) {
			f.value("", value, 0)
		}
		if word == f.passwordFlag {
			f.passwordFlag = "" // sshpass -p x ssh -p 22
		}
	case isBlank(next) && word == "Bearer":
		if value := skip(text, end, isBlank); skip(text, value, isTokenByte)-value >= minToken {
			f.value("", value, 0)
		}
	case (next == ':' || next == '\\' || isQuote(next) || isBlank(next)) && secretName(word):
		f.field(start, end)
	}
}

func isUserByte(c byte) bool { return isWord(c) || c == '.' || c == '@' }

// field reads the value of a header, or of a key in JSON, YAML or program text.
func (f *finder) field(start, end int) {
	text, name := f.text, f.text[start:end]
	closed := skip(text, end, func(c byte) bool { return c == '\\' || isQuote(c) })
	sign := skip(text, closed, isBlank)
	if at(text, sign) != ':' && at(text, sign) != '=' {
		return
	}
	value := skip(text, sign+1, isBlank)
	first := skip(text, value, func(c byte) bool { return c == '\\' })
	quoted := isQuote(at(text, first))
	// "invalid token: expired" is prose, and "token = next()" is code.
	if !quoted && (text[sign] == '=' || closed > end || strings.EqualFold(name, "token") || strings.EqualFold(name, "secret")) {
		return
	}
	quote := enclosingQuote(text, start)
	if quoted {
		quote, value = text[first], first+1
	}
	scheme := skip(text, value, isAlpha)
	for _, known := range [...]string{"Bearer", "Basic", "Token", "Bot", "Digest", "QQBot"} {
		if strings.EqualFold(text[value:scheme], known) && isBlank(at(text, scheme)) {
			value = skip(text, scheme, isBlank)
			break
		}
	}
	if !isPath(text, value) {
		f.value("", value, quote)
	}
}

// isPath reports whether the word at start names files, which an approver must see.
// Base64 may start with a slash too, but has capitals.
func isPath(text string, start int) bool {
	start = skip(text, start, isQuote)
	first := text[start:skip(text, min(start+1, len(text)), isIdent)]
	return first == "" || first == "~" || first == "." || first == "*" || first[0] == '/' && (first == strings.ToLower(first) || first == "/Users")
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
		if at(text, start) == '\\' && isQuote(at(text, start+1)) {
			start++
		}
		if isQuote(at(text, start)) {
			quote = text[start]
			start++
		}
	}
	last := &f.lastValue[1+strings.IndexByte(`"'`, quote)]
	end := start
	if last.start <= start {
		end = max(start, last.end)
	}
	for end < len(text) && !endsValue(text, end, quote) {
		end++
	}
	if *last = (span{start: start, end: end, name: name}); end > start {
		f.spans = append(f.spans, *last)
	}
}

func endsValue(text string, i int, quote byte) bool {
	switch c, next := text[i], at(text, i+1); {
	case c == '$':
		return next == '(' || next == '{' || quote != '\'' && (isAlpha(next) || next == '_')
	case c == '`' || c == '\n' || strings.HasPrefix(text[i:], "/../"):
		return true
	case quote != 0:
		return c == quote
	default:
		return isBlank(c) || isSyntax(text, i)
	}
}

// userinfo finds the password in the authority of a URL.
func (f *finder) userinfo(start int) {
	end := start
	for end < len(f.text) && !strings.ContainsRune("/ \t\n\"'`", rune(f.text[end])) {
		end++
	}
	host := strings.LastIndexByte(f.text[start:end], '@')
	if host < 0 {
		return
	}
	user, password, ok := strings.Cut(f.text[start:start+host], ":")
	switch {
	case ok && !strings.HasPrefix(password, "$"):
		f.spans = append(f.spans, span{start: start + len(user) + 1, end: start + host})
	case !ok && len(user) >= minToken && skip(user, 0, isIdent) == len(user):
		f.spans = append(f.spans, span{start: start, end: start + host})
	}
}

// passwordFlag returns the flag with which a program takes a password. "-p…" is attached to it.
func passwordFlag(before, program string) string {
	if strings.HasSuffix(before, "/") && !strings.HasSuffix(before, "bin/") {
		return ""
	}
	switch program {
	case "curl":
		return "-u"
	case "mysql", "mysqldump", "mysqladmin", "mariadb":
		return "-p…"
	case "sshpass":
		return "-p"
	case "login":
		if endsIn(before, "docker ", "podman ", "registry ", "az ", "oc ") {
			return "-p"
		}
	case "redis-cli":
		return "-a"
	}
	return ""
}

// secretName reports whether a variable, flag, header or field is named like a secret.
func secretName(name string) bool {
	if len(name) < len("pass") || strings.HasPrefix(name, "--no-") || strings.HasPrefix(name, "--ask-") {
		return false
	}
	switch name[len(name)-1] | 0x20 {
	case 'd':
		return endsIn(name, "password", "passwd", "_pwd")
	case 'e':
		return endsIn(name, "passphrase", "cookie")
	case 'h':
		return endsIn(name, "_auth")
	case 'l':
		return endsIn(name, "credential")
	case 'n':
		return endsIn(name, "token", "authorization")
	case 's':
		return endsIn(name, "_pass", "-pass", "storepass", "sshpass") || name == "PASS"
	case 't':
		return endsIn(name, "secret", "_pat")
	case 'y':
		return endsIn(name, "apikey", "api-key", "api_key", "accesskey", "access-key", "access_key", "secretkey",
			"secret-key", "secret_key", "privatekey", "private_key", "accountkey") ||
			strings.HasSuffix(name, "_KEY") && !strings.HasSuffix(name, "PUBLIC_KEY")
	}
	return false
}

func endsIn(name string, suffixes ...string) bool {
	for _, suffix := range suffixes {
		if len(name) >= len(suffix) && strings.EqualFold(name[len(name)-len(suffix):], suffix) {
			return true
		}
	}
	return false
}
