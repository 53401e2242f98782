package mask

import (
	"slices"
	"strings"

	"approvalbot/core/policy/programs"
)

// The least lengths at which a word with no digit is taken for a secret.
const (
	// minUnusual is for a password in the middle of a sentence.
	minUnusual = 10
	// minCompound is for any secret, however the word ends.
	minCompound = 18
)

// stated finds a value that prose or Markdown gives for the name at start: "the password is x1y2z3a", or "**Token:** `x1y2z3a`".
// Most words after such a name are no secret, so one counts only if it mixes letters and digits, or if the
// sentence says that it is the password.
func (f *finder) stated(start, end int) {
	name := f.text[start:end]
	if !programs.SecretName(name) && !isNumberName(name) && (!strings.EqualFold(name, "key") || !programs.SecretName(f.previous+"_key")) {
		return
	}
	text := ahead(f.text, end)
	value, linked := afterVerb(text, start, end)
	if value == end || !linked && !f.notRun { // in a command, the words after a name may be its arguments
		return
	}
	rest := text[value:skip(text, value, func(c byte) bool { return c > ' ' && !isQuote(c) && c != '`' && c != '\\' })]
	word := strings.TrimRight(rest, ".,;:!?)*|")
	// Code, a file's name and a quantity such as "256-bit" are not passwords.
	if word == "" || strings.ContainsAny(word, "./([{<=") || strings.IndexByte("$-%+", word[0]) >= 0 || at(word, skip(word, 0, isDigit)) == '-' {
		return
	}
	after := text[value+len(word):]
	password := linked && programs.EndsIn(name, "password", "passphrase", "passcode", "passwd", "pwd")
	quoted, _, closed := strings.Cut(restOfLine(text, value), text[value-1:value])
	secret := false
	switch {
	case isNumberName(name):
		secret = linked && isSecretNumber(name, word)
	case password && closed && strings.IndexByte("'\"`", text[value-1]) >= 0 && isBlank(text[value-2]) && isIdent(word[0]):
		word, secret = quoted, len(quoted) >= minKnown && !isCode(name, quoted) && !programs.SecretName(quoted)
	case !linked && programs.EndsIn(word, "key", "keypair"): // a field's type
	case strings.Trim(word, "0123456789") == "":
		secret = password && len(word) >= minPIN && endsClause(after)
	case strings.ContainsAny(word, "0123456789") && strings.ToLower(word) != strings.ToUpper(word):
		secret = len(word) > minKnown || password && len(word) == minKnown && endsClause(after)
	case strings.Contains(word, "_"): // an identifier
	case !linked: // log in with password correcthorse
		using := slices.Contains([]string{"with", "use", "using", "and"}, strings.ToLower(f.previous))
		secret = using && name == "password" && value == end+1 && len(word) >= minUnusual && !describes(word) && !programs.EndsIn(word, "s", "ity", "er")
	case len(word) >= minCompound && !strings.Contains(word, "-"):
		secret = password || !programs.SecretName(word)
	case password && !describes(word):
		secret = len(word) >= minUnusual || len(word) >= minKnown && endsClause(after)
	}
	if secret { // an exclamation mark is as likely the password's as the sentence's
		f.spans = append(f.spans, span{start: value, end: skip(text, value+len(word), func(c byte) bool { return c == '!' })})
	}
}

// afterVerb returns where the value for a name would start. With linked, the sentence says that this is the value,
// as "is", "set … to" and a label in bold do.
func afterVerb(text string, start, end int) (value int, linked bool) {
	isMarkup := func(c byte) bool { return isBlank(c) || isQuote(c) || strings.IndexByte("*`:|", c) >= 0 }
	value = skip(text, end, isMarkup)
	linked = hasAnyPrefix(text[end:], ":** ", "**: ")
	if hasAnyPrefix(text[value:], "for ", "of ", "on ") { // the password for the test account is
		const maxWords = 5
		if owner, _, found := strings.Cut(text[value:], " is "); found && strings.Count(owner, " ") < maxWords && !strings.ContainsAny(owner, ",;\n") {
			value += len(owner) + len(" ")
		}
	}
	for {
		word := text[value:skip(text, value, isIdent)]
		if !slices.Contains([]string{"is", "was", "now", "still", "to", "set", "reset", "changed", "be", "should"}, word) {
			return value, linked
		}
		const near = 32
		sentence := strings.ToLower(text[max(0, start-near):value])
		linked = linked || word == "is" || word == "was" || word == "to" && (strings.Contains(sentence, "set ") || strings.Contains(sentence, "change"))
		value = skip(text, value+len(word), isMarkup)
	}
}

func endsClause(after string) bool {
	return after == "" || strings.IndexByte(".,;!)*'\"`\\\r\n", after[0]) >= 0 || hasAnyPrefix(after, " and ", " but ", " for ", " on ", " (")
}

// describes reports whether a word says something about a password, as in "the password is required".
func describes(word string) bool {
	const common = ` correct incorrect invalid secure insecure unsafe strong stronger weaker longer shorter simple complex unique random secret
		private public hidden unknown broken stolen chosen forgotten written rewritten overwritten default enough obsolete intact nonempty
		plaintext cleartext lowercase uppercase inside outside elsewhere somewhere nowhere everywhere afterwards itself whatever bcrypt string `
	hyphens := strings.Count(word, "-")
	return hyphens == 1 || hyphens == 2 || slices.Contains(strings.Fields(common), strings.ToLower(word)) ||
		programs.EndsIn(word, "ed", "ing", "ly", "able", "ible", "ive", "al", "ous", "ful", "less", "ent", "ant", "ory", "ary", "ic", "tion")
}
