package inbox

import (
	"cmp"
	"strings"
	"unicode"

	"approvalbot/core/approval"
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

// splitCommand returns a typed command's name in lower case and its words, or no name for other text.
func splitCommand(text string) (name string, words []string) {
	text = dropFormatting(text)
	text = strings.Trim(strings.TrimSpace(text), "`")
	rest := strings.TrimLeft(text, "/!")
	if words = strings.Fields(rest); len(rest) == len(text) || len(words) == 0 {
		return "", nil
	}
	return strings.ReplaceAll(strings.ToLower(words[0]), "_", "-"), words[1:]
}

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
	return approval.ID(strings.Trim(words[0], "`<>\"',")), answer, err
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
