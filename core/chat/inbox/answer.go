package inbox

import (
	"context"
	"slices"
	"strings"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/chat"
	"approvalbot/core/chat/outbox"
	"approvalbot/core/store"
	"approvalbot/core/wire"
)

func (h handler) unknownButton() response {
	return say(chat.Invalid, "This button is not from this gateway, or its request has been forgotten. Send "+h.typed("pending")+" to see what is waiting.")
}

func (h handler) press(ctx context.Context, press chat.Press) (response, error) {
	d, choice, err := h.outbox.Pressed(ctx, h.account.Account, press.Token)
	if d == nil {
		return h.unknownButton(), err
	}
	if d.Question != 0 {
		return h.pressOption(ctx, d, press.On, choice)
	}
	record, err := h.router.CardRequest(ctx, h.chatter(), d.Approval)
	if err != nil {
		return response{}, err
	}
	if err := h.outbox.Adopt(ctx, d, press.On); err != nil {
		return response{}, err
	}
	return h.answerCard(ctx, d, wire.Answer{Decision: choice.Decision(), Grant: choice.Terms(record)})
}

// reaction counts only on the card itself, and not on the parts that lead up to it.
func (h handler) reaction(ctx context.Context, reaction chat.Reaction) (response, error) {
	var decision approval.Decision
	for d, emoji := range h.traits.Reactions {
		if sameEmoji(emoji, reaction.Emoji) {
			decision = d
		}
	}
	if decision == "" {
		return response{}, nil
	}
	d, err := h.outbox.Find(ctx, h.account.Account, reaction.On)
	if d == nil || d.Approval == 0 || d.Ref != reaction.On || d.Style != approval.Card {
		return response{}, err
	}
	return h.answerCard(ctx, d, wire.Answer{Decision: decision})
}

func (h handler) answerCard(ctx context.Context, d *store.Delivery, answer wire.Answer) (response, error) {
	return h.acknowledge(h.router.AnswerCard(ctx, h.chatter(), d.Approval, answer))
}

func (h handler) approve(ctx context.Context, words []string) (response, error) {
	id, answer, err := parseApprove(words)
	if err != nil {
		return response{}, err
	}
	return h.acknowledge(h.router.AnswerInChat(ctx, h.chatter(), id, answer))
}

// deny is "/deny ID [REASON]" or "/deny all [AGENT [REASON]]".
func (h handler) deny(ctx context.Context, words []string) (response, error) {
	if len(words) > 0 && normal(words[0]) == "all" && h.authorized() {
		return h.denyAll(ctx, words[1:])
	}
	return h.approve(ctx, slices.Insert(words, min(1, len(words)), string(approval.Deny)))
}

func (h handler) denyAll(ctx context.Context, words []string) (response, error) {
	var agent, reason, whose string
	if len(words) > 0 {
		agent, reason = bareID(words[0]), strings.Join(words[1:], " ")
		whose = " of the agent " + wording.Brief(agent, maxAgent)
	}
	denied, err := h.router.DenyAllInChat(ctx, h.chatter(), approval.AgentID(agent), reason)
	if denied == 0 {
		return say(chat.TooLate, "No request"+whose+" is waiting for you."), err
	}
	return say(chat.Done, "Denied "+count(denied, "request")+whose+". To keep more from coming, send "+h.typed("stop")+" or "+h.typed("freeze")+"."), err
}

func (h handler) acknowledge(outcome wire.Outcome, err error) (response, error) {
	if err != nil {
		return response{}, err
	}
	describe := wording.Ending
	if h.mayShow(outcome.Approval) {
		describe = wording.Outcome
	}
	text := outcome.Approval.ID.Short() + ": " + describe(outcome.Approval)
	switch {
	case !outcome.Applied && core.Ended(outcome.Approval):
		return say(chat.TooLate, "Already decided. "+text), nil
	case !outcome.Applied:
		return say(chat.TooLate, "Your answer is already counted. "+text), nil
	case !h.Inline && core.Ended(outcome.Approval) && h.closesHere(outcome.Approval):
		return response{outcome: chat.Done}, nil
	}
	return say(chat.Done, text), nil
}

// closesHere reports whether this chat is about to get a closing reply, which is acknowledgement enough.
func (h handler) closesHere(record *approval.Record) bool {
	here := outbox.Target(h.account.Platform, h.place())
	return !h.edits() && slices.ContainsFunc(record.Deliveries, func(d approval.Delivery) bool { return d.Origin == here && d.State == approval.Sent })
}

// edits reports whether cards here are closed by an edit, and not by a reply.
func (h handler) edits() bool {
	_, edits := h.account.Adapter.(chat.Editor)
	return edits
}
