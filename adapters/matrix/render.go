package matrix

import (
	"strings"
	"unicode/utf8"

	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"approvalbot/adapters/internal/chattext"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// An event may have 65,536 bytes. Encryption adds a third and the homeserver its
// envelope, which leaves about 46,000 for the text and the approval metadata.
const (
	maxText        = 26_000
	maxEditSummary = 120
)

// content is the body of an m.room.message.
type content struct {
	MsgType event.MessageType `json:"msgtype"`
	Body    string            `json:"body"`
	Format  event.Format      `json:"format,omitempty"`
	HTML    string            `json:"formatted_body,omitempty"`
	// Mentions is always there, and empty: without it servers search Body for names to ping.
	Mentions   struct{}         `json:"m.mentions"`
	Previews   [0]struct{}      `json:"com.beeper.linkpreviews"`
	RelatesTo  *event.RelatesTo `json:"m.relates_to,omitempty"`
	NewContent *content         `json:"m.new_content,omitempty"`
	Approval   *metadata        `json:"com.openclaw.approval,omitempty"`

	// An m.file has these, and its Body is a caption. File replaces URL in an encrypted room.
	FileName string                   `json:"filename,omitempty"`
	Info     *event.FileInfo          `json:"info,omitempty"`
	URL      id.ContentURIString      `json:"url,omitempty"`
	File     *event.EncryptedFileInfo `json:"file,omitempty"`
}

// render uses m.text because phones are not notified of an m.notice.
func render(m chat.Message) *content {
	c := &content{MsgType: event.MsgText, Body: m.Text()}
	// Very many tiny blocks can cost more in tags than core budgets. Body alone always fits.
	if html := renderHTML(m.Blocks); jsonSize(c.Body)+jsonSize(html) <= maxText+1000 {
		c.Format, c.HTML = event.FormatHTML, html
	}
	if r := m.Approval; r != nil && (r.Status == approval.Pending || len(m.Actions) > 0) {
		c.Approval = describe(r)
	}
	return c
}

// renderEdit gives clients that do not apply edits a summary, since a second copy might not fit.
func renderEdit(original id.EventID, m chat.Message) *content {
	return &content{
		MsgType:    event.MsgText,
		Body:       "* " + chattext.Clip(m.Text(), maxEditSummary),
		RelatesTo:  new(event.RelatesTo).SetReplace(original),
		NewContent: render(m),
	}
}

var htmlEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func renderHTML(blocks []chat.Block) string {
	var b strings.Builder
	for i, block := range blocks {
		text := htmlEscaper.Replace(block.Text)
		if block.Code {
			b.WriteString("<pre><code>" + text + "</code></pre>")
			continue
		}
		if i > 0 && !blocks[i-1].Code {
			b.WriteString("<br>")
		}
		b.WriteString(strings.ReplaceAll(text, "\n", "<br>"))
	}
	return b.String()
}

// measure counts a text twice, as it is sent both plain and as HTML.
func measure(text string) int {
	return jsonSize(text) + jsonSize(renderHTML([]chat.Block{{Text: text}}))
}

// jsonSize is a text's length in canonical JSON, by which homeservers measure events.
func jsonSize(text string) int {
	n := 0
	for _, r := range text {
		n += runeSize(r)
	}
	return n
}

func runeSize(r rune) int {
	switch {
	case r == '"' || r == '\\' || r == '\n':
		return 2
	case r < ' ' || r == '\u2028' || r == '\u2029':
		return len(`\u0000`)
	}
	return utf8.RuneLen(r)
}
