package msteams

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"approvalbot/adapters/internal/chattext"
	"approvalbot/core/chat"
)

const (
	// Teams takes 100 KB of JSON as UTF-16, about 50,000 units. The rest is for the card around the text.
	maxText = 20_000
	// lineCost is the JSON around one line.
	lineCost   = 110
	maxSummary = 200
	// actionsPerSet is as many as Teams shows without a menu.
	actionsPerSet = 6
	verb          = "approval"
)

func measure(text string) int {
	return chattext.UTF16Len(text) + chattext.Count(text, `"\{`) + lineCost*chattext.Count(text, "\n")
}

// outgoing has no text: with a card, Teams would split it in two and refuse its edits.
type outgoing struct {
	Type        string        `json:"type"`
	Summary     string        `json:"summary"`
	Attachments [1]attachment `json:"attachments"`
}

type attachment struct {
	ContentType string `json:"contentType"`
	Content     card   `json:"content"`
}

type card struct {
	Type    string    `json:"type"`
	Version string    `json:"version"`
	Body    []element `json:"body"`
	Teams   layout    `json:"msteams"`
}

type layout struct {
	Width string `json:"width"`
}

type element struct {
	Type    string    `json:"type"`
	Spacing string    `json:"spacing,omitempty"`
	Inlines []textRun `json:"inlines,omitempty"`
	Actions []action  `json:"actions,omitempty"`
}

type textRun struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	FontType string `json:"fontType,omitempty"`
}

type action struct {
	Type     string     `json:"type"`
	Title    string     `json:"title"`
	Verb     string     `json:"verb,omitempty"`
	Data     actionData `json:"data"`
	Fallback *action    `json:"fallback,omitempty"`
}

type actionData struct {
	Token chat.Token `json:"token"`
}

// render uses text runs, which Teams does not read as Markdown, and one element
// for each line, since not every client keeps a line break inside a run.
func render(m chat.Message) outgoing {
	out := outgoing{Type: "message"}
	content := card{Type: "AdaptiveCard", Version: "1.4", Teams: layout{Width: "Full"}}
	for i, b := range m.Blocks {
		if i == 0 {
			out.Summary = chattext.Clip(b.Text, maxSummary)
		}
		spacing := "Small"
		for line := range strings.SplitSeq(b.Text, "\n") {
			run := textRun{Type: "TextRun", Text: chattext.Part(line, '{', opensFunction)}
			if line == "" {
				run.Text = chattext.Gap
			}
			if b.Code {
				run.FontType = "Monospace"
			}
			content.Body = append(content.Body, element{Type: "RichTextBlock", Spacing: spacing, Inlines: []textRun{run}})
			spacing = "None"
		}
	}
	if m.Time != nil {
		text := fmt.Sprintf("%s {{DATE(%s, SHORT)}} at {{TIME(%[2]s)}}", m.Time.Label, m.Time.At.UTC().Format(time.RFC3339))
		content.Body = append(content.Body, element{Type: "RichTextBlock", Spacing: "Small", Inlines: []textRun{{Type: "TextRun", Text: text}}})
	}
	for actions := range slices.Chunk(m.Actions, actionsPerSet) {
		set := element{Type: "ActionSet"}
		for _, choice := range actions {
			data := actionData{choice.Token}
			forOldClients := &action{Type: "Action.Submit", Title: choice.Label, Data: data}
			set.Actions = append(set.Actions, action{"Action.Execute", choice.Label, verb, data, forOldClients})
		}
		content.Body = append(content.Body, set)
	}
	out.Attachments[0] = attachment{"application/vnd.microsoft.card.adaptive", content}
	return out
}

// opensFunction finds the only markup of a text run: {{DATE(…)}} and {{TIME(…)}}.
func opensFunction(rest string) bool {
	return strings.HasPrefix(rest, "{DATE(") || strings.HasPrefix(rest, "{TIME(")
}
