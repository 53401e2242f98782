package outbox

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/chat/card"
	"approvalbot/core/store"
)

// giveUpAfter bounds the retries of notices and updates. Those of a card end with its subject.
const giveUpAfter = 24 * time.Hour

// attempt takes a delivery one step further, which is usually one call. An error means to try again.
func (s *sender) attempt(j *job) (nextStep, error) {
	if j.Class == store.Fold {
		return s.fold(j)
	}
	d, err := s.Store.Delivery(s.ctx, j.Seq)
	if err != nil {
		return nextStep{}, err
	}
	if d == nil || d.Place != j.Place {
		s.setOpen(j.Owed, false)
		return nextStep{}, nil
	}
	// Reading and rendering a long request again for each of its parts would take quadratic time.
	if !d.Due.IsZero() && d.Ref == "" && d.Layout == j.layout && d.Parts < len(j.parts) {
		return s.settle(j, d, s.postPart(j, d))
	}
	sub, err := loadSubject(s.ctx, s.Store.Reader, d)
	if err != nil {
		return nextStep{}, err
	}
	isSent, isDue := d.State == approval.Sent, !d.Due.IsZero()
	s.setOpen(j.Owed, d.Class == store.Card && sub.open() && (isSent || isDue))
	switch {
	case !isDue:
		return nextStep{}, nil
	case isSent:
		return s.settle(j, d, s.update(j, d, sub))
	case sub.open() || !IsCard(d): // a subject can end between the two reads
		return s.settle(j, d, s.post(j, d, sub))
	}
	return nextStep{}, nil
}

// IsCard reports whether a delivery shows a request or a question.
func IsCard(d *store.Delivery) bool { return d.Approval != 0 || d.Question != 0 }

// settle records a step's failure, if it failed, and says what follows.
func (s *sender) settle(j *job, d *store.Delivery, err error) (nextStep, error) {
	if err == nil || s.ctx.Err() != nil || errors.Is(err, errSuperseded) {
		return nextStep{again: len(j.parts) > 0}, err
	}
	permanent, _ := chat.Classify(err)
	hasDeadline := IsCard(d) && d.State != approval.Sent
	if permanent || !hasDeadline && time.Since(d.Due) > giveUpAfter {
		s.log.Warn("delivery failed for good", "to", s.account.Platform.To(d.Address()), "err", err)
		plainer, canRetry := plainerWay(j, d)
		j.parts = nil
		if canRetry && permanent {
			return nextStep{again: true, first: true}, s.record(d.Seq, startOver(plainer), nil)
		}
		// The next attempt only finds out whether the card still counts as open.
		return nextStep{again: true}, s.record(d.Seq, s.fail(err), nil)
	}
	if d.Attempts < fallbackAfter || d.Error != err.Error() {
		if err := s.record(d.Seq, recordFailure(err), nil); err != nil {
			return nextStep{}, err
		}
	}
	return nextStep{}, err
}

// plainerWay returns another way to send what a chat has refused for good: without
// its attachment, or outside its thread, which may have been closed or deleted.
func plainerWay(j *job, d *store.Delivery) (plainer store.Progress, ok bool) {
	plainer = store.Progress{In: d.In, Root: d.Root, NoFiles: d.NoFiles}
	switch {
	case d.State == approval.Sent:
		return plainer, false
	case d.Parts < len(j.parts) && j.parts[d.Parts].File != nil:
		plainer.NoFiles = true
	case d.Address() != d.Place.Address.Conversation():
		plainer.In, plainer.NoFiles = d.Place.Address.Conversation(), false
	default:
		return plainer, false
	}
	return plainer, true
}

// post sends the next message that the chat lacks. The card comes last, so that
// nobody can answer before the whole command has arrived.
func (s *sender) post(j *job, d *store.Delivery, sub subject) error {
	if err := s.joinSession(j, d); err != nil {
		return err
	}
	messages := sub.render(d, s.account.Adapter.Traits())
	last := len(messages) - 1
	j.parts, j.layout = messages[:last], digest(messages[:last])
	// Parts that were cut in another way, as before an upgrade, would leave a gap in the text.
	if d.Layout != j.layout {
		d.Parts, d.Layout = 0, j.layout
	}
	if d.Parts < last {
		return s.postPart(j, d)
	}
	j.parts = nil
	d.SentAt = time.Now().UTC().Truncate(time.Millisecond) // platforms date a reply no more finely
	m := addressed(messages[last], d)
	m.Broadcast = sub.open() && d.Root != "" && d.Place.Address.Thread == "" && !d.Place.Address.Direct()
	_, reacts := s.account.Adapter.(chat.Reactor)
	offers := reacts && sub.request != nil && len(m.Actions) > 0
	return s.send(j, d, m, func(ref chat.Ref) error {
		return s.record(d.Seq, s.posted(d.Progress, ref, offers), postedLate(d.Place, d.Progress, ref))
	})
}

func (s *sender) postPart(j *job, d *store.Delivery) error {
	return s.send(j, d, addressed(j.parts[d.Parts], d), func(ref chat.Ref) error {
		return s.record(d.Seq, partSent(d.Progress, ref), nil)
	})
}

// addressed makes m the next message of d. Where the session has no thread, it quotes the session's first card.
func addressed(m chat.Message, d *store.Delivery) chat.Message {
	m.Key = key(d, "part"+d.Layout, int64(d.Parts))
	if d.In == (chat.Address{}) || d.In == d.Place.Address.Conversation() {
		m.ReplyTo = d.Root
	}
	return m
}

// update edits a sent card or, where that cannot be done, says in a reply that it has ended.
// The bot's own reactions follow in a step of their own.
func (s *sender) update(j *job, d *store.Delivery, sub subject) error {
	if sub.version() <= d.Shown {
		return s.react(j, d, sub)
	}
	if editor, ok := s.account.Adapter.(chat.Editor); ok && !d.Closed {
		m := s.card(d, sub)
		m.Key = key(d, "edit", sub.version())
		err := s.call(j, func(ctx context.Context) error { return editor.Edit(ctx, d.Ref, m) })
		if err == nil {
			return s.record(d.Seq, s.updated(sub, ""), shownLate(sub.version()))
		}
		if permanent, _ := chat.Classify(err); !permanent {
			return err
		}
	}
	if sub.open() || d.Closed || len(sub.closing(d).Blocks) == 0 {
		return s.record(d.Seq, s.updated(sub, ""), nil)
	}
	m := card.Fit(sub.closing(d).Blocks, s.account.Adapter.Traits())[0]
	m.Key, m.ReplyTo = key(d, "closing", 0), d.Ref
	return s.send(j, d, m, func(ref chat.Ref) error { return s.record(d.Seq, s.updated(sub, ref), nil) })
}

func (s *sender) card(d *store.Delivery, sub subject) chat.Message {
	messages := sub.render(d, s.account.Adapter.Traits())
	return messages[len(messages)-1]
}

// react does what is owed about the bot's own reactions. People can answer without them, so a refusal is only logged.
func (s *sender) react(j *job, d *store.Delivery, sub subject) error {
	if reactor, ok := s.account.Adapter.(chat.Reactor); ok && d.Reactions != "" && sub.exists() {
		actions := s.card(d, sub).Actions
		err := s.call(j, func(ctx context.Context) error { return reactor.React(ctx, d.Ref, actions) })
		if permanent, _ := chat.Classify(err); permanent {
			s.log.Warn("the bot's own reactions were refused; people can still add theirs", "err", err)
		} else if err != nil {
			return err
		}
	}
	return s.record(d.Seq, reacted(), nil)
}

// key is the same for every attempt at one step of a delivery in one place, and for no other.
func key(d *store.Delivery, step string, n int64) string {
	place := chat.Place{Account: d.Place.Account, Address: d.Address()}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %v %s %d", d.Secret, d.Seq, place, step, n))
	return hex.EncodeToString(sum[:12])
}

// digest is empty for no parts.
func digest(parts []chat.Message) string {
	if len(parts) == 0 {
		return ""
	}
	sum := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(sum, "%q %v\n", part.Text(), part.File)
	}
	return hex.EncodeToString(sum.Sum(nil)[:8])
}
