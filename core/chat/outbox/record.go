package outbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
)

// fallbackAfter is how many failed attempts at a card release the origin's /approve line.
const fallbackAfter = 3

var errSuperseded = errors.New("another replica has taken the account over")

// outcome stores what an attempt achieved. It gets the delivery as it is now.
type outcome func(context.Context, *store.Tx, *store.Delivery) error

// record insists until the store takes the outcome: sending again instead would repeat the message.
// Once another replica has the account, only late applies, if there is one, and the error is errSuperseded.
func (s *sender) record(seq int64, apply, late outcome) error {
	ctx := context.WithoutCancel(s.ctx)
	for failures := 0; ; failures++ {
		var superseded bool
		err := s.Store.Write(ctx, func(tx *store.Tx) error {
			d, err := tx.Delivery(ctx, seq)
			if d == nil {
				return err
			}
			superseded, err = s.lease.Superseded(ctx, tx)
			switch {
			case err != nil:
				return err
			case !superseded:
				return apply(ctx, tx, d)
			case late != nil:
				return late(ctx, tx, d)
			}
			return nil
		})
		if err == nil && superseded {
			return errSuperseded
		}
		if err == nil || chat.Pause(s.lease.Outlast(s.ctx), chat.Backoff(failures)) != nil {
			return err
		}
		s.log.Warn("cannot store a delivery's outcome", "err", err)
	}
}

// withSubject makes an outcome of one that also needs the delivery's subject as it is now.
func withSubject(apply func(context.Context, *store.Tx, *store.Delivery, subject) error) outcome {
	return func(ctx context.Context, tx *store.Tx, d *store.Delivery) error {
		sub, err := loadSubject(ctx, tx.Reader, d)
		if err != nil {
			return err
		}
		return apply(ctx, tx, d, sub)
	}
}

// put stores d, and the message that was just sent for it, if any.
func put(ctx context.Context, tx *store.Tx, d *store.Delivery, sent chat.Ref) error {
	if err := tx.PutDelivery(ctx, d); err != nil {
		return err
	}
	return tx.AddMessage(ctx, d, sent)
}

// show notes that the chat shows the given version, which may already be old.
func show(tx *store.Tx, d *store.Delivery, sub subject, version int64) {
	d.Shown, d.Attempts, d.Error, d.Due = version, 0, "", time.Time{}
	if sub.version() > version || d.Reactions != "" {
		d.Due = tx.Now
	}
}

func partSent(before store.Progress, ref chat.Ref) outcome {
	return func(ctx context.Context, tx *store.Tx, d *store.Delivery) error {
		d.Progress = before
		d.Parts++
		return put(ctx, tx, d, ref)
	}
}

func startOver(plainer store.Progress) outcome {
	return func(ctx context.Context, tx *store.Tx, d *store.Delivery) error {
		d.Progress = plainer
		return tx.PutDelivery(ctx, d)
	}
}

// posted records a delivery's last message. With offers, the bot's own reactions are owed next.
func (s *sender) posted(progress store.Progress, ref chat.Ref, offers bool) outcome {
	return withSubject(func(ctx context.Context, tx *store.Tx, d *store.Delivery, sub subject) error {
		d.Progress, d.Notice, d.Target = progress, nil, Target(s.account.Platform, d.Place)
		if offers {
			d.Reactions = store.OfferReactions
		}
		if err := adopt(ctx, tx, d, sub, ref); err != nil {
			return err
		}
		return sub.log(ctx, tx, audit.Event{Type: audit.DeliverySent, Reason: d.Target.String()})
	})
}

// adopt assumes that the card shows the first version, whichever was sent: a
// platform answers a repeated key with the earlier message, unchanged.
func adopt(ctx context.Context, tx *store.Tx, d *store.Delivery, sub subject, ref chat.Ref) error {
	if d.State == approval.Sent && d.Ref != ref {
		d.Seq = 0 // a second copy of the card
	}
	d.State, d.Ref, d.Closed = approval.Sent, ref, false
	if d.SentAt.IsZero() {
		d.SentAt = tx.Now
	}
	show(tx, d, sub, 1)
	return put(ctx, tx, d, ref)
}

// adoptIfUnknown adopts the card at ref unless a delivery already keeps it up to date.
func adoptIfUnknown(ctx context.Context, tx *store.Tx, d *store.Delivery, ref chat.Ref) error {
	known, err := tx.DeliveryByRef(ctx, d.Place.Account, ref)
	if known != nil || err != nil {
		return err
	}
	sub, err := loadSubject(ctx, tx.Reader, d)
	if !sub.exists() {
		return err
	}
	return adopt(ctx, tx, d, sub, ref)
}

// Adopt makes sure that the card at ref, on which d's button was pressed, is kept
// up to date. After a crash in mid-send the press is the only trace of it.
func (o *Outbox) Adopt(ctx context.Context, d *store.Delivery, ref chat.Ref) error {
	if ref == "" || ref == d.Ref {
		return nil
	}
	return o.Store.Write(ctx, func(tx *store.Tx) error {
		d, err := tx.Delivery(ctx, d.Seq)
		if d == nil {
			return err
		}
		return adoptIfUnknown(ctx, tx, d, ref)
	})
}

// postedLate hands a card to the account's new holder as a copy, and leaves that holder's own delivery alone.
func postedLate(place chat.Place, progress store.Progress, ref chat.Ref) outcome {
	return func(ctx context.Context, tx *store.Tx, d *store.Delivery) error {
		d.Seq, d.Place, d.Progress, d.Alternates = 0, place, progress, nil
		return adoptIfUnknown(ctx, tx, d, ref)
	}
}

// updated records that a card shows a subject as it was, through the closing reply if there is one.
func (s *sender) updated(was subject, closing chat.Ref) outcome {
	_, reacts := s.account.Adapter.(chat.Reactor)
	return withSubject(func(ctx context.Context, tx *store.Tx, d *store.Delivery, sub subject) error {
		d.Closed = d.Closed || closing != ""
		if reacts && d.Approval != 0 && d.Style == approval.Card && !was.open() {
			d.Reactions = store.RemoveReactions
		}
		show(tx, d, sub, was.version())
		return put(ctx, tx, d, closing)
	})
}

// shownLate has the new holder edit again if an old version may have landed on top of its own.
func shownLate(version int64) outcome {
	return withSubject(func(ctx context.Context, tx *store.Tx, d *store.Delivery, sub subject) error {
		if d.Shown <= version {
			return nil
		}
		show(tx, d, sub, version)
		return tx.PutDelivery(ctx, d)
	})
}

func reacted() outcome {
	return withSubject(func(ctx context.Context, tx *store.Tx, d *store.Delivery, sub subject) error {
		d.Reactions = ""
		show(tx, d, sub, d.Shown)
		return tx.PutDelivery(ctx, d)
	})
}

// recordFailure records a failure that will be retried.
func recordFailure(cause error) outcome {
	return withSubject(func(ctx context.Context, tx *store.Tx, d *store.Delivery, sub subject) error {
		d.Attempts++
		d.Error = cause.Error()
		if err := tx.PutDelivery(ctx, d); err != nil || sub.request == nil || d.Attempts != fallbackAfter {
			return err
		}
		return releaseFallback(ctx, tx, sub.request)
	})
}

// fail records a failure that a retry cannot mend.
func (s *sender) fail(cause error) outcome {
	return withSubject(func(ctx context.Context, tx *store.Tx, d *store.Delivery, sub subject) error {
		d.Error, d.Due = cause.Error(), time.Time{}
		switch {
		case d.State == approval.Sent || d.State == approval.Skipped:
			return tx.PutDelivery(ctx, d)
		case len(d.Alternates) > 0:
			d.Place, d.Alternates = d.Alternates[0], d.Alternates[1:]
			d.Progress, d.Attempts, d.Due = store.Progress{}, 0, tx.Now
			return tx.PutDelivery(ctx, d)
		}
		d.State, d.Notice = approval.Failed, nil
		if err := tx.PutDelivery(ctx, d); err != nil || !sub.exists() {
			return err
		}
		event := audit.Event{Type: audit.DeliveryFailed, Reason: fmt.Sprintf("%s: %v", Target(s.account.Platform, d.Place), cause)}
		if err := sub.log(ctx, tx, event); err != nil {
			return err
		}
		if sub.question != nil {
			return s.QuestionFailed(ctx, tx, sub.question)
		}
		if err := releaseFallback(ctx, tx, sub.request); err != nil {
			return err
		}
		return s.Failed(ctx, tx, sub.request)
	})
}

// releaseFallback sends the origin its /approve line once no card of its account is likely to arrive.
func releaseFallback(ctx context.Context, tx *store.Tx, a *store.Approval) error {
	fallback, err := tx.HeldFallback(ctx, a)
	if fallback == nil {
		return err
	}
	prompts, err := tx.Deliveries(ctx, a)
	mayArrive := func(d *store.Delivery) bool {
		return d.Place.Account == fallback.Place.Account &&
			(d.State == approval.Sent || (d.State == approval.Queued && d.Attempts < fallbackAfter))
	}
	if err != nil || slices.ContainsFunc(prompts, mayArrive) {
		return err
	}
	fallback.State, fallback.Due = approval.Queued, tx.Now
	return tx.PutDelivery(ctx, fallback)
}
