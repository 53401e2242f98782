// Package chattext measures and reads the text of chat messages.
// Its functions keep no state and do no I/O.
package chattext

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"approvalbot/core/chat"
)

// UTF16Len counts UTF-16 code units, as most platforms' limits do.
func UTF16Len(text string) int {
	n := 0
	for _, r := range text {
		n += utf16.RuneLen(r)
	}
	return n
}

// Clip shortens text to at most limit UTF-16 units, and marks the cut.
func Clip(text string, limit int) string {
	if UTF16Len(text) <= limit {
		return text
	}
	for i, r := range text {
		limit -= utf16.RuneLen(r)
		if limit < 1 {
			return text[:i] + "…"
		}
	}
	return text
}

// Unmention takes one of the bot's mentions, in any case, off the start of a message,
// which is then Addressed. Any other message is unchanged.
func Unmention(text chat.Text, mentions ...string) chat.Text {
	for _, mention := range mentions {
		rest, found := cutPrefixFold(strings.TrimSpace(text.Body), mention)
		words := strings.TrimLeftFunc(rest, endsMention)
		// "@botany" does not mention "@bot", but markup needs no space after it.
		if found && mention != "" && (rest == "" || words != rest || strings.HasSuffix(mention, ">")) {
			text.Body = words
			return Addressed(text)
		}
	}
	return text
}

// Addressed reads a message that is known to be meant for the bot: "approve x" is
// "/approve x". In a reply the mention may be there only because the platform
// demands it, so its words stay words unless they are plainly a command.
func Addressed(text chat.Text) chat.Text {
	text.Body = strings.TrimSpace(text.Body)
	if !isReply(text) || IsBareCommand(text) {
		text.Body = AsCommand(text.Body)
	}
	return text
}

func isReply(text chat.Text) bool { return text.ReplyTo != "" || text.Root != "" }

// IsBareCommand reports whether text is a command without its slash. "Stop editing
// that file" and "freeze the versions" are sentences, so in a reply a name counts
// only alone, apart from the two that can do no more than answer a request.
// "Deny" with no id is an answer to the card that it replies to.
func IsBareCommand(text chat.Text) bool {
	name, rest, _ := strings.Cut(strings.ToLower(strings.TrimSpace(text.Body)), " ")
	switch name {
	case "", "approve":
		return true
	case "deny":
		return rest != "" || !isReply(text)
	}
	return slices.ContainsFunc(chat.Commands(), func(c chat.Command) bool {
		return c.Name == name && (rest == "" || c.Args != "" && !isReply(text))
	})
}

func endsMention(r rune) bool { return unicode.IsSpace(r) || r == ':' || r == ',' }

// AsCommand makes a command of text that is known to be addressed to the bot.
// No text at all asks for help.
func AsCommand(text string) string {
	text = cmp.Or(strings.TrimSpace(text), "help")
	if strings.ContainsAny(text[:1], "/!`") { // a line that is copied from a card comes with its markup
		return text
	}
	return "/" + text
}

// TrimPrefixes removes spaces and then, in order and in any case, each of the
// labels that people put before an id.
func TrimPrefixes(id string, prefixes ...string) string {
	id = strings.TrimSpace(id)
	for _, prefix := range prefixes {
		id, _ = cutPrefixFold(id, prefix)
	}
	return id
}

// IsDigits reports whether text is one or more of 0 to 9.
func IsDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

func cutPrefixFold(text, prefix string) (rest string, found bool) {
	if len(text) < len(prefix) || !strings.EqualFold(text[:len(prefix)], prefix) {
		return text, false
	}
	return text[len(prefix):], true
}
