// Package phone is what the platforms that know people by phone number have in common.
// A number is always in E.164 form, and its country code is never guessed.
package phone

import (
	"slices"
	"strings"
	"unicode"

	"approvalbot/adapters/internal/chattext"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// Parse returns a number in E.164 form. It takes the punctuation that address
// books add, but no number without a country code, which could be a stranger's.
func Parse(text string) (approval.UserID, bool) {
	// The zero in "+44 (0)20" is not dialled, but in some countries a zero there is.
	if strings.Contains(text, "(0)") {
		return "", false
	}
	digits, ok := strings.CutPrefix(strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.White_Space, unicode.Pd, unicode.Cf) || strings.ContainsRune("().", r) {
			return -1
		}
		return r
	}, text), "+")
	if !ok || len(digits) < 7 || len(digits) > 15 || digits[0] == '0' || !chattext.IsDigits(digits) {
		return "", false
	}
	return approval.UserID("+" + digits), true
}

// Sender is a person with a number and an opaque id, of which one may be unknown.
// They go by the one that the config names, so that their direct chat has the
// address at which they are prompted, and otherwise by the number.
func Sender(named []approval.UserID, number, opaque approval.UserID, name string) chat.Sender {
	id, alias := number, opaque
	if number == "" || (slices.Contains(named, opaque) && !slices.Contains(named, number)) {
		id, alias = opaque, number
	}
	sender := chat.Sender{ID: id, Name: name}
	if alias != "" {
		sender.Aliases = []approval.UserID{alias}
	}
	return sender
}

// Reactions are the emoji that answer a prompt.
func Reactions() map[approval.Decision]string {
	return map[approval.Decision]string{approval.AllowOnce: "👍", approval.AllowAlways: "♾️", approval.Deny: "👎"}
}
