package store

import (
	"context"
	"errors"

	"approvalbot/core/approval"
	"approvalbot/core/store/audit"
	"approvalbot/internal/alarm"
)

// Commit is what became true, here or in another process.
type Commit struct {
	Changes []Change
	// Owed are the deliveries that became due.
	Owed []Owed
}

// Change is one event. Approval or Question is what it is about, at least as new as the event, and is read-only.
type Change struct {
	*audit.Event
	Approval *Approval
	Question *Question
}

// Subscribe makes f hear of every later commit, once and in order: of its Changes before
// the writes in it return, and of what is Owed just after. It must not block or write.
func (s *Store) Subscribe(f func(Commit)) { s.writer.subscriber.Store(&f) }

// publish passes on the commits that took the log to logSeq.
func (w *writer) publish(c Commit, logSeq int64) {
	w.published = logSeq
	if f := w.subscriber.Load(); f != nil && len(c.Changes)+len(c.Owed) > 0 {
		(*f)(c)
	}
}

// announce tells the writer that some process has taken the log to logSeq.
func (w *writer) announce(logSeq int64) {
	w.announced.Store(logSeq)
	alarm.Poke(w.nudge)
}

// poll publishes what other processes wrote.
func (w *writer) poll(ctx context.Context) {
	h, err := w.store.head(ctx, selectHead)
	if err == nil {
		err = w.catchUp(ctx, w.store.Reader, h.logSeq)
	}
	if err != nil && !w.pollFailed {
		w.store.log.Warn("cannot read the store", "err", err)
	}
	w.pollFailed = err != nil
}

const catchUpPage = 512

func (w *writer) catchUp(ctx context.Context, r Reader, logSeq int64) error {
	for w.published < logSeq {
		through := min(logSeq, w.published+catchUpPage)
		events, err := all(ctx, r, scanData[audit.Event],
			"SELECT data FROM events WHERE seq > $1 AND seq <= $2 ORDER BY seq", w.published, through)
		if err != nil {
			return err
		}
		// What it missed may be a revocation or a freeze, so it must not carry on as if nothing had happened.
		if int64(len(events)) != through-w.published && w.subscriber.Load() != nil {
			return errors.New("store: entries left the log before this replica had read them; restart it, and keep audit.retention longer than an outage")
		}
		commit, err := r.reload(ctx, events)
		if err != nil {
			return err
		}
		w.recount(commit.Changes, through-w.published)
		w.publish(commit, through)
	}
	return nil
}

// recount keeps the pending counts in step with the next n events.
// If any of them has been pruned, PendingFor counts afresh.
func (w *writer) recount(changes []Change, n int64) {
	if int64(len(changes)) != n {
		w.pending = nil
	}
	for _, change := range changes {
		switch {
		case change.Type != audit.Requested && change.Type != audit.Resolved:
		case change.Approval == nil:
			w.pending = nil
		case change.Type == audit.Requested:
			w.countPending(change.Approval, 1)
		default:
			w.countPending(change.Approval, -1)
		}
	}
}

// reload rebuilds what another process's commits held.
func (r Reader) reload(ctx context.Context, events []*audit.Event) (Commit, error) {
	var commit Commit
	loaded := map[approval.ID]*Approval{}
	for _, event := range events {
		a, seen := loaded[event.Approval]
		if !seen && event.Approval != "" {
			var err error
			a, err = r.Approval(ctx, event.Approval)
			if err != nil {
				return commit, err
			}
			loaded[event.Approval] = a
			if a != nil && a.Prompted {
				owed, err := all(ctx, r, scanOwed, selectDelivery+"WHERE approval = $1 AND due IS NOT NULL", a.Seq)
				if err != nil {
					return commit, err
				}
				commit.Owed = append(commit.Owed, owed...)
			}
		}
		q, owed, err := r.reloadQuestion(ctx, event.Question)
		if err != nil {
			return commit, err
		}
		commit.Owed = append(commit.Owed, owed...)
		commit.Changes = append(commit.Changes, Change{Event: event, Approval: a, Question: q})
	}
	return commit, nil
}

// reloadQuestion returns the question that an event names, if any, and what chats are owed for it.
func (r Reader) reloadQuestion(ctx context.Context, id approval.QuestionID) (*Question, []Owed, error) {
	if id == "" {
		return nil, nil, nil
	}
	q, err := r.Question(ctx, id)
	if q == nil {
		return nil, nil, err
	}
	owed, err := all(ctx, r, scanOwed, selectDelivery+"WHERE question = $1 AND due IS NOT NULL", q.Seq)
	return q, owed, err
}

// Log appends an event about a, which may be nil, to the hash chain.
func (tx *Tx) Log(ctx context.Context, event audit.Event, a *Approval) error {
	event.Seq, event.At = tx.head.logSeq+1, tx.Now
	if a != nil {
		event.Approval = a.ID
	}
	data, err := encode(&event)
	if err != nil {
		return err
	}
	hash := audit.Link(tx.head.logHash, data)
	err = tx.exec(ctx, "INSERT INTO events (seq, at, data, hash, unasked, kind, owner, agent, session) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
		append([]any{event.Seq, event.At.UnixMilli(), data, hash}, unaskedColumns(&event)...)...)
	if err != nil {
		return err
	}
	tx.head.logSeq, tx.head.logHash = event.Seq, hash
	tx.commit.Changes = append(tx.commit.Changes, Change{Event: &event, Approval: a})
	return nil
}
