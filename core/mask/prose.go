package mask

import (
	"slices"
	"strings"

	"approvalbot/core/policy/programs"
)

// stated finds a value that prose or Markdown gives for the name at start: "the password is x1y2z3a", or "**Token:** `x1y2z3a`".
// Most words after such a name are no secret, so only one that mixes letters and digits counts.
func (f *finder) stated(start, end int) {
	name := f.text[start:end]
	if !programs.SecretName(name) && (!strings.EqualFold(name, "key") || !programs.SecretName(f.previous+"_key")) {
		return
	}
	text := ahead(f.text, end)
	isMarkup := func(c byte) bool { return isBlank(c) || isQuote(c) || strings.IndexByte("*`:|", c) >= 0 }
	value := skip(text, end, isMarkup)
	for {
		word := skip(text, value, isIdent)
		if !slices.Contains([]string{"is", "was", "now", "to", "set", "be", "should"}, text[value:word]) {
			break
		}
		value = skip(text, word, isMarkup)
	}
	rest := text[value:skip(text, value, func(c byte) bool { return c > ' ' && !isQuote(c) && c != '`' && c != '\\' })]
	word := strings.TrimRight(rest, ".,;:)*|")
	mixed := strings.ContainsAny(word, "0123456789") && strings.ToLower(word) != strings.ToUpper(word)
	// Code, a file's name and a quantity such as "256-bit" are not passwords.
	plain := !strings.ContainsAny(word, "./([{<=") && word != "" && word[0] != '$' && word[0] != '-' && at(word, skip(word, 0, isDigit)) != '-'
	if value > end && len(word) > minKnown && mixed && plain {
		f.spans = append(f.spans, span{start: value, end: value + len(word)})
	}
}
