package inbox

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/chat/outbox"
	"approvalbot/core/store"
	"approvalbot/core/wire"
)

// repliedTo returns the delivery behind the message that a text quotes or, if it
// quotes none, behind the start of its thread. It is nil unless that message is the bot's.
func (h handler) repliedTo(ctx context.Context, text chat.Text) (*store.Delivery, error) {
	return h.outbox.Find(ctx, h.account.Account, cmp.Or(text.ReplyTo, text.Root))
}

// words acts on a text that is no command.
func (h handler) words(ctx context.Context, text chat.Text) (response, error) {
	d, err := h.repliedTo(ctx, text)
	switch {
	case err != nil || strings.TrimSpace(text.Body) == "":
		return response{}, err
	case d == nil:
		return h.unaddressed(ctx, text)
	case text.ReplyTo == "" && !h.listed():
		return response{}, nil // anybody may talk in a thread
	case text.ReplyTo == "" && d.Session != 0:
		return h.wordsInThread(ctx, d, text)
	case !outbox.IsCard(d):
		return h.unaddressed(ctx, text)
	}
	return h.wordsTo(ctx, d, text.Body)
}

// wordsLikeACommand acts on a reply such as "/tmp is the folder". A slip in typing a command must not deny a request or reach an agent.
func (h handler) wordsLikeACommand(ctx context.Context, text chat.Text, name string) (response, error) {
	meant := commandMeant(name)
	if meant == "" {
		return h.words(ctx, text)
	}
	return say(chat.Invalid, "Nothing was sent. That looks like a command; did you mean "+h.typed(meant)+
		"? To send it as words, put another word first."), nil
}

// wordsTo gives words to what one card shows. They deny a request, whatever they say.
func (h handler) wordsTo(ctx context.Context, d *store.Delivery, words string) (response, error) {
	if d.Approval != 0 {
		return h.answerCard(ctx, d, wire.Answer{Decision: approval.Deny, Reason: words})
	}
	q, err := h.questionBehind(ctx, d)
	if err != nil {
		return response{}, err
	}
	return h.replyAsTyped(ctx, q, words)
}

// unaddressed explains, to somebody who is writing to the bot, that words reach an agent only as a reply.
// Taking them for the latest card could put them into the wrong conversation.
func (h handler) unaddressed(ctx context.Context, text chat.Text) (response, error) {
	switch {
	case h.traits.Personal || !h.listed():
		return response{}, nil
	case text.Root != "" && (h.In.Direct() || h.traits.Mention):
		return h.askWhich("it is not clear which card you mean"), nil
	case !h.In.Direct():
		return response{}, nil
	}
	page, err := h.router.Questions(ctx, h.viewer(), wire.QuestionQuery{Open: true})
	newest := slices.IndexFunc(page.Items, takesReply)
	if newest < 0 {
		return response{}, err
	}
	return say(chat.Invalid, "Nothing was sent. Reply to the message that you mean, or name it, as in "+
		h.typed("answer "+string(page.Items[newest].ID)+" your words")+"."), nil
}

func (h handler) askWhich(why string) response {
	return say(chat.Invalid, "Nothing was sent, because "+why+". Say which, with "+
		h.typed("deny ID your words")+" for a request or "+h.typed("answer ID your words")+" for anything else.")
}

// takesReply reports whether an open question has been put to people, and can be answered from a chat.
func takesReply(q *approval.Question) bool {
	return !q.DeskOnly && (q.Kind != approval.KindTurn || q.Away != "")
}
