package core

import (
	"cmp"
	"context"
	"iter"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/chat/outbox"
	"approvalbot/core/chat/route"
	"approvalbot/core/fault"
	"approvalbot/core/store"
	"approvalbot/core/wire"
)

// Chatter is somebody in a chat, and the event by which they act. It is to a chat what auth.Caller is to a token.
type Chatter struct {
	Account chat.Account
	chat.Event
}

// Actor is how somebody in a chat appears in records and the log.
func (r *Router) Actor(who Chatter) approval.Actor {
	return route.Actor(r.Config(), who.Account, who.From)
}

// MayAnswer reports whether somebody in a chat may answer a request, and why or why not.
func (r *Router) MayAnswer(who Chatter, a *store.Approval) (ok bool, why string) {
	if a.Report != nil {
		return route.IsOwner(r.Config(), who.Account, who.From), "only an owner may"
	}
	return route.MayAnswer(r.Config(), &a.Record, who.Account, who.Event, time.Now())
}

func (r *Router) refuse(who Chatter, why string) error {
	r.Log.Info("refused an answer", "account", who.Account.String(), "user", who.From.ID, "why", why)
	return fault.New(fault.Forbidden, "you are not allowed to answer this request: %s", why)
}

func (r *Router) checkChatter(who Chatter, a *store.Approval) error {
	if ok, why := r.MayAnswer(who, a); !ok {
		return r.refuse(who, why)
	}
	return nil
}

var errForgotten = fault.New(fault.NotFound, "this request has been forgotten; /pending lists what is waiting")

// CardRequest returns the request with a Seq, which a card's delivery names, to somebody who may answer it.
func (r *Router) CardRequest(ctx context.Context, who Chatter, seq int64) (*approval.Record, error) {
	a, err := r.store.ApprovalAt(ctx, seq)
	if a == nil {
		return nil, cmp.Or(err, errForgotten)
	}
	if err := r.checkChatter(who, a); err != nil {
		return nil, err
	}
	return &a.Record, nil
}

// AnswerCard is Decide for a press on, or a reaction or reply to, the card of the request with a Seq.
// For an inline event the record has no deliveries.
func (r *Router) AnswerCard(ctx context.Context, who Chatter, seq int64, answer wire.Answer) (wire.Outcome, error) {
	find := func(reader store.Reader) (*store.Approval, error) {
		a, err := reader.ApprovalAt(ctx, seq)
		if a == nil {
			return nil, cmp.Or(err, errForgotten)
		}
		return a, nil
	}
	edit := func(tx *store.Tx, a *store.Approval) (bool, error) {
		return r.answer(ctx, tx, a, r.chatVoter(who), answer)
	}
	if !who.Inline {
		return r.change(ctx, find, edit)
	}
	a, applied, err := r.apply(ctx, find, edit)
	if err != nil {
		return wire.Outcome{}, err
	}
	return wire.Outcome{Applied: applied, Approval: &a.Record}, nil
}

func (r *Router) chatVoter(who Chatter) voter {
	return voter{Actor: r.Actor(who), check: func(a *store.Approval, _ approval.Decision) error { return r.checkChatter(who, a) }}
}

// AnswerInChat is AnswerCard for a typed id or prefix.
func (r *Router) AnswerInChat(ctx context.Context, who Chatter, id approval.ID, answer wire.Answer) (wire.Outcome, error) {
	var why string
	a, err := find(ctx, r.store.Reader, id, func(a *store.Approval) (ok bool) {
		ok, why = r.MayAnswer(who, a)
		return ok
	})
	switch {
	case err != nil:
		return wire.Outcome{}, err
	case a != nil:
		return r.AnswerCard(ctx, who, a.Seq, answer)
	case !route.Authorized(r.Config(), who.Account, who.From):
		// The same words whether or not the request exists.
		return wire.Outcome{}, r.refuse(who, "you are not an approver; /whoami shows the id for an owner to add")
	case why != "":
		return wire.Outcome{}, r.refuse(who, why)
	}
	return wire.Outcome{}, fault.New(fault.NotFound, "request not found. Give its id, or at least the first four characters; /pending lists what is waiting")
}

// Visible is a request, with its deliveries, that somebody in a chat may see. Unless it is Answerable it is their own.
type Visible struct {
	*approval.Record
	Answerable bool
}

// VisibleInChat yields the requests that a filter selects and that somebody in a chat may answer or owns.
func (r *Router) VisibleInChat(ctx context.Context, who Chatter, filter store.Filter) iter.Seq2[Visible, error] {
	return func(yield func(Visible, error) bool) {
		person := r.Actor(who).Person
		for a, err := range r.store.Matching(ctx, filter) {
			if err != nil {
				yield(Visible{}, err)
				return
			}
			answerable, _ := r.MayAnswer(who, a)
			own := person != "" && a.Owner == person && len(a.Devices) == 0
			if !answerable && !own {
				continue
			}
			record, err := r.view(ctx, a)
			if !yield(Visible{record, answerable}, err) {
				return
			}
		}
	}
}

// RememberChat lets requesters name a chat as their origin.
func (r *Router) RememberChat(ctx context.Context, place chat.Place) error {
	if known, err := r.store.KnowsChat(ctx, place); known || err != nil {
		return err
	}
	return r.store.Write(ctx, func(tx *store.Tx) error { return tx.RememberChat(ctx, place) })
}

// Say owes a chat the reply to somebody's message.
func (r *Router) Say(ctx context.Context, place chat.Place, blocks []chat.Block) error {
	return r.store.Write(ctx, func(tx *store.Tx) error { return outbox.Reply(ctx, tx, blocks, place) })
}
