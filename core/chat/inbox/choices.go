package inbox

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"approvalbot/core/approval"
	"approvalbot/core/fault"
	"approvalbot/core/wire"
)

// ParseReply reads a typed answer to a question. Numbers alone, as in "2" or "1, 3", choose
// options, and so does an option's label unless that would approve a plan. Anything else
// is words, and so is whatever stands in quotes. Where a number could be either an
// option's place or another option's label, it is refused: "#2" always means the place.
func ParseReply(q *approval.Question, text string) (wire.Reply, error) {
	text = strings.TrimSpace(text)
	if len(q.Options) == 0 {
		return wire.Reply{Text: text}, nil
	}
	plain := strings.TrimSpace(dropFormatting(text))
	if words, quoted := unquote(plain); quoted {
		return wire.Reply{Text: words}, nil
	}
	labelled := slices.IndexFunc(q.Options, func(o approval.Option) bool { return o.Label == plain })
	if labelled < 0 {
		labelled = slices.IndexFunc(q.Options, func(o approval.Option) bool {
			return strings.EqualFold(o.Label, plain) || strings.EqualFold(o.Label+".", plain)
		})
	}
	choices := parseNumbers(plain)
	inRange := len(choices) > 0 && slices.Min(choices) >= 0 && slices.Max(choices) < len(q.Options)
	switch {
	case inRange && labelled >= 0 && !slices.Equal(choices, []int{labelled}):
		return wire.Reply{}, fault.New(fault.Ambiguous, "%.20q is both a number in the list and the label of option %d; write #%[2]d for that option, or # before any other's number", plain, labelled+1)
	case inRange:
		return wire.Reply{Choices: choices}, nil
	case labelled >= 0 && q.Kind == approval.KindPlan:
		return wire.Reply{}, fault.New(fault.Invalid, "words never approve a plan; to approve it, press its button or send %d", labelled+1)
	case labelled >= 0:
		return wire.Reply{Choices: []int{labelled}}, nil
	case len(choices) > 0:
		return wire.Reply{}, fault.New(fault.Invalid, "the options are numbered 1 to %d; to send a number as words, put it in quotes", len(q.Options))
	}
	return wire.Reply{Text: text}, nil
}

// parseNumbers returns the indexes that a list such as "1, 3 and 4." names, or nil if the text is anything else.
func parseNumbers(text string) []int {
	var indexes []int
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == ',' || r == ';' }) {
		if strings.EqualFold(word, "and") || word == "&" {
			continue
		}
		number, err := strconv.ParseUint(strings.TrimRight(strings.TrimPrefix(word, "#"), ".)"), 10, 16)
		if err != nil {
			return nil
		}
		indexes = append(indexes, int(number)-1)
	}
	return indexes
}

// unquote takes the quotes, straight or curly, off a text that stands in one pair of them.
func unquote(text string) (string, bool) {
	const quotes = `"“”„«»`
	inner := strings.Trim(text, quotes)
	enclosed := !strings.HasPrefix(text, inner) && !strings.HasSuffix(text, inner)
	return inner, enclosed && !strings.ContainsAny(inner, quotes)
}
