package outbox

import (
	"context"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/chat/card"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
)

// subject is what a delivery shows, as it stands: a request, a question, or neither for a notice.
type subject struct {
	request  *store.Approval
	question *store.Question
}

// loadSubject returns neither for a card whose subject has been pruned.
func loadSubject(ctx context.Context, r store.Reader, d *store.Delivery) (sub subject, err error) {
	switch {
	case d.Approval != 0:
		sub.request, err = r.ApprovalAt(ctx, d.Approval)
	case d.Question != 0:
		sub.question, err = r.QuestionAt(ctx, d.Question)
	}
	return sub, err
}

func (sub subject) exists() bool { return sub != subject{} }

// open reports whether it can still be answered.
func (sub subject) open() bool {
	if sub.question != nil {
		return sub.question.Open()
	}
	return sub.request != nil && sub.request.Status == approval.Pending
}

// version counts the changes that a card shows, from 1.
func (sub subject) version() int64 {
	switch {
	case sub.request != nil:
		return sub.request.Version
	case sub.question != nil:
		return sub.question.Version
	}
	return 0
}

// render returns d's messages. The last is the card.
func (sub subject) render(d *store.Delivery, traits chat.Traits) []chat.Message {
	traits = traits.In(d.Address())
	if d.NoFiles {
		traits.MaxFile = 0
	}
	tokenFor := func(choice card.Choice) chat.Token { return token(d, choice) }
	switch {
	case sub.request != nil:
		return card.Prompt(&sub.request.Record, d.Style, traits, tokenFor)
	case sub.question != nil:
		return card.Question(&sub.question.Question, traits, tokenFor)
	}
	return card.Fit(d.Notice, traits)
}

// closing is the reply that ends a card which cannot be edited. It has no blocks if there is nothing to say.
func (sub subject) closing(d *store.Delivery) chat.Message {
	if sub.question != nil {
		return card.QuestionClosing(&sub.question.Question)
	}
	return card.Closing(&sub.request.Record, d.Style)
}

// log adds an event about it to the audit log. Notices are not logged.
func (sub subject) log(ctx context.Context, tx *store.Tx, event audit.Event) error {
	switch {
	case sub.request != nil:
		return tx.Log(ctx, event, sub.request)
	case sub.question != nil:
		return tx.LogQuestion(ctx, event, sub.question)
	}
	return nil
}
