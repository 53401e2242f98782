package core

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/fault"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
	"approvalbot/core/wire"
)

// maxReply bounds an answer in words. It is more than any platform's message holds.
const maxReply = 16 << 10

var errNoQuestion = fault.New(fault.NotFound, "no such question; check the id against the list of open questions")

// findQuestion does not tell a question that the viewer may not see from one that does not exist.
func (r *Router) findQuestion(ctx context.Context, reader store.Reader, viewer Viewer, id approval.QuestionID) (*store.Question, error) {
	q, err := reader.Question(ctx, approval.QuestionID(strings.ToLower(string(id))))
	if q == nil || !viewer.sees(r.questionAudience(&q.Question)) {
		return nil, cmp.Or(err, errNoQuestion)
	}
	return q, nil
}

// Question returns a question once it is no longer open, or as it stands when the wait is over.
func (r *Router) Question(ctx context.Context, viewer Viewer, id approval.QuestionID, wait time.Duration) (*approval.Question, error) {
	w := r.hub.await(topic{question: approval.QuestionID(strings.ToLower(string(id)))})
	defer w.close()
	timeout := time.After(wait)
	for {
		q, err := r.findQuestion(ctx, r.store.Reader, viewer, id)
		if err != nil {
			return nil, err
		}
		if !q.Open() {
			return &q.Question, nil
		}
		select {
		case <-w.woken:
		case <-timeout:
			return &q.Question, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Questions returns a page of the questions that a viewer may see, newest first.
func (r *Router) Questions(ctx context.Context, viewer Viewer, query wire.QuestionQuery) (page wire.Page[*approval.Question], err error) {
	limit, before, err := pageBounds(query.Limit, query.Cursor)
	if err != nil {
		return page, err
	}
	filter := store.QuestionFilter{Unresolved: query.Open, Before: before}
	if query.Session != "" {
		s, err := r.findSession(ctx, r.store.Reader, viewer, query.Session)
		if err != nil {
			return page, err
		}
		filter.Session = s.Seq
	}
	visible := func(yield func(*store.Question, error) bool) {
		for q, err := range r.store.Questions(ctx, filter) {
			wanted := err != nil || (q.Open() || !query.Open) && viewer.sees(r.questionAudience(&q.Question))
			if wanted && !yield(q, err) {
				return
			}
		}
	}
	return firstPage(visible, limit, func(q *store.Question) (listed[*approval.Question], error) {
		return listed[*approval.Question]{&q.Question, q.Seq, len(q.Text) + len(q.Detail)}, nil
	})
}

// changeQuestion edits a question in one write, and reports whether there was anything
// to change. One that is past its Due is closed first, however late the timer is.
func (r *Router) changeQuestion(ctx context.Context, viewer Viewer, id approval.QuestionID, edit func(*store.Tx, *store.Question) (bool, error)) (outcome wire.QuestionOutcome, err error) {
	err = r.store.Write(ctx, func(tx *store.Tx) error {
		q, err := r.findQuestion(ctx, tx.Reader, viewer, id)
		if err != nil {
			return err
		}
		if due := q.Due(); !due.IsZero() && !tx.Now.Before(due) {
			if err := expireQuestion(ctx, tx, q); err != nil {
				return err
			}
		}
		outcome.Question = &q.Question
		outcome.Applied, err = edit(tx, q)
		return err
	})
	return outcome, err
}

// Reply answers a question. The first reply wins; a later one is not applied, and gets the question as it stands.
func (r *Router) Reply(ctx context.Context, viewer Viewer, id approval.QuestionID, reply wire.Reply) (wire.QuestionOutcome, error) {
	set := r.settings.Load()
	if len(reply.Text) > maxReply {
		return wire.QuestionOutcome{}, fault.New(fault.TooLarge, "the reply is longer than %d KiB; shorten it", maxReply>>10)
	}
	reply.Text = set.mask.Text(strings.TrimSpace(reply.Text))
	reply.Choices = slices.Compact(slices.Sorted(slices.Values(reply.Choices)))
	return r.changeQuestion(ctx, viewer, id, func(tx *store.Tx, q *store.Question) (bool, error) {
		if err := viewer.mayAnswer(r.questionAudience(&q.Question)); err != nil || !q.Open() {
			return false, err
		}
		if err := set.checkReply(q, reply); err != nil {
			return false, err
		}
		q.Status, q.Ticked = approval.QuestionAnswered, nil
		q.Reply = &approval.Reply{Choices: reply.Choices, Text: reply.Text, By: viewer.actor, At: tx.Now}
		if q.Kind == approval.KindTurn {
			q.RepliedIn = viewer.place
		} else {
			q.ResolvedAt = tx.Now
		}
		if err := tx.AdvanceQuestion(ctx, q); err != nil {
			return false, err
		}
		return true, tx.LogQuestion(ctx, audit.Event{Type: audit.QuestionAnswered, By: &viewer.actor, Reason: q.Answer()}, q)
	})
}

func (s *settings) checkReply(q *store.Question, reply wire.Reply) error {
	words, choices := reply.Text != "", len(reply.Choices)
	switch {
	case words && !s.Sessions.Steering:
		return fault.New(fault.Forbidden, "steering is switched off on this gateway, so agents take no words from here")
	case q.DeskOnly:
		return fault.New(fault.NotOffered, "this agent takes no reply from here; answer it at the terminal")
	case words == (choices > 0):
		return fault.New(fault.Invalid, "a reply is either a choice of options or words")
	case words && q.ChoicesOnly:
		return fault.New(fault.NotOffered, "this takes no words; pick one of its options")
	case words:
		return nil
	case choices > 1 && !q.Multiple:
		return fault.New(fault.NotOffered, "this takes one option only")
	case reply.Choices[0] < 0 || reply.Choices[choices-1] >= len(q.Options):
		return fault.New(fault.NotOffered, "there is no such option among its %d", len(q.Options))
	}
	return nil
}

// Tick ticks an option of a question that takes several, or takes the tick away. It answers nothing.
func (r *Router) Tick(ctx context.Context, viewer Viewer, id approval.QuestionID, option int) (wire.QuestionOutcome, error) {
	return r.changeQuestion(ctx, viewer, id, func(tx *store.Tx, q *store.Question) (bool, error) {
		if err := viewer.mayAnswer(r.questionAudience(&q.Question)); err != nil || !q.Open() {
			return false, err
		}
		if err := r.settings.Load().checkReply(q, wire.Reply{Choices: []int{option}}); err != nil {
			return false, err
		}
		if at, ticked := slices.BinarySearch(q.Ticked, option); ticked {
			q.Ticked = slices.Delete(q.Ticked, at, at+1)
		} else {
			q.Ticked = slices.Insert(q.Ticked, at, option)
		}
		if err := tx.AdvanceQuestion(ctx, q); err != nil {
			return false, err
		}
		return true, tx.LogQuestion(ctx, audit.Event{Type: audit.QuestionTicked, By: &viewer.actor, Reason: q.Options[option].Label}, q)
	})
}

func checkAsker(caller auth.Caller, q *store.Question) error {
	if caller.ID != q.Requester {
		return fault.New(fault.Forbidden, "question %s was asked with another token; only its requester can do this", q.ID)
	}
	return nil
}

// CancelQuestion withdraws a question for its requester or an admin.
func (r *Router) CancelQuestion(ctx context.Context, caller auth.Caller, id approval.QuestionID, cancel wire.Cancel) (wire.QuestionOutcome, error) {
	cause, err := cancelCause(cancel)
	if err != nil {
		return wire.QuestionOutcome{}, err
	}
	return r.changeQuestion(ctx, ViewerOf(caller), id, func(tx *store.Tx, q *store.Question) (bool, error) {
		if err := checkAsker(caller, q); err != nil && caller.Scope != auth.Admin {
			return false, err
		}
		if !q.ResolvedAt.IsZero() {
			return false, nil
		}
		return true, closeQuestion(ctx, tx, q, cause)
	})
}

// Collect hands the reply to a turn to its requester, and begins the session's next turn.
// Only one claim is ever applied, and none once the session has moved on. So a reply
// reaches the turn that it answers, once, or nothing at all.
func (r *Router) Collect(ctx context.Context, caller auth.Caller, id approval.QuestionID, claim string) (wire.QuestionOutcome, error) {
	claim = scopedKey(caller, "", claim)
	return r.changeQuestion(ctx, ViewerOf(caller), id, func(tx *store.Tx, q *store.Question) (bool, error) {
		if err := checkAsker(caller, q); err != nil {
			return false, err
		}
		if q.Kind != approval.KindTurn || q.Open() {
			return false, fault.New(fault.Conflict, "only the reply to a turn is collected, once it has been given")
		}
		if !q.ResolvedAt.IsZero() {
			return q.Status == approval.QuestionAnswered && claim != "" && claim == q.Claim, nil
		}
		s, err := tx.SessionAt(ctx, q.SessionSeq)
		if s == nil {
			return false, cmp.Or(err, errNoSession)
		}
		q.ResolvedAt, q.Claim = tx.Now, claim
		if err := tx.AmendQuestion(ctx, q); err != nil {
			return false, err
		}
		if err := tx.LogQuestion(ctx, audit.Event{Type: audit.QuestionCollected}, q); err != nil {
			return false, err
		}
		s.State, s.TurnStartedAt, s.Remote, s.Expecting = approval.SessionWorking, tx.Now, true, q.Reply.Text
		s.Task = r.settings.Load().maskedContext(approval.Context{Task: q.Reply.Text}).Task
		if err := resume(ctx, tx, s, &q.Reply.By); err != nil {
			return false, err
		}
		return true, tx.PutSession(ctx, s)
	})
}

// Shown is what a delivery shows: a question, or else something in a session, or neither.
type Shown struct {
	Question approval.QuestionID
	Session  approval.SessionID
}

// ShownBy names the question and the session behind a delivery. The ids give no access to either.
func (r *Router) ShownBy(ctx context.Context, d *store.Delivery) (Shown, error) {
	if d.Question != 0 {
		q, err := r.store.QuestionAt(ctx, d.Question)
		if q == nil {
			return Shown{}, err
		}
		return Shown{Question: q.ID, Session: q.Session}, nil
	}
	s, err := r.store.SessionAt(ctx, d.Session)
	if s == nil {
		return Shown{}, err
	}
	return Shown{Session: s.ID}, nil
}

// SessionCard is a card of a session, and what has become of it. Its id gives no access.
type SessionCard struct {
	*store.Delivery
	ID string
	// EndedAt is zero while it takes an answer. EndedBy is nil unless a person ended it.
	EndedAt time.Time
	EndedBy *approval.Actor
}

// SessionCards returns, oldest first, the open and the recent cards of a delivery's session in its chat.
func (r *Router) SessionCards(ctx context.Context, of *store.Delivery) ([]SessionCard, error) {
	deliveries, err := r.store.SessionCards(ctx, of.Session, of.Place)
	if err != nil {
		return nil, err
	}
	cards := make([]SessionCard, len(deliveries))
	for i, d := range deliveries {
		cards[i], err = r.sessionCard(ctx, d)
		if err != nil {
			return nil, err
		}
	}
	return cards, nil
}

func (r *Router) sessionCard(ctx context.Context, d *store.Delivery) (SessionCard, error) {
	if d.Approval != 0 {
		a, err := r.store.ApprovalAt(ctx, d.Approval)
		if a == nil {
			return SessionCard{}, cmp.Or(err, errForgotten)
		}
		return SessionCard{d, a.ID.Short(), a.ResolvedAt, a.ResolvedBy}, nil
	}
	q, err := r.store.QuestionAt(ctx, d.Question)
	switch {
	case q == nil:
		return SessionCard{}, cmp.Or(err, errNoQuestion)
	case q.Reply != nil:
		return SessionCard{d, string(q.ID), q.Reply.At, &q.Reply.By}, nil
	}
	return SessionCard{d, string(q.ID), q.ResolvedAt, nil}, nil
}
