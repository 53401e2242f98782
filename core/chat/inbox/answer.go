package inbox

import (
	"context"
	"slices"
	"time"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/chat/card"
	"approvalbot/core/chat/route"
	"approvalbot/core/store"
	"approvalbot/core/wire"
)

const (
	unknownButton = "This button is not from this gateway, or its request has been forgotten. Send /pending to see what is waiting."
	notAllowed    = "You are not allowed to answer this request"
)

func (v visit) press(ctx context.Context, press chat.Press) (reply, error) {
	d, choice, err := v.outbox.Pressed(ctx, v.account.Account, press.Token)
	if d == nil {
		return say(chat.Invalid, unknownButton), err
	}
	a, refusal, err := v.behind(ctx, d)
	if a == nil {
		return refusal, err
	}
	if err := v.outbox.Adopt(ctx, d, press.On); err != nil {
		return reply{}, err
	}
	return v.answer(ctx, a, wire.Answer{Decision: choice.Decision(), Grant: choice.Terms(&a.Record)})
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
	d, err := v.router.Store.DeliveryByRef(ctx, v.account.Account, reaction.On)
	if d == nil && err == nil {
		v.outbox.Settle(ctx, v.account.Account)
		d, err = v.router.Store.DeliveryByRef(ctx, v.account.Account, reaction.On)
	}
	if d == nil {
		return reply{}, err
	}
	a, refusal, err := v.behind(ctx, d)
	if a == nil {
		return refusal, err
	}
	return v.answer(ctx, a, wire.Answer{Decision: decision})
}

// behind returns the request behind a card if the sender may answer it, and otherwise what to tell them.
func (v visit) behind(ctx context.Context, d *store.Delivery) (*store.Approval, reply, error) {
	a, err := v.router.Store.ApprovalAt(ctx, d.Approval)
	if a == nil {
		return nil, say(chat.Invalid, unknownButton), err
	}
	if ok, why := v.may(a); !ok {
		return nil, v.refuse(why), nil
	}
	return a, reply{}, nil
}

func (v visit) may(a *store.Approval) (ok bool, why string) {
	if a.Report != nil {
		return v.owner(), "only an owner may"
	}
	return route.MayAnswer(v.cfg, &a.Record, v.account.Account, v.Event, time.Now())
}

func (v visit) refuse(why string) reply {
	v.log.Info("refused an answer", "account", v.account.String(), "user", v.From.ID, "why", why)
	return say(chat.Refused, notAllowed+": "+why+".")
}

func (v visit) approve(ctx context.Context, words []string) (reply, error) {
	id, answer, err := parseApprove(words)
	if err != nil {
		return reply{}, err
	}
	var why string
	a, err := core.Find(ctx, v.router.Store.Reader, id, func(a *store.Approval) bool {
		ok, reason := v.may(a)
		why = reason
		return ok
	})
	switch {
	case err != nil:
		return reply{}, err
	case a != nil:
		return v.answer(ctx, a, answer)
	case !v.authorized():
		// The same words whether or not the request exists.
		return v.refuse("you are not an approver; /whoami shows the id for an owner to add"), nil
	case why != "":
		return v.refuse(why), nil
	}
	return say(chat.Invalid, "Request not found. Give its id, or at least the first four characters; /pending lists what is waiting."), nil
}

func (v visit) answer(ctx context.Context, a *store.Approval, answer wire.Answer) (reply, error) {
	outcome, err := v.router.Answer(ctx, a, v.actor(), answer)
	if err != nil {
		return reply{}, err
	}
	text := a.ID.Short() + ": " + card.Outcome(outcome.Approval)
	switch {
	case !outcome.Applied && core.Ended(outcome.Approval):
		return say(chat.TooLate, "Already decided. "+text), nil
	case !outcome.Applied:
		return say(chat.TooLate, "Your answer is already counted. "+text), nil
	case !v.Inline && core.Ended(outcome.Approval) && v.closesHere(ctx, a):
		return reply{outcome: chat.Done}, nil
	}
	return say(chat.Done, text), nil
}

// closesHere reports whether this chat is about to get a closing reply, which is acknowledgement enough.
func (v visit) closesHere(ctx context.Context, a *store.Approval) bool {
	if _, edits := v.account.Adapter.(chat.Editor); edits {
		return false
	}
	prompts, _ := v.router.Store.Deliveries(ctx, a) // at worst the chat is told twice
	return slices.ContainsFunc(prompts, func(d *store.Delivery) bool { return d.Place == v.place() && d.State == approval.Sent })
}

func (v visit) actor() approval.Actor { return route.Actor(v.cfg, v.account.Account, v.From) }
