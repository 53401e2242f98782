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

// New returns a delivery that is due at once, to the first of the places that takes it.
func New(tx *store.Tx, places ...chat.Place) *store.Delivery {
	return &store.Delivery{State: approval.Queued, Due: tx.Now, Place: places[0], Alternates: places[1:], Secret: rand.Text()}
}

// Notify owes a message to the first of the places that takes it.
func Notify(ctx context.Context, tx *store.Tx, blocks []chat.Block, places ...chat.Place) error {
	if len(places) == 0 {
		return nil
	}
	d := New(tx, places...)
	d.Notice = blocks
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
	if d == nil || d.Approval == 0 || d.Place.Account != account ||
		subtle.ConstantTimeCompare([]byte(t), []byte(token(d, choice))) != 1 {
		return nil, 0, err
	}
	return d, choice, nil
}
