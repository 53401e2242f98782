package store_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
)

func sessionsInOrder(t *testing.T, o opener) {
	ctx, s := t.Context(), o.open(t)
	// They share one time, and are more than one batch.
	const count = 250
	noError(t, s.Write(ctx, func(tx *store.Tx) error {
		for i := range count {
			session := &store.Session{Session: approval.Session{Owner: approval.Person(fmt.Sprint(i)), Agent: "main", Key: "the same key\xff"}}
			if err := tx.PutSession(ctx, session); err != nil {
				return err
			}
		}
		return nil
	}))
	left := count
	for session, err := range s.Sessions(ctx, store.SessionCursor{}) {
		noError(t, err)
		left--
		equal(t, "the next owner", session.Owner, approval.Person(fmt.Sprint(left)))
	}
	equal(t, "sessions not listed", left, 0)
	session := got(s.SessionByKey(ctx, "7", "main", "the same key\xff"))
	equal(t, "the session by its id", got(s.Session(ctx, session.ID)).Owner, "7")
	equal(t, "nobody's session", got(s.SessionByKey(ctx, "", "main", "the same key\xff")), nil)
}

func questionLifecycle(t *testing.T, o opener) {
	ctx, s, other := t.Context(), o.open(t), o.open(t)
	commits := make(chan store.Commit, 8)
	other.Subscribe(func(c store.Commit) { commits <- c })
	const session = 7
	place := chat.Place{Account: chat.Account{Channel: "chat", ID: "default"}, Address: chat.Address{User: "ana"}}
	expiry := time.Now().Add(time.Hour).Truncate(time.Millisecond)
	q := &store.Question{SessionSeq: session, Question: approval.Question{Agent: "main", Status: approval.QuestionOpen, CreatedAt: time.Now(), ExpiresAt: expiry}}
	noError(t, s.Write(ctx, func(tx *store.Tx) error {
		if err := tx.InsertQuestion(ctx, q, "key"); err != nil {
			return err
		}
		return tx.PutDelivery(ctx, &store.Delivery{Question: q.Seq, Session: session, State: approval.Sent, Place: place})
	}))
	equal(t, "the latest card", got(s.SessionCards(ctx, session, place))[0].Question, got(s.QuestionByKey(ctx, "key")).Seq)
	// These later cards leave the first among the session's cards only while it is unresolved.
	noError(t, s.Write(ctx, func(tx *store.Tx) error {
		ended := &store.Question{Question: approval.Question{Agent: "other", Status: approval.QuestionClosed, CreatedAt: tx.Now, ResolvedAt: tx.Now}}
		err := tx.InsertQuestion(ctx, ended, "")
		for range store.Handful {
			err = errors.Join(err, tx.PutDelivery(ctx, &store.Delivery{Question: ended.Seq, Session: session, State: approval.Sent, Place: place}))
		}
		return err
	}))
	stands := func(unresolved int, due time.Time) {
		t.Helper()
		listed := 0
		for _, err := range s.Questions(ctx, store.QuestionFilter{Session: session, Unresolved: true}) {
			noError(t, err)
			listed++
		}
		waiting := len(got(s.SessionCards(ctx, session, place))) - store.Handful
		counts := [...]int{listed, waiting, got(s.UnresolvedQuestions(ctx, "", "main")), len(got(s.OverdueQuestions(ctx, expiry, 10)))}
		equal(t, "unresolved questions, by each query", counts, [...]int{unresolved, unresolved, unresolved, unresolved})
		equal(t, "the next due", got(s.NextQuestionDue(ctx)).UnixMilli(), due.UnixMilli())
	}
	stands(1, expiry)

	q.Status, q.Reply = approval.QuestionAnswered, &approval.Reply{Text: "Go on", At: time.Now()}
	noError(t, s.Write(ctx, func(tx *store.Tx) error {
		if err := tx.AdvanceQuestion(ctx, q); err != nil {
			return err
		}
		return tx.LogQuestion(ctx, audit.Event{Type: audit.QuestionAnswered}, q)
	}))
	stands(1, q.Reply.At.Add(store.CollectWithin))
	heard := <-commits
	equal(t, "what another process hears", heard.Changes[0].Question.Answer(), "Go on")
	equal(t, "the cards that it then owes", len(heard.Owed), 1)

	q.ResolvedAt = time.Now()
	noError(t, s.Write(ctx, func(tx *store.Tx) error { return tx.AmendQuestion(ctx, q) }))
	stands(0, time.Time{})
}
