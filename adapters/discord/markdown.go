package discord

import (
	"strings"
	"unicode"

	"approvalbot/adapters/internal/chattext"
	"approvalbot/core/chat"
)

const (
	maxContent = 2000
	// maxTimeLine is kept free for the line that shows Message.Time.
	maxTimeLine = 64

	// inlineMarks are markup anywhere, and lineMarks at the start of a line.
	inlineMarks = "\\*_~`|<["
	lineMarks   = ">#-+"
)

// measure allows for an escape before every character that may need one.
func measure(text string) int {
	return chattext.UTF16Len(text) + chattext.Count(text, inlineMarks+lineMarks+":.")
}

func content(blocks []chat.Block) string {
	var out strings.Builder
	for i, block := range blocks {
		if i > 0 {
			out.WriteByte('\n')
		}
		if block.Code {
			// There is no escape inside a code block.
			out.WriteString("```\n" + chattext.Part(block.Text, '`', func(rest string) bool { return strings.HasPrefix(rest, "``") }) + "\n```")
			continue
		}
		for line := range strings.Lines(block.Text) {
			writeLine(&out, line)
		}
	}
	return out.String()
}

// writeLine escapes no more than it must: a phone's notification shows the backslashes.
func writeLine(out *strings.Builder, line string) {
	indent := len(line) - len(strings.TrimLeftFunc(line, unicode.IsSpace))
	afterNumber := len(line) - len(strings.TrimLeft(line[indent:], "0123456789"))
	for i, r := range line {
		switch {
		case strings.ContainsRune(inlineMarks, r),
			i == indent && strings.ContainsRune(lineMarks, r),
			r == '.' && i == afterNumber && i > indent,
			r == ':' && startsLinkOrEmoji(line[i+1:]):
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
}

// startsLinkOrEmoji looks at what follows a colon. Inside a link, Discord would
// show the backslashes instead of obeying them.
func startsLinkOrEmoji(rest string) bool {
	end := strings.IndexAny(rest, ": \n")
	return strings.HasPrefix(rest, "//") || end > 0 && rest[end] == ':'
}
