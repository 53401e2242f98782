package outbox

import (
	"slices"

	"approvalbot/core/chat"
	"approvalbot/core/store"
)

// maxOpenCards is how many unanswered cards one requester may have in a chat.
const maxOpenCards = 10

// job is a delivery's place in a queue.
type job struct {
	store.Owed
	// latest is set when the delivery has become due again since Owed was read.
	latest *store.Owed

	// The rest belongs to the chat's worker.
	failures int
	// called means that the last attempt reached the platform.
	called bool
	// parts are the rendered messages that go ahead of a long card, kept between its turns.
	parts  []chat.Message
	layout string
}

func (j *job) refresh() {
	if j.latest != nil {
		j.Owed, j.latest = *j.latest, nil
	}
}

// queue decides what one chat is sent next, one call at a time, so that no requester can take the chat.
//
// Replies to people go first, and then updates to cards. Requesters take turns: the one
// that was served longest ago is next. A run of updates lets in, between any two, a
// message of a requester that has waited longer. Cleaning up comes last.
type queue struct {
	replies []*job
	// backlogs are in the order in which their requesters first came.
	backlogs []*backlog
	// calls counts the calls made. afterUpdate means that the last was an update.
	calls       int64
	afterUpdate bool
}

// backlog is what one requester has in a chat.
type backlog struct {
	store.Requester
	updates, notices, cleanups []*job
	// admitted cards are among the open ones, and waiting cards are not yet.
	admitted, waiting []*job
	// open has the Seq of each card that is being sent, or was sent and can still be answered.
	open map[int64]bool
	// folded means that a fold stands for the waiting cards.
	folded bool
	// lastCall is the queue's count of calls when this requester was last served.
	lastCall int64
}

func (q *queue) backlogOf(requester store.Requester) *backlog {
	i := slices.IndexFunc(q.backlogs, func(b *backlog) bool { return b.Requester == requester })
	if i < 0 {
		i = len(q.backlogs)
		q.backlogs = append(q.backlogs, &backlog{Requester: requester, open: map[int64]bool{}})
	}
	return q.backlogs[i]
}

// listFor returns the list in which j belongs.
func (q *queue) listFor(j *job) *[]*job {
	b := q.backlogOf(j.Requester)
	switch {
	case j.Class == store.Reply:
		return &q.replies
	case j.Class == store.Update:
		return &b.updates
	case j.Class == store.Cleanup:
		return &b.cleanups
	case j.Class != store.Card:
		return &b.notices
	case b.open[j.Seq]:
		return &b.admitted
	}
	return &b.waiting
}

// push puts j last among its kind, or first if its turn was cut short.
func (q *queue) push(j *job, first bool) {
	j.refresh()
	list := q.listFor(j)
	if first {
		*list = slices.Insert(*list, 0, j)
	} else {
		*list = append(*list, j)
	}
	if j.Class == store.Fold {
		q.backlogOf(j.Requester).folded = true
	}
}

// remove takes a card out of the queue, and reports whether it was there.
func (q *queue) remove(j *job) bool {
	b := q.backlogOf(j.Requester)
	for _, list := range []*[]*job{&b.admitted, &b.waiting} {
		if i := slices.Index(*list, j); i >= 0 {
			*list = slices.Delete(*list, i, i+1)
			return true
		}
	}
	return false
}

// pop returns the next job, or nil if none may go now. While frozen no card may.
func (q *queue) pop(frozen bool) *job {
	if len(q.replies) > 0 {
		return shift(&q.replies)
	}
	updater := q.longestWaiting(func(b *backlog) bool { return len(b.updates) > 0 })
	poster := q.longestWaiting(func(b *backlog) bool { return len(b.notices) > 0 || !frozen && (b.hasCard() || b.needsFold()) })
	switch {
	case updater != nil && (poster == nil || !q.afterUpdate || updater.lastCall <= poster.lastCall):
		return shift(&updater.updates)
	case poster != nil:
		return poster.popPost(frozen)
	}
	if b := q.longestWaiting(func(b *backlog) bool { return len(b.cleanups) > 0 }); b != nil {
		return shift(&b.cleanups)
	}
	return nil
}

func (q *queue) longestWaiting(hasWork func(*backlog) bool) (best *backlog) {
	for _, b := range q.backlogs {
		if hasWork(b) && (best == nil || b.lastCall < best.lastCall) {
			best = b
		}
	}
	return best
}

// served ends the turn of j's requester.
func (q *queue) served(j *job) {
	if j.Class != store.Reply {
		q.calls++
		q.backlogOf(j.Requester).lastCall, q.afterUpdate = q.calls, j.Class == store.Update
	}
}

// holdsCards reports whether any card is still to be sent.
func (q *queue) holdsCards() bool {
	return slices.ContainsFunc(q.backlogs, func(b *backlog) bool { return len(b.admitted)+len(b.waiting) > 0 })
}

// prune forgets the requesters that have nothing here, and reports whether that is all of them.
func (q *queue) prune() (empty bool) {
	q.backlogs = slices.DeleteFunc(q.backlogs, func(b *backlog) bool {
		return !b.folded && len(b.open)+len(b.updates)+len(b.notices)+len(b.cleanups)+len(b.admitted)+len(b.waiting) == 0
	})
	return len(q.backlogs)+len(q.replies) == 0
}

func (b *backlog) canAdmit() bool  { return len(b.waiting) > 0 && len(b.open) < maxOpenCards }
func (b *backlog) hasCard() bool   { return len(b.admitted) > 0 || b.canAdmit() }
func (b *backlog) needsFold() bool { return len(b.waiting) > 0 && !b.folded }

// popPost returns the requester's next new message. A long card comes back to the
// end of admitted after each part, so the cards that are admitted take turns.
func (b *backlog) popPost(frozen bool) *job {
	switch {
	case frozen:
	case b.hasCard():
		if b.canAdmit() {
			j := shift(&b.waiting)
			b.open[j.Seq], b.admitted = true, append(b.admitted, j)
		}
		return shift(&b.admitted)
	case b.needsFold():
		b.folded = true
		// With no Seq it asks for the fold to be made.
		return &job{Owed: store.Owed{Class: store.Fold, Requester: b.Requester, Place: b.waiting[0].Place}}
	}
	return shift(&b.notices)
}

func shift(list *[]*job) *job {
	j := (*list)[0]
	(*list)[0], *list = nil, (*list)[1:]
	return j
}
