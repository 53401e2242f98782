package chattext

import (
	"strings"

	"approvalbot/core/chat"
)

// Gap is a zero-width space, which breaks up markup and leaves it readable. Core
// shows invisible characters as escapes, so a real one is never part of a command.
const Gap = "\u200b"

// Fenced renders blocks for a Markdown dialect that has code fences and no
// dependable escapes: any block that could be read as markup goes in a fence.
// Each backtick costs at most the length of a Gap more.
func Fenced(blocks []chat.Block) string {
	parts := make([]string, len(blocks))
	for i, b := range blocks {
		parts[i] = b.Text
		if b.Code || !inert(b.Text) {
			parts[i] = "```\n" + PartBackticks(b.Text) + "\n```"
		}
	}
	return strings.Join(parts, "\n")
}

func inert(text string) bool {
	return !strings.ContainsAny(text, "`*_~<>[]#\\&$|\n") && !strings.Contains(text, "://") && !strings.Contains(text, "www.") &&
		!strings.Contains(text, "  ") && strings.IndexAny(text, " -+=0123456789") != 0
}

// Part puts a Gap after each ASCII mark for which opens holds of the text that follows it.
func Part(text string, mark byte, opens func(rest string) bool) string {
	var out strings.Builder
	for i := range len(text) {
		out.WriteByte(text[i])
		if text[i] == mark && opens(text[i+1:]) {
			out.WriteString(Gap)
		}
	}
	return out.String()
}

// PartBackticks keeps backticks from touching, so that none ends a fence.
func PartBackticks(text string) string {
	return Part(text, '`', func(rest string) bool { return strings.HasPrefix(rest, "`") })
}

// Count is how many bytes of text are among the given ASCII marks.
func Count(text, marks string) int {
	n := 0
	for _, mark := range marks {
		n += strings.Count(text, string(mark))
	}
	return n
}
