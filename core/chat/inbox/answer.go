package inbox

import (
	"context"
	"slices"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/chat/card"
	"approvalbot/core/chat/outbox"
	"approvalbot/core/wire"
)

const unknownButton = "This button is not from this gateway, or its request has been forgotten. Send /pending to see what is waiting."

func (v visit) press(ctx context.Context, press chat.Press) (reply, error) {
	d, choice, err := v.outbox.Pressed(ctx, v.account.Account, press.Token)
	if d == nil {
		return say(chat.Invalid, unknownButton), err
	}
	record, err := v.router.CardRequest(ctx, v.chatter(), d.Approval)
	if err != nil {
		return reply{}, err
	}
	if err := v.outbox.Adopt(ctx, d, press.On); err != nil {
		return reply{}, err
	}
	return v.acknowledge(v.router.AnswerCard(ctx, v.chatter(), d.Approval, wire.Answer{Decision: choice.Decision(), Grant: choice.Terms(record)}))
}

func (v visit) reaction(ctx context.Context, reaction chat.Reaction) (reply, error) {
	var decision approval.Decision
	for d, emoji := range v.account.Adapter.Traits().Reactions {
		if sameEmoji(emoji, reaction.Emoji) {
			decision = d
		}
	}
	if decision == "" {
		return reply{}, nil
	}
	d, err := v.outbox.Find(ctx, v.account.Account, reaction.On)
	if d == nil || d.Approval == 0 || d.Ref != reaction.On || d.Style != approval.Card {
		return reply{}, err
	}
	return v.acknowledge(v.router.AnswerCard(ctx, v.chatter(), d.Approval, wire.Answer{Decision: decision}))
}

func (v visit) approve(ctx context.Context, words []string) (reply, error) {
	id, answer, err := parseApprove(words)
	if err != nil {
		return reply{}, err
	}
	return v.acknowledge(v.router.AnswerInChat(ctx, v.chatter(), id, answer))
}

func (v visit) acknowledge(outcome wire.Outcome, err error) (reply, error) {
	if err != nil {
		return reply{}, err
	}
	text := outcome.Approval.ID.Short() + ": " + card.Outcome(outcome.Approval)
	switch {
	case !outcome.Applied && core.Ended(outcome.Approval):
		return say(chat.TooLate, "Already decided. "+text), nil
	case !outcome.Applied:
		return say(chat.TooLate, "Your answer is already counted. "+text), nil
	case !v.Inline && core.Ended(outcome.Approval) && v.closesHere(outcome.Approval):
		return reply{outcome: chat.Done}, nil
	}
	return say(chat.Done, text), nil
}

// closesHere reports whether this chat is about to get a closing reply, which is acknowledgement enough.
func (v visit) closesHere(record *approval.Record) bool {
	if _, edits := v.account.Adapter.(chat.Editor); edits {
		return false
	}
	here := outbox.Target(v.account.Platform, v.place())
	return slices.ContainsFunc(record.Deliveries, func(d approval.Delivery) bool { return d.Origin == here && d.State == approval.Sent })
}

func (v visit) chatter() core.Chatter {
	return core.Chatter{Account: v.account.Account, Event: v.Event}
}
