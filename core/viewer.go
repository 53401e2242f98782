package core

import (
	"slices"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat"
	"approvalbot/core/chat/route"
	"approvalbot/core/fault"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
)

// audience holds a plain request of each kind, as a session could make it.
// Whoever may see or answer one of them may see or answer the session and its questions.
type audience []*approval.Record

func (r *Router) audienceOf(owner approval.Person, subject approval.Subject) audience {
	var requests audience
	for _, kind := range approval.Kinds {
		subject.Kind = kind
		requests = append(requests, r.StandIn(owner, subject))
	}
	return requests
}

func (r *Router) sessionAudience(s *approval.Session) audience {
	return r.audienceOf(s.Owner, approval.Subject{Agent: s.Agent, Session: s.Key, Project: s.Project, Origin: s.Origin})
}

func (r *Router) questionAudience(q *approval.Question) audience {
	return r.audienceOf(q.Owner, approval.Subject{Agent: q.Agent, Session: q.SessionKey, Project: q.Project, Origin: q.Origin})
}

// audienceOfChange returns nil unless a session or a question has changed.
func (r *Router) audienceOfChange(change store.Change) audience {
	switch change.Type {
	case audit.SessionStarted, audit.SessionPrompted, audit.SessionStopped, audit.SessionResumed, audit.SessionEnded:
		return r.audienceOf(change.Owner, approval.Subject{Agent: change.Agent, Project: change.Project})
	case audit.QuestionAsked, audit.QuestionSent, audit.QuestionTicked, audit.QuestionAnswered, audit.QuestionCollected, audit.QuestionClosed:
		if change.Question != nil {
			return r.questionAudience(&change.Question.Question)
		}
	default:
	}
	return nil
}

// Viewer is somebody who looks at sessions and questions, by a token or from a chat.
type Viewer struct {
	actor approval.Actor
	// place is the chat that they are in, if they are in one.
	place     *chat.Place
	seesOne   func(*approval.Record) bool
	answerOne func(*approval.Record) error
}

// ViewerOf returns the holder of a token as a Viewer.
func ViewerOf(caller auth.Caller) Viewer {
	return Viewer{actor: caller.Actor(), seesOne: caller.Sees, answerOne: caller.MayAnswer}
}

// ViewerIn returns somebody in a chat as a Viewer. They see only what they may answer.
func (r *Router) ViewerIn(who Chatter) Viewer {
	answer := func(request *approval.Record) error {
		if ok, why := route.MayAnswer(r.Config(), request, who.Account, who.Event, time.Now()); !ok {
			return fault.New(fault.Forbidden, "%s", why)
		}
		return nil
	}
	return Viewer{
		actor: r.Actor(who), place: &chat.Place{Account: who.Account, Address: who.In},
		seesOne: func(request *approval.Record) bool { return answer(request) == nil }, answerOne: answer,
	}
}

func (v Viewer) sees(a audience) bool { return slices.ContainsFunc(a, v.seesOne) }

// mayAnswer returns the last refusal if there is no request in the audience that v may answer.
func (v Viewer) mayAnswer(a audience) (err error) {
	for _, request := range a {
		err = v.answerOne(request)
		if err == nil {
			break
		}
	}
	return err
}
