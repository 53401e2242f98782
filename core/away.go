package core

import (
	"context"
	"slices"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/chat/route"
	"approvalbot/core/config"
	"approvalbot/core/fault"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
)

// absentees holds those who have said that they are away, under absenteeName.
const absentees store.Bucket[absentee] = "away"

// maxReleased is how many finished turns /away sends at once.
const maxReleased = 5

// absentee is somebody who is away, and the chat in which they said so.
type absentee struct {
	approval.Actor
	In chat.Address `json:"in"`
}

// absenteeName is the same for all of one person's identities.
func absenteeName(who approval.Actor) string {
	if who.Person != "" {
		return "person\n" + string(who.Person)
	}
	return string(who.Channel) + "\n" + string(who.User)
}

// attends reports whether an absentee is a session's person: they may answer it, and
// they are its owner if that is somebody whom the chats know.
func (r *Router) attends(who absentee, a audience) bool {
	owner := a[0].Owner
	if who.Person != owner && len(r.Config().IdentitiesOf(owner)) > 0 {
		return false
	}
	event := chat.Event{From: chat.Sender{ID: who.User}, In: who.In, Input: chat.Text{}}
	return r.ViewerIn(Chatter{Account: chat.Account{Channel: who.Channel, ID: who.Account}, Event: event}).sees(a)
}

// awayFrom returns those of a session's people who have said that they are away.
func (r *Router) awayFrom(ctx context.Context, reader store.Reader, a audience) ([]absentee, error) {
	away, err := absentees.Values(ctx, reader)
	return slices.DeleteFunc(away, func(who absentee) bool { return !r.attends(who, a) }), err
}

// absence says why the end of a session's turn is worth a message, or nothing if its person is probably watching.
func absence(cfg *config.Config, s *store.Session, away []absentee, now time.Time) approval.Absence {
	switch long := time.Duration(cfg.Sessions.LongTurn); {
	case len(away) > 0:
		return approval.SaidAway
	case s.Remote:
		return approval.SteersRemotely
	case long > 0 && now.Sub(s.TurnStartedAt) >= long:
		return approval.LongTurn
	}
	return ""
}

// SetAway records that somebody in a chat is away from their desk, or back at it.
func (r *Router) SetAway(ctx context.Context, who Chatter, away bool) error {
	if !route.Authorized(r.Config(), who.Account, who.From) {
		return fault.New(fault.Forbidden, "you are not an approver; /whoami shows the id for an owner to add")
	}
	person := absentee{Actor: r.Actor(who), In: who.In}
	return r.store.Write(ctx, func(tx *store.Tx) error {
		if away {
			return r.leave(ctx, tx, person)
		}
		return r.comeBack(ctx, tx, person, "")
	})
}

// leave marks somebody as away, and sends the newest of the held turns among their questions.
func (r *Router) leave(ctx context.Context, tx *store.Tx, person absentee) error {
	if err := absentees.Put(ctx, tx, absenteeName(person.Actor), person); err != nil {
		return err
	}
	if err := tx.Log(ctx, audit.Event{Type: audit.PersonAway, By: &person.Actor}, nil); err != nil {
		return err
	}
	held, err := unresolved(ctx, tx, 0, func(q *store.Question) bool { return isHeld(q) && r.attends(person, r.questionAudience(&q.Question)) })
	if err != nil {
		return err
	}
	for _, q := range slices.Backward(held[:min(len(held), maxReleased)]) {
		if err := r.release(ctx, tx, q, approval.SaidAway, []absentee{person}); err != nil {
			return err
		}
	}
	return nil
}

// comeBack ends an absence, and frees the terminals that are waiting for that person's reply from a chat.
func (r *Router) comeBack(ctx context.Context, tx *store.Tx, person absentee, reason string) error {
	blocks := func(q *store.Question) bool {
		return q.Open() && q.Blocking && r.attends(person, r.questionAudience(&q.Question))
	}
	if err := closeUnresolved(ctx, tx, 0, approval.BackAtDesk, blocks); err != nil {
		return err
	}
	if err := absentees.Delete(ctx, tx, absenteeName(person.Actor)); err != nil {
		return err
	}
	return tx.Log(ctx, audit.Event{Type: audit.PersonBack, By: &person.Actor, Reason: reason}, nil)
}

// backAtDesk ends the absence of a session's people, because one of them has typed a prompt in it.
func (r *Router) backAtDesk(ctx context.Context, tx *store.Tx, s *store.Session) error {
	away, err := r.awayFrom(ctx, tx.Reader, r.sessionAudience(&s.Session))
	if err != nil {
		return err
	}
	for _, person := range away {
		if err := r.comeBack(ctx, tx, person, "a prompt in session "+string(s.ID)); err != nil {
			return err
		}
	}
	return nil
}

// isHeld reports whether q is the end of a turn that has not been sent.
func isHeld(q *store.Question) bool { return q.Open() && q.Kind == approval.KindTurn && q.Away == "" }

// sendHeldTurn sends the end of a session's turn, now that its agent has found nobody at the desk.
func (r *Router) sendHeldTurn(ctx context.Context, tx *store.Tx, s *store.Session) error {
	held, err := unresolved(ctx, tx, s.Seq, isHeld)
	if len(held) == 0 || err != nil {
		return err
	}
	return r.release(ctx, tx, held[0], approval.SeemsAway, nil)
}

func (r *Router) release(ctx context.Context, tx *store.Tx, q *store.Question, why approval.Absence, away []absentee) error {
	q.Away = why
	if err := tx.AmendQuestion(ctx, q); err != nil {
		return err
	}
	if err := tx.LogQuestion(ctx, audit.Event{Type: audit.QuestionSent, Reason: string(why)}, q); err != nil {
		return err
	}
	return deliverQuestion(ctx, tx, q, r.placesFor(q, away))
}
