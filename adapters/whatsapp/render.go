//go:build !nowhatsapp

package whatsapp

import (
	"strings"

	"go.mau.fi/whatsmeow/proto/waE2E"

	"approvalbot/adapters/internal/chattext"
	"approvalbot/core/chat"
)

const maxText = 4000

// render attaches no mention and no preview, so none appears. WhatsApp has no
// escapes, so any block that it would restyle goes in a fence, where it does not.
func render(m chat.Message) *waE2E.Message {
	texts := make([]string, len(m.Blocks))
	for i, block := range m.Blocks {
		texts[i] = block.Text
		if block.Text != "" && (block.Code || hasMarkup(block.Text)) {
			texts[i] = fenced(block.Text)
		}
	}
	return &waE2E.Message{Conversation: new(strings.Join(texts, "\n"))}
}

func hasMarkup(text string) bool {
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "> ") || strings.HasPrefix(line, "- ") {
			return true
		}
	}
	return strings.ContainsAny(text, "*_~`")
}

// fenced keeps backticks from touching each other or the fence.
func fenced(text string) string { return "``" + chattext.PartBackticks("`"+text+"`") + "``" }

func measure(text string) int { return chattext.UTF16Len(text) + strings.Count(text, "`") }
