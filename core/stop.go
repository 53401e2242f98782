package core

import (
	"context"

	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/fault"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
)

// stopAdvice is what the model is told with each call that a stop refuses.
const stopAdvice = "Do nothing more: end your turn, say where you have got to, and wait for the next prompt"

func stopReason(stop *approval.Stop) string {
	return "this session was stopped by " + wording.Who(stop.By) + ". " + stopAdvice
}

func stopEnding(stop *approval.Stop) ending {
	return ending{decision: approval.Deny, cause: approval.Stopped, by: &stop.By, comment: stopAdvice}
}

// SetStopped stops a session, or lets it go on. A stop denies the session's pending
// requests, closes its open questions, and refuses its calls until it is lifted:
// here, by its person's next prompt outside a sandbox, or by a reply that continues the session.
func (r *Router) SetStopped(ctx context.Context, viewer Viewer, id approval.SessionID, stopped bool) (session *approval.Session, err error) {
	err = r.store.Write(ctx, func(tx *store.Tx) error {
		s, err := r.findSession(ctx, tx.Reader, viewer, id)
		if err != nil {
			return err
		}
		if err := viewer.mayAnswer(r.sessionAudience(&s.Session)); err != nil {
			return err
		}
		if stopped {
			err = r.stop(ctx, tx, s, viewer.actor)
		} else {
			err = resume(ctx, tx, s, &viewer.actor)
		}
		if err != nil {
			return err
		}
		session = &s.Session
		return tx.PutSession(ctx, s)
	})
	return session, err
}

func (r *Router) stop(ctx context.Context, tx *store.Tx, s *store.Session, by approval.Actor) error {
	if s.Stopped != nil {
		return nil
	}
	// Whoever stopped it will want to hear where it got to.
	s.Stopped, s.Remote = &approval.Stop{By: by, At: tx.Now}, true
	if err := logSession(ctx, tx, audit.Event{Type: audit.SessionStopped, By: &by}, s); err != nil {
		return err
	}
	// A reply that has not been collected would lift the stop. The end of a turn stays open for a later one.
	err := closeQuestions(ctx, tx, s, approval.Stopped, func(q *store.Question) bool { return q.Kind != approval.KindTurn || !q.Open() })
	if err != nil {
		return err
	}
	for {
		pending, err := tx.Approvals(ctx, store.Filter{Status: approval.Pending, Owner: &s.Owner, Agent: s.Agent, Session: string(s.Key), Limit: expiryBatch})
		if len(pending) == 0 || err != nil {
			return err
		}
		for _, a := range pending {
			if err := r.end(ctx, tx, a, stopEnding(s.Stopped)); err != nil {
				return err
			}
		}
	}
}

// resume lifts a stop, if there is one. With no actor it was a prompt at the desk.
func resume(ctx context.Context, tx *store.Tx, s *store.Session, by *approval.Actor) error {
	if s.Stopped == nil {
		return nil
	}
	s.Stopped = nil
	return logSession(ctx, tx, audit.Event{Type: audit.SessionResumed, By: by}, s)
}

// checkNotStopped keeps an allowance from before a stop from being redeemed during it.
func checkNotStopped(ctx context.Context, tx *store.Tx, a *store.Approval) error {
	if a.SessionSeq == 0 {
		return nil
	}
	s, err := tx.SessionAt(ctx, a.SessionSeq)
	if s != nil && s.Stopped != nil {
		return fault.New(fault.Forbidden, "%s", stopReason(s.Stopped))
	}
	return err
}
