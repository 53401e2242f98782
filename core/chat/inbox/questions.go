package inbox

import (
	"context"
	"strconv"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/chat"
	"approvalbot/core/chat/card"
	"approvalbot/core/fault"
	"approvalbot/core/store"
	"approvalbot/core/wire"
)

// questionBehind returns the question that a card shows, if the sender may answer it.
func (h handler) questionBehind(ctx context.Context, d *store.Delivery) (*approval.Question, error) {
	shown, err := h.router.ShownBy(ctx, d)
	if err != nil {
		return nil, err
	}
	q, err := h.router.Question(ctx, h.viewer(), shown.Question, 0)
	if fault.CodeOf(err) == fault.NotFound {
		return nil, fault.New(fault.Forbidden, "you are not allowed to answer this")
	}
	return q, err
}

// pressOption acts on a button of a question's card.
func (h handler) pressOption(ctx context.Context, d *store.Delivery, on chat.Ref, choice card.Choice) (response, error) {
	q, err := h.questionBehind(ctx, d)
	if err != nil {
		return response{}, err
	}
	if err := h.outbox.Adopt(ctx, d, on); err != nil {
		return response{}, err
	}
	option, isOption := choice.Option()
	switch {
	case !q.Open():
		return tooLate(q), nil
	case choice == card.Done && len(q.Ticked) == 0:
		return say(chat.Invalid, "Tick at least one option first."), nil
	case choice == card.Done:
		return h.reply(ctx, q, wire.Reply{Choices: q.Ticked})
	case !isOption:
		return h.unknownButton(), nil
	case !q.Multiple:
		return h.reply(ctx, q, wire.Reply{Choices: []int{option}})
	}
	outcome, err := h.router.Tick(ctx, h.viewer(), q.ID, option)
	if err != nil {
		return response{}, err
	}
	q = outcome.Question
	switch {
	case !outcome.Applied:
		return tooLate(q), nil
	case len(q.Ticked) == 0:
		return say(chat.Done, "Nothing is ticked."), nil
	}
	numbers := make([]string, len(q.Ticked))
	for i, ticked := range q.Ticked {
		numbers[i] = strconv.Itoa(ticked + 1)
	}
	return say(chat.Done, "Ticked: "+strings.Join(numbers, ", ")+". Press Done to send."), nil
}

// answerCommand is "/answer ID NUMBERS|WORDS".
func (h handler) answerCommand(ctx context.Context, rest string) (response, error) {
	id, text := cutWord(rest)
	if text == "" {
		return response{}, fault.New(fault.Invalid, "write it as %s or %s", h.typed("answer ID 2"), h.typed("answer ID your words"))
	}
	q, err := h.router.Question(ctx, h.viewer(), approval.QuestionID(bareID(id)), 0)
	if err != nil {
		return response{}, err
	}
	return h.replyAsTyped(ctx, q, text)
}

func (h handler) replyAsTyped(ctx context.Context, q *approval.Question, text string) (response, error) {
	if !q.Open() {
		return tooLate(q), nil
	}
	reply, err := ParseReply(q, text)
	if err != nil {
		return response{}, err
	}
	return h.reply(ctx, q, reply)
}

func (h handler) reply(ctx context.Context, q *approval.Question, reply wire.Reply) (response, error) {
	outcome, err := h.router.Reply(ctx, h.viewer(), q.ID, reply)
	switch {
	case err != nil:
		return response{}, err
	case !outcome.Applied:
		return tooLate(outcome.Question), nil
	case !h.Inline && !h.edits() && h.quotesCard():
		return response{outcome: chat.Done}, nil // the card's closing reply is acknowledgement enough
	case q.Kind == approval.KindPlan && len(reply.Choices) > 0:
		return say(chat.Done, "The plan is approved."), nil
	case q.Kind == approval.KindPlan:
		return say(chat.Done, "The plan goes back with your words."), nil
	}
	return say(chat.Done, "Sent to "+wording.Brief(string(q.Agent), maxAgent)+"."), nil
}

// quotesCard reports whether the event was a reply to a card, which is then in this chat.
func (h handler) quotesCard() bool {
	text, typed := h.Input.(chat.Text)
	return typed && text.ReplyTo != ""
}

// tooLate says why a question takes no reply. It gives nothing of the question away, since it may be said in a group.
func tooLate(q *approval.Question) response {
	why := wording.ClosedBecause(q)
	if q.Status == approval.QuestionAnswered {
		why = wording.Who(q.Reply.By) + " has already answered"
	}
	return say(chat.TooLate, "Too late, so nothing was sent: "+why+".")
}
