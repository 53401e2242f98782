package outbox

import (
	"cmp"
	"context"
	"slices"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/chat/card"
	"approvalbot/core/store"
)

// foldEvery is how often a fold's count is checked, and so the most often that it is edited.
const foldEvery = 2 * time.Second

// fold keeps current the one message that stands for a requester's waiting cards. It
// is a delivery that stays due until none is left, so that a restart finds it.
func (s *sender) fold(j *job) (nextStep, error) {
	if j.Seq == 0 {
		return nextStep{}, s.Store.Write(s.ctx, func(tx *store.Tx) error {
			d := newDelivery(tx, j.Place)
			d.Class, d.Requester = store.Fold, j.Requester
			return tx.PutDelivery(s.ctx, d)
		})
	}
	d, err := s.Store.Delivery(s.ctx, j.Seq)
	if err != nil {
		return nextStep{}, err
	}
	if d != nil && !d.Due.IsZero() {
		waiting, err := s.countWaiting(j)
		if err == nil {
			err = s.showCount(j, d, waiting)
		}
		if err != nil || waiting > 0 {
			return nextStep{again: true, wait: foldEvery}, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.laneOf(j.Place).backlogOf(j.Requester).folded = false
	return nextStep{}, nil
}

// countWaiting first drops the waiting cards whose subjects have ended, of which the outbox is not told.
func (s *sender) countWaiting(j *job) (int, error) {
	s.mu.Lock()
	b := s.laneOf(j.Place).backlogOf(j.Requester)
	// A card that arrives during the query may be missing from its result, so only these can be dropped.
	ended := make(map[int64]bool, len(b.waiting))
	for _, card := range b.waiting {
		ended[card.Seq] = true
	}
	s.mu.Unlock()
	queued, err := s.Store.QueuedIn(s.ctx, j.Place)
	if err != nil {
		return 0, err
	}
	for _, seq := range queued {
		delete(ended, seq)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	b.waiting = slices.DeleteFunc(b.waiting, func(card *job) bool {
		if ended[card.Seq] {
			delete(s.jobs, keyOf(card.Owed))
		}
		return ended[card.Seq]
	})
	return len(b.waiting), nil
}

// showCount posts or edits a fold. One that the chat refuses is not tried again: the cards come all the same.
func (s *sender) showCount(j *job, d *store.Delivery, waiting int) (err error) {
	editor, canEdit := s.account.Adapter.(chat.Editor)
	m := card.Folded(d.Requester.Owner, d.Requester.Agent, waiting, canEdit, s.account.Adapter.Traits().In(d.Address()))
	switch {
	case d.State == approval.Queued && waiting > 0:
		m.Key = key(d, "fold", 0)
		err = s.send(j, d, m, func(ref chat.Ref) error { return s.record(d.Seq, counted(approval.Sent, ref, waiting), nil) })
	case d.State == approval.Sent && canEdit && int64(waiting) != d.Shown:
		// A count can come back, so it cannot be the key.
		m.Key = key(d, "fold", time.Now().UnixMilli())
		err = s.call(j, func(ctx context.Context) error { return editor.Edit(ctx, d.Ref, m) })
		if err == nil {
			err = s.record(d.Seq, counted(d.State, "", waiting), nil)
		}
	case waiting == 0:
		err = s.record(d.Seq, counted(approval.Skipped, "", 0), nil)
	}
	permanent, _ := chat.Classify(err)
	if permanent || err != nil && time.Since(d.Due) > giveUpAfter {
		return s.record(d.Seq, counted(approval.Failed, "", waiting), nil)
	}
	return err
}

// counted records the count that a fold shows. With none left it is no longer due.
func counted(state approval.DeliveryState, ref chat.Ref, waiting int) outcome {
	return func(ctx context.Context, tx *store.Tx, d *store.Delivery) error {
		d.State, d.Ref, d.Shown = state, cmp.Or(ref, d.Ref), int64(waiting)
		if waiting == 0 {
			d.Due = time.Time{}
		}
		return put(ctx, tx, d, ref)
	}
}
