package core

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/auth"
	"approvalbot/core/chat"
	"approvalbot/core/chat/outbox"
	"approvalbot/core/fault"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
	"approvalbot/core/wire"
)

const (
	// maxQuestion bounds the text and the detail of a question or a plan, which are refused beyond it.
	maxQuestion = 256 << 10
	// maxLastMessage and maxChanges bound the end of a turn, which keeps its last part beyond them.
	maxLastMessage = 16 << 10
	maxChanges     = 2 << 10
	// turnLifetime is how long a finished turn takes a reply.
	turnLifetime = 24 * time.Hour
)

// checkInquiry checks an inquiry and fills in its defaults.
func checkInquiry(in *approval.Inquiry) error {
	in.Kind = cmp.Or(in.Kind, approval.KindQuestion)
	if in.Kind == approval.KindPlan && len(in.Options) == 0 {
		in.Options = []approval.Option{{Label: "Approve"}}
	}
	kinds := []approval.QuestionKind{approval.KindQuestion, approval.KindPlan, approval.KindTurn}
	turn := in.Kind == approval.KindTurn
	switch {
	case !slices.Contains(kinds, in.Kind):
		return fault.New(fault.Invalid, "kind must be %s", joined(kinds))
	case !turn && strings.TrimSpace(in.Text) == "":
		return fault.New(fault.Invalid, "a %s needs a text", in.Kind)
	case !turn && max(len(in.Text), len(in.Detail)) > maxQuestion:
		return fault.New(fault.TooLarge, "the text or the detail is longer than %d KiB; shorten it", maxQuestion>>10)
	case len(in.Header) > maxName:
		return fault.New(fault.TooLarge, "the header is longer than %d bytes; shorten it", maxName)
	case turn && len(in.Options) > 0:
		return fault.New(fault.Invalid, "the end of a turn is answered in words, so it takes no options")
	case len(in.Options) > approval.MaxOptions:
		return fault.New(fault.Invalid, "a question takes at most %d options, and this one has %d", approval.MaxOptions, len(in.Options))
	case len(in.Options) == 0 && (in.Multiple || in.ChoicesOnly):
		return fault.New(fault.Invalid, "multiple and choicesOnly need options; add some, or leave those out")
	case in.Multiple && in.Kind == approval.KindPlan:
		return fault.New(fault.Invalid, "a plan is approved with one option; leave multiple out")
	}
	for i, option := range in.Options {
		switch {
		case strings.TrimSpace(option.Label) == "":
			return fault.New(fault.Invalid, "option %d has no label", i+1)
		case len(option.Label)+len(option.Description) > maxLine:
			return fault.New(fault.TooLarge, "option %d is longer than %d bytes; shorten it", i+1, maxLine)
		case slices.ContainsFunc(in.Options[:i], func(earlier approval.Option) bool { return earlier.Label == option.Label }):
			return fault.New(fault.Invalid, "two options are labelled %.40q, so an answer could not tell them apart", option.Label)
		}
	}
	return nil
}

func (s *settings) maskedInquiry(in approval.Inquiry) approval.Inquiry {
	in.Header, in.Text, in.Detail = s.mask.Text(in.Header), s.mask.Text(in.Text), s.mask.Text(in.Detail)
	in.Options = slices.Clone(in.Options)
	for i, option := range in.Options {
		in.Options[i] = approval.Option{Label: s.mask.Text(option.Label), Description: s.mask.Text(option.Description)}
	}
	if in.Kind == approval.KindTurn {
		in.Text, in.Detail = tail(s.mask.Listing(in.Text), maxLastMessage), tail(in.Detail, maxChanges)
	}
	if !s.Sessions.Steering {
		in.ChoicesOnly, in.DeskOnly = true, in.DeskOnly || len(in.Options) == 0
	}
	return in
}

// Inquire stores a question, a plan or the end of a turn, and the cards owed for it.
// The end of a turn is held back while its person seems to be at the desk.
func (r *Router) Inquire(ctx context.Context, caller auth.Caller, in wire.Question, idempotencyKey string) (*approval.Question, error) {
	set := r.settings.Load()
	subject, err := set.admitCaller(caller, in.Caller, in.Project)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(checkInquiry(&in.Inquiry), checkOptions(&wire.Options{TimeoutMs: in.TimeoutMs})); err != nil {
		return nil, err
	}
	if _, err := r.placeOrigin(ctx, set, caller, subject.Origin); err != nil {
		return nil, err
	}
	if !set.Sessions.Steering && len(in.Options) == 0 && subject.Session == "" {
		return nil, fault.New(fault.Forbidden, "sessions.steering is off on this gateway, so a question needs options")
	}
	lifetime := time.Duration(set.Approvals.Timeout)
	if in.Kind == approval.KindTurn {
		lifetime = turnLifetime
		if subject.Session == "" {
			return nil, fault.New(fault.Invalid, "a turn belongs to a session; name a sessionKey")
		}
	}
	lifetime = cmp.Or(time.Duration(in.TimeoutMs)*time.Millisecond, lifetime)
	inquiry, key := set.maskedInquiry(in.Inquiry), scopedKey(caller, subject.Agent, idempotencyKey)

	var q *store.Question
	err = r.store.Write(ctx, func(tx *store.Tx) (err error) {
		q = &store.Question{Requester: caller.ID, Question: approval.Question{
			Inquiry: inquiry, Owner: caller.Person, Agent: subject.Agent, SessionKey: subject.Session, Host: subject.Host,
			Project: subject.Project, Origin: subject.Origin, Context: subject.Context,
			Status: approval.QuestionOpen, CreatedAt: tx.Now, ExpiresAt: tx.Now.Add(lifetime),
		}}
		q, err = r.ask(ctx, tx, q, subject, key)
		return err
	})
	if err != nil {
		return nil, err
	}
	return &q.Question, nil
}

// ask stores q, or returns the question of which it is a repeat.
func (r *Router) ask(ctx context.Context, tx *store.Tx, q *store.Question, subject approval.Subject, key string) (*store.Question, error) {
	if earlier, err := repeatOf(ctx, tx, q, key); earlier != nil || err != nil {
		return earlier, err
	}
	open, err := tx.UnresolvedQuestions(ctx, q.Owner, q.Agent)
	if err != nil {
		return nil, err
	}
	if open >= r.Config().Limits.MaxPendingPerAgent {
		return nil, fault.New(fault.TooManyPending, "agent %q already has %d questions open; answer or withdraw some, or raise limits.maxPendingPerAgent", q.Agent, open)
	}
	var s *store.Session
	if q.SessionKey != "" {
		s, err = loadSession(ctx, tx, q.Owner, &subject)
		if err != nil {
			return nil, err
		}
		learn(s, &subject)
		q.Session, q.SessionSeq, q.Context = s.ID, s.Seq, subject.Context
		q.Host, q.Project, q.Origin = s.Host, s.Project, s.Origin
	}
	away, err := r.awayFrom(ctx, tx.Reader, r.questionAudience(&q.Question))
	if err != nil {
		return nil, err
	}
	q.DeskOnly = q.DeskOnly || q.Blocking && len(away) == 0
	q.Blocking = q.Blocking && !q.DeskOnly
	if q.Kind == approval.KindTurn {
		q.Away = absence(r.Config(), s, away, tx.Now)
	}
	if s != nil {
		if err := awaitPerson(ctx, tx, s, q); err != nil {
			return nil, err
		}
	}
	if err := tx.InsertQuestion(ctx, q, key); err != nil {
		return nil, err
	}
	event := audit.Event{Type: audit.QuestionAsked, Command: tail(q.Text, maxLogged), Rule: string(q.Kind), Reason: string(q.Away)}
	if err := tx.LogQuestion(ctx, event, q); err != nil || isHeld(q) {
		return q, err
	}
	if s != nil && s.Stopped != nil && q.Kind != approval.KindTurn {
		return q, closeQuestion(ctx, tx, q, approval.Stopped)
	}
	places := r.placesFor(q, away)
	if len(places) == 0 {
		return q, r.closeIfUnseen(ctx, tx, q, approval.NoRoute)
	}
	return q, deliverQuestion(ctx, tx, q, places)
}

// repeatOf finds the question that was asked under the same key, or the same end
// of the same turn, which some agents report twice.
func repeatOf(ctx context.Context, tx *store.Tx, q *store.Question, key string) (*store.Question, error) {
	same := func(other *store.Question) bool {
		return other.Kind == q.Kind && other.Text == q.Text && other.SessionKey == q.SessionKey && slices.Equal(other.Options, q.Options)
	}
	if key != "" {
		earlier, err := tx.QuestionByKey(ctx, key)
		if earlier != nil && !same(earlier) {
			return nil, fault.New(fault.Conflict, "that Idempotency-Key was used for a different question; use a new key")
		}
		if earlier != nil || err != nil {
			return earlier, err
		}
	}
	if q.Kind != approval.KindTurn {
		return nil, nil
	}
	s, err := tx.SessionByKey(ctx, q.Owner, q.Agent, q.SessionKey)
	if s == nil {
		return nil, err
	}
	earlier, err := unresolved(ctx, tx, s.Seq, func(other *store.Question) bool { return same(other) && other.Requester == q.Requester })
	if len(earlier) == 0 {
		return nil, err
	}
	return earlier[0], err
}

// awaitPerson stores that a session has come to q, and closes what it has thereby left behind.
func awaitPerson(ctx context.Context, tx *store.Tx, s *store.Session, q *store.Question) error {
	isTurn := q.Kind == approval.KindTurn
	err := closeQuestions(ctx, tx, s, approval.MovedOn, func(earlier *store.Question) bool {
		if earlier.Kind == approval.KindTurn {
			return q.Context.Subagent == ""
		}
		return earlier.DeskOnly
	})
	if err != nil {
		return err
	}
	switch {
	case isTurn && q.Failed:
		s.State, s.Expecting = approval.SessionFailed, ""
	case isTurn:
		s.State, s.Expecting = approval.SessionWaiting, ""
	case q.Context.Subagent == "":
		s.State = approval.SessionWorking
	}
	s.AtDesk = q.DeskOnly && !isTurn
	return tx.PutSession(ctx, s)
}

// unresolved returns the wanted questions that are open or await collection, newest first.
// They are those of the session with that Seq, or of all sessions for zero.
func unresolved(ctx context.Context, tx *store.Tx, session int64, wanted func(*store.Question) bool) ([]*store.Question, error) {
	var found []*store.Question
	for q, err := range tx.Questions(ctx, store.QuestionFilter{Session: session, Unresolved: true}) {
		if err != nil {
			return nil, err
		}
		if wanted(q) {
			found = append(found, q)
		}
	}
	return found, nil
}

func anyQuestion(*store.Question) bool { return true }

// outlivedByWork reports whether q says that its session is standing still.
func outlivedByWork(q *store.Question) bool { return q.Kind == approval.KindTurn || q.DeskOnly }

// closeQuestions closes the wanted questions of a session, which the caller then stores.
// It clears AtDesk, because each caller's wanted includes the question that waits at the desk.
func closeQuestions(ctx context.Context, tx *store.Tx, s *store.Session, cause approval.Cause, wanted func(*store.Question) bool) error {
	s.AtDesk = false
	return closeUnresolved(ctx, tx, s.Seq, cause, wanted)
}

// closeUnresolved closes the questions that unresolved returns.
func closeUnresolved(ctx context.Context, tx *store.Tx, session int64, cause approval.Cause, wanted func(*store.Question) bool) error {
	questions, err := unresolved(ctx, tx, session, wanted)
	if err != nil {
		return err
	}
	for _, q := range questions {
		if err := closeQuestion(ctx, tx, q, cause); err != nil {
			return err
		}
	}
	return nil
}

// closeQuestion ends an unresolved question without a reply. If one was given and
// never collected, its chat is told in a new message, since an edit rings nobody.
func closeQuestion(ctx context.Context, tx *store.Tx, q *store.Question, cause approval.Cause) error {
	if cause == approval.MovedOn && q.DeskOnly && q.Kind != approval.KindTurn {
		cause = approval.AtTerminal
	}
	q.Status, q.Cause, q.ResolvedAt = approval.QuestionClosed, cause, tx.Now
	if err := tx.AdvanceQuestion(ctx, q); err != nil {
		return err
	}
	if err := tx.LogQuestion(ctx, audit.Event{Type: audit.QuestionClosed, Reason: string(cause)}, q); err != nil || q.RepliedIn == nil {
		return err
	}
	return outbox.Reply(ctx, tx, []chat.Block{{Text: wording.QuestionOutcome(&q.Question) + "."}}, *q.RepliedIn)
}

// expireQuestion closes a question that has reached its Due.
func expireQuestion(ctx context.Context, tx *store.Tx, q *store.Question) error {
	if q.Open() {
		return closeQuestion(ctx, tx, q, approval.Timeout)
	}
	return closeQuestion(ctx, tx, q, approval.NotCollected)
}
