package outbox

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"strconv"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/chat/card"
	"approvalbot/core/store"
)

// newDelivery returns a delivery that is due at once, to the first of the places that takes it.
func newDelivery(tx *store.Tx, places ...chat.Place) *store.Delivery {
	return &store.Delivery{State: approval.Queued, Due: tx.Now, Place: places[0], Alternates: places[1:], Secret: rand.Text()}
}

// ForRequest returns the delivery of a stored request's card, for the caller to put.
func ForRequest(tx *store.Tx, a *store.Approval, places ...chat.Place) *store.Delivery {
	d := newDelivery(tx, places...)
	d.Approval, d.Session = a.Seq, a.SessionSeq
	d.Class, d.Requester = store.Card, store.Requester{Owner: a.Owner, Agent: a.Agent}
	return d
}

// ForQuestion returns the delivery of a stored question's card, for the caller to put.
func ForQuestion(tx *store.Tx, q *store.Question, places ...chat.Place) *store.Delivery {
	d := newDelivery(tx, places...)
	d.Question, d.Session = q.Seq, q.SessionSeq
	d.Requester = store.Requester{Owner: q.Owner, Agent: q.Agent}
	// An end of turn stays open for hours and needs no answer, so it must not use up its requester's cards.
	if q.Kind != approval.KindTurn && !q.DeskOnly {
		d.Class = store.Card
	}
	return d
}

// Reply owes a chat the answer to what a person did there. It goes before anything else.
func Reply(ctx context.Context, tx *store.Tx, blocks []chat.Block, place chat.Place) error {
	d := newDelivery(tx, place)
	d.Notice, d.Class = blocks, store.Reply
	return tx.PutDelivery(ctx, d)
}

// Notify owes a message to the first of the places that takes it.
func Notify(ctx context.Context, tx *store.Tx, blocks []chat.Block, places ...chat.Place) error {
	return Tell(ctx, tx, 0, blocks, places...)
}

// Tell is Notify for a message that belongs to the conversation of the session with that Seq.
func Tell(ctx context.Context, tx *store.Tx, session int64, blocks []chat.Block, places ...chat.Place) error {
	if len(places) == 0 {
		return nil
	}
	d := newDelivery(tx, places...)
	d.Notice, d.Session = blocks, session
	return tx.PutDelivery(ctx, d)
}

// Target is a place as a config would write it.
func Target(platform *chat.Platform, p chat.Place) approval.Origin {
	return approval.Origin{
		Channel: p.Account.Channel, Account: p.Account.ID,
		To: approval.Word(platform.To(p.Address)), Thread: approval.Word(p.Address.Thread),
	}
}

// token names the delivery, and so the request, its kind and this gateway. Its
// secret keeps anyone who has not seen the card from making one.
func token(d *store.Delivery, choice card.Choice) chat.Token {
	return chat.Token(strconv.FormatInt(d.Seq, 36) + "." + d.Secret + "." + strconv.Itoa(int(choice)))
}

// Pressed returns the delivery and the choice behind a button of account, or nil.
func (o *Outbox) Pressed(ctx context.Context, account chat.Account, t chat.Token) (*store.Delivery, card.Choice, error) {
	head, rest, _ := strings.Cut(string(t), ".")
	_, tail, _ := strings.Cut(rest, ".")
	// What does not parse is zero, and then fails the comparison with the real token.
	seq, _ := strconv.ParseInt(head, 36, 64)
	number, _ := strconv.Atoi(tail)
	choice := card.Choice(number)
	d, err := o.Store.Delivery(ctx, seq)
	if d == nil || !IsCard(d) || d.Place.Account != account ||
		subtle.ConstantTimeCompare([]byte(t), []byte(token(d, choice))) != 1 {
		return nil, 0, err
	}
	return d, choice, nil
}
