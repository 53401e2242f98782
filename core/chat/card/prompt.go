// Package card turns a record into platform-neutral messages. Records arrive
// with their secrets masked; this package makes their text safe to show.
package card

import (
	"fmt"
	"slices"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

const (
	fallbackNote = "The card for this request could not be delivered."
)

// Prompt renders a request as it stands. Each message fits traits. The last is
// the card, which has the actions and is the one to edit. If the request does not
// fit on it, the messages before it hold the whole text, and they are the same
// whatever becomes of the request.
func Prompt(rec *approval.Record, style approval.Style, traits chat.Traits, token func(Choice) chat.Token) []chat.Message {
	r := newRuler(traits)
	body, offers := content{{Text: fallbackNote}}, content(nil)
	if style != approval.Fallback {
		body, offers = subject(rec), stakes(rec)
	}
	title, footer := content{{Text: headline(rec, approval.Pending)}}, instructions(rec, style, traits)
	whole := slices.Concat(title, body, offers)

	var messages []chat.Message
	// The room kept for the footer also has to take the outcome, or a count of votes.
	shortened := style != approval.Fallback && r.total(whole)+r.total(footer)+r.limit/8 > r.limit
	if shortened {
		messages = r.parts(whole, shortID(rec))
		title = append(title, chat.Block{Text: shortenedNote})
	}

	var actions []chat.Action
	if rec.Status == approval.Pending {
		body = append(body, offers...)
		if votes := progress(rec); votes != "" {
			footer = append(content{{Text: r.clip(votes, r.limit/8-r.gap)}}, footer...)
		}
		if style == approval.Card {
			actions = actionsFor(rec, traits, token)
		}
	} else {
		outcome := Outcome(rec)
		if style == approval.Fallback {
			outcome = ending(rec)
		}
		title[0].Text = headline(rec, rec.Status)
		id := chat.Block{Text: "id " + shortID(rec)}
		footer = content{{Text: r.clip(outcome, r.total(footer)+r.limit/8-r.total(content{id})-r.gap)}, id}
	}
	if shortened {
		body = body[:min(len(body), maxExcerpts)]
		for i := range body {
			body[i].Text = shorten(body[i].Text, maxExcerpt)
		}
	}
	// The ways to answer matter most, and then what tells one request from another.
	footer = r.squeeze(footer, r.limit)
	title = r.squeeze(title, r.limit-r.total(footer))
	body = r.squeeze(body, r.limit-r.total(footer)-r.total(title))

	messages = append(messages, chat.Message{Blocks: slices.Concat(title, joinProse(append(body, footer...))), Actions: actions})
	if rec.Status == approval.Pending && style != approval.Fallback {
		messages[0].Approval = rec
	}
	return messages
}

func actionsFor(rec *approval.Record, traits chat.Traits, token func(Choice) chat.Token) []chat.Action {
	var actions []chat.Action
	for _, choice := range Choices(rec) {
		if traits.Buttons || choice.reacts(traits) {
			actions = append(actions, chat.Action{Decision: choice.Decision(), Label: choice.Label(rec), Token: token(choice)})
		}
	}
	return actions
}

// parts splits the whole request. Each part is labelled, since other messages may come between.
func (r ruler) parts(whole content, id string) []chat.Message {
	const label, most = "Request %s, part %d of %d", 999999
	inner := r
	inner.limit -= r.total(content{{Text: fmt.Sprintf(label, shorten(id, maxName), most, most)}})
	messages := inner.split(joinProse(whole))
	for i := range messages {
		block := chat.Block{Text: fmt.Sprintf(label, shorten(id, maxName), i+1, len(messages))}
		if i == 0 { // the headline stays first, for the notification
			messages[i].Blocks = append(messages[i].Blocks, block)
		} else {
			messages[i].Blocks = slices.Insert(messages[i].Blocks, 0, block)
		}
	}
	return messages
}

// Closing is the short reply that ends a prompt where it cannot be edited.
func Closing(rec *approval.Record) chat.Message {
	return chat.Message{Blocks: []chat.Block{{Text: shorten(shortID(rec)+": "+ending(rec)+comment(rec), maxExcerpt)}}}
}
