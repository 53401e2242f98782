package outbox

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/chat/card"
	"approvalbot/core/store"
)

const (
	callTimeout = 30 * time.Second
	// stopGrace lets a call in progress finish when the gateway stops, so that it is not repeated.
	stopGrace = time.Second
	// giveUpAfter bounds the retries of notices and closings. A prompt's end with its request.
	giveUpAfter = 24 * time.Hour
)

// attempt tries once to bring a delivery up to date. An error means to try again.
func (c *courier) attempt(l *lane, j job) error {
	d, a, err := load(c.ctx, c.Store.Reader, j.Seq)
	if err != nil || d == nil || d.Due.IsZero() || d.Place != j.Place {
		return err
	}
	if d.State == approval.Sent {
		err = c.update(l, d, a)
	} else if a == nil || a.Status == approval.Pending { // it can end between the two reads
		err = c.post(l, d, a)
	}
	if err == nil || c.ctx.Err() != nil {
		return err
	}
	permanent, _ := chat.Classify(err)
	if permanent || ((a == nil || d.State == approval.Sent) && time.Since(d.Due) > giveUpAfter) {
		c.log.Warn("delivery failed for good", "to", c.account.Platform.To(d.Place.Address), "err", err)
		return c.record(d.Seq, c.fail(err), nil)
	}
	if d.Attempts < fallbackAfter || d.Error != err.Error() {
		if err := c.record(d.Seq, stumble(err), nil); err != nil {
			return err
		}
	}
	return err
}

func load(ctx context.Context, r store.Reader, seq int64) (d *store.Delivery, a *store.Approval, err error) {
	if d, err = r.Delivery(ctx, seq); d == nil || d.Approval == 0 {
		return d, nil, err
	}
	if a, err = r.ApprovalAt(ctx, d.Approval); a == nil {
		return nil, nil, err
	}
	return d, a, err
}

func (c *courier) render(d *store.Delivery, a *store.Approval) []chat.Message {
	if a == nil {
		return card.Fit(d.Notice, c.traits)
	}
	return card.Prompt(&a.Record, d.Style, c.traits, func(choice card.Choice) chat.Token { return token(d, choice) })
}

// post sends the parts that the chat still lacks. The card comes last, so that
// nobody can answer before the whole command has arrived.
func (c *courier) post(l *lane, d *store.Delivery, a *store.Approval) error {
	messages := c.render(d, a)
	last := len(messages) - 1
	for part := min(d.Parts, last); part <= last; part++ {
		m := messages[part]
		m.Key = key(d, "part", int64(part))
		var stored func()
		var ref chat.Ref
		err := c.call(l, func(ctx context.Context) (err error) {
			stored = c.track(d.Seq)
			ref, err = c.account.Adapter.Send(ctx, d.Place.Address, m)
			return err
		})
		wanted := false
		if err == nil && part < last {
			err = c.recordWith(loadDelivery, d.Seq, partSent(part, &wanted), nil)
		} else if err == nil {
			err = c.record(d.Seq, c.posted(ref), postedLate(d.Place, ref))
		}
		if stored != nil {
			stored()
		}
		if err != nil || !wanted {
			return err
		}
	}
	return nil
}

// update edits a sent prompt or, where that cannot be done, says in a reply that it has ended.
func (c *courier) update(l *lane, d *store.Delivery, a *store.Approval) error {
	if a.Version > d.Shown {
		var err error
		editor, edited := c.account.Adapter.(chat.Editor)
		if edited {
			messages := c.render(d, a)
			m := messages[len(messages)-1]
			m.Key = key(d, "edit", a.Version)
			err = c.call(l, func(ctx context.Context) error { return editor.Edit(ctx, d.Ref, m) })
			if permanent, _ := chat.Classify(err); permanent {
				edited, err = false, nil
			}
		}
		if !edited && a.Status != approval.Pending {
			m := card.Fit(card.Closing(&a.Record).Blocks, c.traits)[0]
			m.Key, m.ReplyTo = key(d, "closing", 0), d.Ref
			err = c.call(l, func(ctx context.Context) error {
				_, err := c.account.Adapter.Send(ctx, d.Place.Address, m)
				return err
			})
		}
		if err != nil {
			return err
		}
	}
	return c.record(d.Seq, shown(a.Version), shownLate(a.Version))
}

// call makes one call to the platform, when the chat's and the account's pace allow.
func (c *courier) call(l *lane, f func(context.Context) error) (err error) {
	if err := l.pace.Wait(c.ctx); err != nil {
		return err
	}
	if err := c.pace.Wait(c.ctx); err != nil {
		return err
	}
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-c.ctx.Done():
		return c.ctx.Err()
	}
	if err := c.lease.Check(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), callTimeout)
	defer cancel()
	defer context.AfterFunc(c.ctx, func() { time.AfterFunc(stopGrace, cancel) })()
	defer func() { c.Observe(c.account.Account, err) }()
	defer chat.Recover(&err)
	return f(ctx)
}

// key is the same for every attempt at one step of a delivery, and for no other.
func key(d *store.Delivery, step string, n int64) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %v %s %d", d.Secret, d.Seq, d.Place, step, n))
	return hex.EncodeToString(sum[:12])
}
