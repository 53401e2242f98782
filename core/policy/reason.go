package policy

import (
	"strings"
	"unicode/utf8"

	"approvalbot/core/approval"
	"approvalbot/core/mask"
)

const (
	maxShown = 80
	// maskedAhead is how much is masked in order to show maxShown bytes, so that a secret which starts
	// in them is seen whole.
	maskedAhead = 8 << 10
)

// miss is why some part of a command does not pass.
type miss struct {
	why  string
	span *approval.Span
}

// brief masks text and cuts it to one short line.
func brief(text string) string {
	masked := mask.Secrets(text[:min(len(text), maskedAhead)])
	line, _, cut := strings.Cut(masked, "\n")
	if len(line) > maxShown {
		end := maxShown
		for end > 0 && !utf8.RuneStart(line[end]) {
			end--
		}
		line, cut = line[:end], true
	}
	if cut {
		return line + "…"
	}
	return line
}

func show(text string) string { return "`" + brief(text) + "`" }

// showPart shows a part of text, unless it is only the text around it that marks it as a secret.
func showPart(text string, span approval.Span) string {
	part := brief(text[span.Start:span.End])
	from, to := max(span.Start-maskedAhead, 0), min(span.Start+maskedAhead, len(text))
	around := text[from:to]
	if masked := mask.Secrets(around); masked != around {
		if shown := strings.TrimSuffix(part, "…"); strings.Count(masked, shown) < max(strings.Count(around, shown), 1) {
			part = mask.Hidden
		}
	}
	return "`" + part + "`"
}

// token shows one of a call's words.
func (c *call) token(w word) string { return showPart(c.src.text, w.span) }

// missAt blames a part of the call, and names the call first.
func (c *call) missAt(span approval.Span, why string) *miss {
	return &miss{why: showPart(c.src.text, c.span) + ": " + why, span: c.src.locate(span)}
}
