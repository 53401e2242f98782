// Package card words requests and questions for people, and fits the words to a platform.
//
// It does no I/O. Records arrive with their secrets masked, and this package makes
// their text safe to show: control characters become escapes, and every line of a
// requester's is behind a label, behind a bar or in a code block, so that none passes
// for the card's own. Nothing that is being approved is cut unless the whole of it
// is sent to the same chat first.
package card

import (
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/chat"
	"approvalbot/core/mask/visible"
)

const fallbackNote = "The card for this request could not be delivered."

// Prompt renders a request as it stands. Each message fits traits. The last is
// the card, which has the actions and is the one to edit. If the request does not
// fit on it, the messages before it hold the whole text, and they are the same
// whatever becomes of the request.
func Prompt(rec *approval.Record, style approval.Style, traits chat.Traits, token func(Choice) chat.Token) []chat.Message {
	var messages []chat.Message
	d := draft{name: "Request " + shortID(rec), instructions: howToAnswer(rec, style, traits), progress: wording.Progress(rec)}
	// A fallback goes to a chat that may not be meant to see the request, so it tells nothing of it.
	shown, outcome := &approval.Record{Subject: rec.Subject}, wording.Ending(rec)
	if style == approval.Fallback {
		d.body = textBlock(fallbackNote)
	} else {
		var detail content
		detail, messages = detailFor(rec, traits)
		shown, outcome = rec, wording.Outcome(rec)
		d.body, d.offers = subject(rec, detail), terms(rec)
	}
	d.headline = headline(shown, approval.Pending)
	if rec.Status != approval.Pending {
		d.closed = &closing{headline: headline(shown, rec.Status), outcome: outcome, id: "id " + shortID(rec)}
	}
	if !traits.LocalTime {
		d.expiry = wording.ExpiresIn(rec.CreatedAt, rec.ExpiresAt)
	}
	first := len(messages)
	messages = append(messages, d.layOut(traits)...)
	last := &messages[len(messages)-1]
	if rec.Status == approval.Pending && style == approval.Card {
		last.Actions = actionsFor(rec, traits, token)
	}
	if rec.Status == approval.Pending && style != approval.Fallback {
		messages[first].Approval = rec
	}
	if traits.LocalTime {
		last.Time = localTime(rec)
	}
	return messages
}

func localTime(rec *approval.Record) *chat.Time {
	if rec.Status == approval.Pending {
		return &chat.Time{Label: "Expires", At: rec.ExpiresAt}
	}
	return &chat.Time{Label: "Ended", At: rec.ResolvedAt}
}

func actionsFor(rec *approval.Record, traits chat.Traits, token func(Choice) chat.Token) []chat.Action {
	var actions []chat.Action
	for _, choice := range choices(rec) {
		if traits.Buttons || choice.reacts(rec, traits) {
			actions = append(actions, chat.Action{Decision: choice.Decision(), Label: choice.Label(rec), Token: token(choice)})
		}
	}
	return actions
}

// howToAnswer says how to answer in this style on this platform. Where there are
// buttons, one typed line is enough to give the id and the form.
func howToAnswer(rec *approval.Record, style approval.Style, traits chat.Traits) content {
	var legend, lines []string
	for _, choice := range choices(rec) {
		if style == approval.Card && choice.reacts(rec, traits) {
			legend = append(legend, traits.Reactions[choice.Decision()]+" "+choice.Label(rec))
		}
		lines = append(lines, traits.Command("approve "+shortID(rec)+" "+choice.typed(rec)))
	}
	var c content
	if len(legend) > 0 {
		c = textBlock("React with " + strings.Join(legend, ", ") + ".")
	}
	if style != approval.Fallback && rec.Allows(approval.Deny) {
		c = append(c, chat.Block{Text: "A reply to this card denies it, and the agent gets your words."})
	}
	lead := "Or type"
	switch {
	case style == approval.Card && traits.Buttons:
		lines = lines[:min(len(lines), 1)]
	case len(legend) == 0:
		lead = "To answer, type one of these"
	}
	if traits.Mention {
		lead += ", with a mention of the bot"
	}
	c = append(c, chat.Block{Text: lead + ":"}, chat.Block{Text: strings.Join(lines, "\n"), Code: true})
	if style != approval.Card {
		// A chat with no buttons may hold nobody who is allowed to type the line.
		c = append(c, chat.Block{Text: "Operators can also use the console, or bot approve or bot deny."})
	}
	return c
}

// Text is the whole request for a terminal, in a card's words and with no final newline.
func Text(rec *approval.Record) string {
	blocks := slices.Concat(textBlock(headline(rec, rec.Status)), subject(rec, wholeDetail(rec.Detail)))
	last := wording.Outcome(rec)
	if rec.Status == approval.Pending {
		blocks = slices.Concat(blocks, terms(rec), textBlock(wording.Progress(rec)))
		last = wording.ExpiresIn(rec.CreatedAt, rec.ExpiresAt)
	}
	return plainText(append(blocks, chat.Block{Text: last + " · id " + shortID(rec)}))
}

// Closing is the short reply that ends a prompt where it cannot be edited.
func Closing(rec *approval.Record, style approval.Style) chat.Message {
	text := shortID(rec) + ": " + wording.Ending(rec)
	if style != approval.Fallback { // a reason or a grant can give the request away
		text += wording.Comment(rec)
	}
	return chat.Message{Blocks: textBlock(wording.Shorten(text, maxExcerpt))}
}

func shortID(rec *approval.Record) string { return visible.Line(rec.ID.Short()) }
