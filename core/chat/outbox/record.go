package outbox

import (
	"context"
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

// outcome stores what an attempt achieved. It gets the delivery and its request as they are now.
type outcome func(context.Context, *store.Tx, *store.Delivery, *store.Approval) error

// record insists until the store takes the outcome: sending again instead would repeat the message.
// Once another replica has the account, only late applies, if there is one.
func (c *courier) record(seq int64, apply, late outcome) error {
	return c.recordWith(load, seq, apply, late)
}

// loadDelivery leaves out the request, which an outcome that runs for every part must not read again.
func loadDelivery(ctx context.Context, r store.Reader, seq int64) (*store.Delivery, *store.Approval, error) {
	d, err := r.Delivery(ctx, seq)
	return d, nil, err
}

type loader func(context.Context, store.Reader, int64) (*store.Delivery, *store.Approval, error)

func (c *courier) recordWith(load loader, seq int64, apply, late outcome) error {
	ctx := context.WithoutCancel(c.ctx)
	for failures := 0; ; failures++ {
		err := c.Store.Write(ctx, func(tx *store.Tx) error {
			d, a, err := load(ctx, tx.Reader, seq)
			if d == nil || err != nil {
				return err
			}
			switch superseded, err := c.lease.Superseded(ctx, tx); {
			case err != nil:
				return err
			case !superseded:
				return apply(ctx, tx, d, a)
			case late != nil && a != nil:
				return late(ctx, tx, d, a)
			}
			return nil
		})
		if err == nil || chat.Pause(c.lease.Outlast(c.ctx), chat.Backoff(failures)) != nil {
			return err
		}
		c.log.Warn("cannot store a delivery's outcome", "err", err)
	}
}

func partSent(part int, stillWanted *bool) outcome {
	return func(ctx context.Context, tx *store.Tx, d *store.Delivery, _ *store.Approval) error {
		d.Parts, *stillWanted = part+1, d.State != approval.Skipped
		return tx.PutDelivery(ctx, d)
	}
}

// posted records a whole message.
func (c *courier) posted(ref chat.Ref) outcome {
	return func(ctx context.Context, tx *store.Tx, d *store.Delivery, a *store.Approval) error {
		if a == nil {
			return tx.DropDelivery(ctx, d)
		}
		d.Reactive = d.Style == approval.Card && len(c.traits.Reactions) > 0
		d.Target = Target(c.account.Platform, d.Place)
		if err := adopt(ctx, tx, d, a, ref); err != nil {
			return err
		}
		return tx.Log(ctx, audit.Event{Type: audit.DeliverySent, Reason: d.Target.String()}, a)
	}
}

// Adopt makes sure that the card at ref, on which d's button was pressed, is kept
// up to date. After a crash in mid-send the press is the only trace of it.
func (o *Outbox) Adopt(ctx context.Context, d *store.Delivery, ref chat.Ref) error {
	if ref == "" || ref == d.Ref {
		return nil
	}
	return o.Store.Write(ctx, func(tx *store.Tx) error {
		d, a, err := load(ctx, tx.Reader, d.Seq)
		if a == nil || err != nil {
			return err
		}
		if known, err := tracked(ctx, tx, a, d.Place, ref); known || err != nil {
			return err
		}
		return adopt(ctx, tx, d, a, ref)
	})
}

// tracked reports whether a delivery already keeps the card at ref up to date.
func tracked(ctx context.Context, tx *store.Tx, a *store.Approval, place chat.Place, ref chat.Ref) (bool, error) {
	copies, err := tx.Deliveries(ctx, a)
	return slices.ContainsFunc(copies, func(c *store.Delivery) bool { return c.Ref == ref && c.Place == place }), err
}

// postedLate hands a card to the account's new holder as a copy, and leaves that holder's own delivery alone.
func postedLate(place chat.Place, ref chat.Ref) outcome {
	return func(ctx context.Context, tx *store.Tx, d *store.Delivery, a *store.Approval) error {
		if known, err := tracked(ctx, tx, a, place, ref); known || err != nil {
			return err
		}
		d.Seq, d.Place, d.Alternates = 0, place, nil
		return adopt(ctx, tx, d, a, ref)
	}
}

// shownLate has the new holder edit again if an old version may have landed on top of its own.
func shownLate(version int64) outcome {
	return func(ctx context.Context, tx *store.Tx, d *store.Delivery, a *store.Approval) error {
		if d.Shown <= version {
			return nil
		}
		return shown(version)(ctx, tx, d, a)
	}
}

// adopt assumes that the card shows the first version, whichever was sent: a
// platform answers a repeated key with the earlier message, unchanged.
func adopt(ctx context.Context, tx *store.Tx, d *store.Delivery, a *store.Approval, ref chat.Ref) error {
	if d.State == approval.Sent && d.Ref != ref {
		d.Seq = 0 // a second copy of the card
	}
	d.State, d.Ref = approval.Sent, ref
	return shown(1)(ctx, tx, d, a)
}

// shown records that the chat shows the given version, which may already be old.
func shown(version int64) outcome {
	return func(ctx context.Context, tx *store.Tx, d *store.Delivery, a *store.Approval) error {
		d.Shown, d.Attempts, d.Error, d.Due = version, 0, "", time.Time{}
		if a.Version > version {
			d.Due = tx.Now
		}
		return tx.PutDelivery(ctx, d)
	}
}

// stumble records a failure that will be retried.
func stumble(cause error) outcome {
	return func(ctx context.Context, tx *store.Tx, d *store.Delivery, a *store.Approval) error {
		d.Attempts++
		d.Error = cause.Error()
		if err := tx.PutDelivery(ctx, d); err != nil || a == nil || d.Attempts != fallbackAfter {
			return err
		}
		return releaseFallback(ctx, tx, a)
	}
}

// fail records a failure that a retry cannot mend.
func (c *courier) fail(cause error) outcome {
	return func(ctx context.Context, tx *store.Tx, d *store.Delivery, a *store.Approval) error {
		d.Error, d.Due = cause.Error(), time.Time{}
		switch {
		case d.State == approval.Sent || d.State == approval.Skipped:
			return tx.PutDelivery(ctx, d)
		case len(d.Alternates) > 0:
			d.Place, d.Alternates, d.Parts, d.Attempts, d.Due = d.Alternates[0], d.Alternates[1:], 0, 0, tx.Now
			return tx.PutDelivery(ctx, d)
		case a == nil:
			return tx.DropDelivery(ctx, d)
		}
		d.State = approval.Failed
		if err := tx.PutDelivery(ctx, d); err != nil {
			return err
		}
		if err := tx.Log(ctx, audit.Event{Type: audit.DeliveryFailed, Reason: fmt.Sprintf("%s: %v", d.Target, cause)}, a); err != nil {
			return err
		}
		if err := releaseFallback(ctx, tx, a); err != nil {
			return err
		}
		return c.Failed(ctx, tx, a)
	}
}

// releaseFallback sends the origin its /approve line once no card of its account is likely to arrive.
func releaseFallback(ctx context.Context, tx *store.Tx, a *store.Approval) error {
	fallback, err := tx.HeldFallback(ctx, a)
	if fallback == nil {
		return err
	}
	prompts, err := tx.Deliveries(ctx, a)
	hopeful := func(d *store.Delivery) bool {
		return d.Place.Account == fallback.Place.Account &&
			(d.State == approval.Sent || (d.State == approval.Queued && d.Attempts < fallbackAfter))
	}
	if err != nil || slices.ContainsFunc(prompts, hopeful) {
		return err
	}
	fallback.State, fallback.Due = approval.Queued, tx.Now
	return tx.PutDelivery(ctx, fallback)
}
