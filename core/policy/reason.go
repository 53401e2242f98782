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
func brief(text string) string { return shorten(mask.Secrets(text[:min(len(text), maskedAhead)])) }

func shorten(text string) string {
	line, _, cut := strings.Cut(text, "\n")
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

// brief is a part of the text as it may be shown. A word is often a secret only by what comes before
// it, so the whole of its line is masked.
func (s *source) brief(span approval.Span) string {
	span.End = min(span.End, span.Start+maskedAhead)
	part := s.text[span.Start:span.End]
	if s.clean.Start <= span.Start && span.End <= s.clean.End {
		return shorten(part)
	}
	line := span
	for limit := max(span.Start-maskedAhead, 0); line.Start > limit; line.Start-- {
		if before := s.text[:line.Start]; before[len(before)-1] == '\n' && !strings.HasSuffix(before, "\\\n") {
			break
		}
	}
	for limit := min(span.End+maxShown, len(s.text)); line.End < limit && s.text[line.End] != '\n'; {
		line.End++
	}
	around := s.text[line.Start:line.End]
	masked := mask.Secrets(around)
	if masked == around {
		s.clean = line
		return shorten(part)
	}
	part = brief(part)
	if shown := strings.TrimSuffix(part, "…"); strings.Count(masked, shown) < max(strings.Count(around, shown), 1) {
		return mask.Hidden
	}
	return part
}

func (s *source) show(span approval.Span) string { return "`" + s.brief(span) + "`" }

// token shows one of a call's words.
func (c *call) token(w word) string { return c.src.show(w.span) }

// missAt blames a part of the call, and names the call first.
func (c *call) missAt(span approval.Span, why string) *miss {
	return &miss{why: c.src.show(c.span) + ": " + why, span: c.src.locate(span)}
}
