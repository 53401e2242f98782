package card

import (
	"fmt"
	"slices"

	"approvalbot/core/approval/wording"
	"approvalbot/core/chat"
)

const (
	// maxExcerpt is the most characters of one field on a shortened card.
	maxExcerpt = 600
	// maxExcerpts keeps a flood of warnings from crowding out the rest of a shortened card.
	maxExcerpts = 24

	shortenedNote = "This card is shortened. The whole text is above."
)

// draft is a request or a question in words, before it is fitted to a platform.
// Only progress and closed may depend on what has become of it.
type draft struct {
	// name labels the parts of a long one, as in "Request 7kq2m9xa".
	name     string
	headline string
	body     content
	// offers and instructions are shown while it can be answered.
	offers, instructions content
	// expiry follows the instructions. Its wording changes with time, so it shares the room kept for progress.
	expiry string
	// progress says how far an answer has got.
	progress string
	// closed is nil while it can be answered.
	closed *closing
	// file, if set, names an attachment that may replace more than maxParts parts.
	file string
}

// closing replaces the headline and the instructions once a card takes no answer.
type closing struct{ headline, outcome, id string }

// maxParts is how many messages a person reads before an attachment serves them better.
const maxParts = 4

// layOut returns the messages of a draft, each within traits. The last is the
// card. If the draft does not fit on it, the messages before it hold the whole
// text, and they stay the same whatever becomes of the draft.
func (d draft) layOut(traits chat.Traits) []chat.Message {
	r := newRuler(traits)
	title, body, footer := content{{Text: d.headline}}, d.body, d.instructions
	whole := slices.Concat(title, d.body, d.offers)
	// This much is kept free for what changes: the expiry, the progress and the outcome.
	spare := r.limit / 8

	var messages []chat.Message
	shortened := r.total(whole)+r.total(footer)+spare > r.limit
	if shortened {
		messages = d.inFull(whole, r, traits)
		title = append(title, chat.Block{Text: shortenedNote})
	}
	if d.closed == nil {
		body = slices.Concat(body, d.offers)
		expiry := textBlock(r.clip(d.expiry, spare-r.gap))
		progress := textBlock(r.clip(d.progress, spare-r.total(expiry)-r.gap))
		footer = slices.Concat(progress, footer, expiry)
	} else {
		title[0].Text = d.closed.headline
		id := textBlock(d.closed.id)
		footer = append(textBlock(r.clip(d.closed.outcome, r.total(footer)+spare-r.total(id)-r.gap)), id...)
	}
	if shortened {
		body = slices.Clone(body[:min(len(body), maxExcerpts)])
		for i := range body {
			body[i].Text = wording.Shorten(body[i].Text, maxExcerpt)
		}
	}
	// The ways to answer matter most, and then what tells one card from another.
	footer = r.squeeze(footer, r.limit)
	title = r.squeeze(title, r.limit-r.total(footer))
	body = r.squeeze(body, r.limit-r.total(footer)-r.total(title))
	return append(messages, chat.Message{Blocks: slices.Concat(title, joinProse(slices.Concat(body, footer)))})
}

// inFull returns the messages that hold the whole text of a shortened card.
// Each is labelled, since other messages may come between.
func (d draft) inFull(whole content, r ruler, traits chat.Traits) []chat.Message {
	const label, most = "%s, part %d of %d", 999999
	name := wording.Shorten(d.name, wording.MaxName+len("Request "))
	inner := r
	inner.limit -= r.total(content{{Text: fmt.Sprintf(label, name, most, most)}})
	messages := inner.split(joinProse(whole))
	if d.file != "" && len(messages) > maxParts {
		if text := (chat.Message{Blocks: whole}).Text(); len(text) <= traits.MaxFile {
			return []chat.Message{attachment(name+", in full", d.file, text)}
		}
	}
	for i := range messages {
		block := chat.Block{Text: fmt.Sprintf(label, name, i+1, len(messages))}
		if i == 0 { // the headline stays first, for the notification
			messages[i].Blocks = append(messages[i].Blocks, block)
		} else {
			messages[i].Blocks = slices.Insert(messages[i].Blocks, 0, block)
		}
	}
	return messages
}

func attachment(caption, name, text string) chat.Message {
	return chat.Message{Blocks: textBlock(wording.Shorten(caption, chat.MaxCaption)), File: &chat.File{Name: name, Text: text}}
}

// textBlock returns text as content, which is empty if the text is.
func textBlock(text string) content {
	if text == "" {
		return nil
	}
	return content{{Text: text}}
}
