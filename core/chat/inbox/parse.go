package inbox

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/fault"
	"approvalbot/core/wire"
)

// dropFormatting removes the direction marks and zero-width characters that phones and copy-and-paste add.
func dropFormatting(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, text)
}

// splitCommand returns a typed command's name in lower case and the rest as it was typed.
// Other text has no name, also if it starts as a command does: "/usr/bin is wrong", or "!!!".
func splitCommand(text string) (name, rest string) {
	text = strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
	if strings.HasPrefix(text, "`") { // copied from a card, with its markup
		text = strings.Trim(text, "`")
	}
	unprefixed := strings.TrimLeft(text, "/!")
	name, rest = cutWord(unprefixed)
	name = normal(name)
	if unprefixed == text || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz-") != "" {
		return "", ""
	}
	return name, rest
}

// commandMeant returns the command that a name was probably meant to be, or nothing.
func commandMeant(name string) string {
	if answer, err := ParseAnswer([]string{name}); err == nil { // a decision, as in "/allow"
		return "approve ID " + string(answer.Decision)
	}
	sorted := func(word string) string { return string(slices.Sorted(slices.Values([]byte(word)))) }
	distance := func(c chat.Command) int {
		if sorted(name) == sorted(c.Name) { // the right letters, in any order
			return 0
		}
		return levenshtein.ComputeDistance(name, c.Name)
	}
	nearest := slices.MinFunc(chat.Commands(), func(a, b chat.Command) int { return distance(a) - distance(b) })
	if distance(nearest) > len(nearest.Name)/3 { // one letter in three may be wrong
		return ""
	}
	return nearest.Name
}

// cutWord returns a text's first word, and what follows it as it was typed.
func cutWord(text string) (word, rest string) {
	word = strings.TrimSpace(text)
	if end := strings.IndexFunc(word, unicode.IsSpace); end >= 0 {
		word, rest = word[:end], strings.TrimSpace(word[end:])
	}
	return dropFormatting(word), rest
}

func arguments(rest string) []string { return strings.Fields(dropFormatting(rest)) }

// bareID takes off an id the marks that come with it when it is copied or starts a sentence.
func bareID(word string) string { return strings.Trim(word, "`<>\"',:") }

// normal undoes what keyboards do to a keyword: capitals, smart dashes and a final stop.
func normal(word string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || unicode.Is(unicode.Pd, r) {
			return '-'
		}
		return unicode.ToLower(r)
	}, strings.TrimRight(word, ".,:!"))
}

var errUsage = fault.New(fault.Invalid, "write it as: /approve ID allow-once, /approve ID deny [reason], "+
	"or /approve ID allow-always [--for 30m] [--scope exact|prefix|program] [--session]")

// parseApprove reads "ID DECISION …".
func parseApprove(words []string) (approval.ID, wire.Answer, error) {
	if len(words) < 2 {
		return "", wire.Answer{}, errUsage
	}
	answer, err := ParseAnswer(words[1:])
	return approval.ID(bareID(words[0])), answer, err
}

// ParseAnswer reads a decision and what follows it: a denial's reason, or a grant's terms.
func ParseAnswer(words []string) (answer wire.Answer, err error) {
	if len(words) == 0 {
		return answer, errUsage
	}
	word, rest := normal(words[0]), words[1:]
	if word == "allow" && len(rest) > 0 {
		word, rest = "allow-"+normal(rest[0]), rest[1:]
	}
	switch word {
	case "deny", "no", "n":
		if len(rest) > 0 && normal(rest[0]) != "reason" && strings.TrimLeft(normal(rest[0]), "-") == "reason" {
			rest = rest[1:]
		}
		return wire.Answer{Decision: approval.Deny, Reason: strings.Join(rest, " ")}, nil
	case "allow-once", "allow", "once", "yes", "y":
		answer.Decision = approval.AllowOnce
	case "allow-always", "always", "a":
		answer.Decision = approval.AllowAlways
	default:
		return answer, errUsage
	}
	// Words after an allow might qualify it, so any that are not understood refuse it.
	answer.Grant, err = parseTerms(rest)
	return answer, err
}

func parseTerms(words []string) (terms approval.GrantTerms, err error) {
	for len(words) > 0 {
		flag, value, attached := strings.Cut(strings.TrimLeft(normal(words[0]), "-"), "=")
		words = words[1:]
		if flag == "session" && !attached {
			terms.Session = true
			continue
		}
		if !attached && len(words) > 0 {
			value, words = normal(words[0]), words[1:]
		}
		switch {
		case flag == "scope" && value != "":
			terms.Scope = approval.Scope(value)
		case flag == "for":
			if err := terms.For.Set(value); err != nil || terms.For == 0 {
				return terms, fault.New(fault.Invalid, "%v", cmp.Or(err, errUsage))
			}
		default:
			return terms, errUsage
		}
	}
	return terms, nil
}

// sameEmoji compares emoji whatever their skin tone or variation selector.
func sameEmoji(a, b string) bool {
	bare := func(r rune) rune {
		if r == '\uFE0E' || r == '\uFE0F' || (r >= 0x1F3FB && r <= 0x1F3FF) || unicode.IsSpace(r) {
			return -1
		}
		return r
	}
	return strings.Map(bare, a) == strings.Map(bare, b)
}
