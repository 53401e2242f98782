package qqbot

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"approvalbot/adapters/internal/chattext"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

const (
	// QQ publishes no limit. This leaves room below 3,000 bytes for the notes that render adds.
	maxText  = 2200
	maxLabel = 10
	// buttonsPerRow fits chat.MaxActions into QQ's five rows.
	buttonsPerRow = 4
	bracketNote   = "QQ refuses links, so brackets were added: read [.] as a dot and [:] as a colon"
)

func measure(text string) int {
	return len(text) + len("[]")*chattext.Count(text, ".:") + len(chattext.Gap)*chattext.Count(text, "`<")
}

// The values of QQ's enumerations that we use.
const (
	typeMarkdown    = 2
	styleBlue       = 1
	styleRed        = 3
	actionCallback  = 1
	permitEverybody = 2 // core checks who pressed
)

type message struct {
	Type     int    `json:"msg_type"`
	Text     string `json:"content,omitempty"`
	Markdown struct {
		Text string `json:"content"`
	} `json:"markdown,omitzero"`
	Keyboard struct {
		Content struct {
			Rows []row `json:"rows"`
		} `json:"content"`
	} `json:"keyboard,omitzero"`
	cue
	Sequence int `json:"msg_seq,omitempty"`
}

type row struct {
	Buttons []button `json:"buttons"`
}

type button struct {
	ID   string `json:"id"`
	Look struct {
		Label   string `json:"label"`
		Visited string `json:"visited_label"` // the label after a press
		Style   int    `json:"style"`
	} `json:"render_data"`
	Action struct {
		Type       int        `json:"type"`
		Data       chat.Token `json:"data"`
		Permission struct {
			Type int `json:"type"`
		} `json:"permission"`
		Unsupported string `json:"unsupport_tips"`
	} `json:"action"`
}

// form is one way to send a message.
type form struct {
	buttons   bool // which need Markdown
	bracketed bool
}

func (f form) render(m chat.Message) message {
	m.Blocks = slices.Clone(m.Blocks)
	var buttons []button
	if f.buttons {
		for i, choice := range m.Actions {
			b, legend := newButton(i+1, choice)
			buttons = append(buttons, b)
			if legend != "" {
				m.Blocks = append(m.Blocks, chat.Block{Text: legend})
			}
		}
	}
	for i := range m.Blocks {
		text := &m.Blocks[i].Text
		*text = chattext.Part(*text, '<', opensTag)
		if f.bracketed {
			*text = bracket(*text)
		}
	}
	if f.bracketed {
		m.Blocks = append(m.Blocks, chat.Block{Text: bracketNote})
	}
	if !f.buttons {
		return message{Text: m.Text()}
	}
	out := message{Type: typeMarkdown}
	out.Markdown.Text = chattext.Fenced(m.Blocks)
	for some := range slices.Chunk(buttons, buttonsPerRow) {
		out.Keyboard.Content.Rows = append(out.Keyboard.Content.Rows, row{some})
	}
	return out
}

// newButton never cuts a decision's label short, which could hide what it grants: one
// that does not fit is numbered, and the legend spells it out. Options are listed in the text.
func newButton(n int, choice chat.Action) (b button, legend string) {
	b.ID, b.Look.Label, b.Look.Style = strconv.Itoa(n), choice.Label, styleBlue
	switch {
	case choice.Decision == "" && utf8.RuneCountInString(choice.Label) > maxLabel:
		b.Look.Label = chattext.Clip(b.ID+". "+choice.Label, maxLabel)
	case choice.Label == approval.AllowAlways.Label():
		b.Look.Label = "Always"
	case utf8.RuneCountInString(choice.Label) > maxLabel:
		b.Look.Label = "Option " + b.ID
		legend = fmt.Sprintf("%s: %s", b.Look.Label, choice.Label)
	}
	b.Look.Visited = b.Look.Label
	if choice.Decision == approval.Deny {
		b.Look.Style = styleRed
	}
	b.Action.Type, b.Action.Data, b.Action.Permission.Type = actionCallback, choice.Token, permitEverybody
	b.Action.Unsupported = "Type your answer instead"
	return b, legend
}

// opensTag finds QQ's inline markup: mentions, channels, emoji and command links.
func opensTag(rest string) bool {
	return slices.ContainsFunc([]string{"@", "#", "qqbot-", "emoji:", "faceType"}, func(tag string) bool {
		return len(rest) >= len(tag) && strings.EqualFold(rest[:len(tag)], tag)
	})
}

// bracket hides links from QQ as "https[:]//example[.]com". It looks past closing
// brackets, so that a real "a[.]b" becomes "a[[.]]b" and no two texts look alike.
func bracket(text string) string {
	var out strings.Builder
	for i := range len(text) {
		if mark := text[i]; (mark == '.' || mark == ':') && continuesLink(mark, strings.TrimLeft(text[i+1:], "]")) {
			out.Write([]byte{'[', mark, ']'})
		} else {
			out.WriteByte(mark)
		}
	}
	return out.String()
}

func continuesLink(mark byte, rest string) bool {
	if mark == ':' {
		return strings.HasPrefix(rest, "//")
	}
	next, _ := utf8.DecodeRuneInString(rest)
	return unicode.IsLetter(next) || unicode.IsDigit(next)
}
