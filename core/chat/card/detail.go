package card

import (
	"fmt"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/chat"
)

const (
	// A detail beyond either of these is more than a phone's screen, and is attached where that can be done.
	maxDetailLines = 40
	maxDetailBytes = 1500
	// openingLines is how much of an attached detail the card shows.
	openingLines = 12
)

// detailFor returns a request's detail as its card shows it, and the attachment that then holds the rest.
func detailFor(rec *approval.Record, traits chat.Traits) (content, []chat.Message) {
	long := len(rec.Detail) > maxDetailBytes || strings.Count(rec.Detail, "\n") >= maxDetailLines
	if !long || len(rec.Detail) > traits.MaxFile {
		return wholeDetail(rec.Detail), nil
	}
	text := visibleLines(rec.Detail)
	if len(text) > traits.MaxFile {
		return wholeDetail(rec.Detail), nil
	}
	label, isDiff := detailLabel(rec.Detail)
	name := "request.txt"
	if isDiff {
		name = "change.diff"
	}
	lines := strings.SplitN(text, "\n", openingLines+1)
	opening := wording.Shorten(strings.Join(lines[:min(len(lines), openingLines)], "\n"), maxExcerpt)
	summary := content{{Text: label + ", shortened. The whole is attached above."}, {Text: opening, Code: true}}
	return summary, []chat.Message{attachment("Request "+shortID(rec)+", in full", name, text)}
}

func wholeDetail(detail string) content {
	if detail == "" {
		return nil
	}
	label, _ := detailLabel(detail)
	return content{{Text: label + ":"}, {Text: visibleLines(detail), Code: true}}
}

// detailLabel sums a detail up: "Change (+12 −3 in 2 places)" for a diff, and otherwise its length.
func detailLabel(detail string) (label string, isDiff bool) {
	var lines, hunks, added, removed int
	for line := range strings.Lines(detail) {
		lines++
		switch {
		case strings.HasPrefix(line, "@@"), strings.HasPrefix(line, "*** Add File: "):
			hunks++
		case hunks == 0: // a header, or the call's other arguments
		case line[0] == '+':
			added++
		case line[0] == '-':
			removed++
		}
	}
	switch {
	case hunks > 1:
		return fmt.Sprintf("Change (+%d −%d lines in %d places)", added, removed, hunks), true
	case hunks == 1:
		return fmt.Sprintf("Change (+%d −%d lines)", added, removed), true
	case lines > 1:
		return fmt.Sprintf("Detail (%d lines)", lines), false
	}
	return "Detail", false
}
