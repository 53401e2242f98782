// Package chattext measures and reads the text of chat messages.
package chattext

import (
	"strings"
	"unicode"
	"unicode/utf16"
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

// Unmention turns text that starts with one of the bot's mentions, in any case,
// into a command: "@bot approve x" is "/approve x". Other text is unchanged.
func Unmention(text string, mentions ...string) string {
	for _, mention := range mentions {
		rest, found := cutPrefixFold(strings.TrimSpace(text), mention)
		command := strings.TrimLeftFunc(rest, endsMention)
		// "@botany" does not mention "@bot", but markup needs no space after it.
		if found && mention != "" && (rest == "" || command != rest || strings.HasSuffix(mention, ">")) {
			return AsCommand(command)
		}
	}
	return text
}

func endsMention(r rune) bool { return unicode.IsSpace(r) || r == ':' || r == ',' }

// AsCommand makes a command of text that is known to be addressed to the bot.
// No text at all asks for help.
func AsCommand(text string) string {
	switch text = strings.TrimSpace(text); {
	case text == "":
		return "/help"
	case text[0] == '/' || text[0] == '!':
		return text
	default:
		return "/" + text
	}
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
