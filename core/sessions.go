package core

import (
	"cmp"
	"context"
	"fmt"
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

const (
	// maxContext bounds each field of a stored approval.Context, in bytes.
	maxContext = 1000
	// heardEvery is how stale a session's UpdatedAt may be, which spares most calls a write.
	heardEvery = time.Minute
	// maxUnasked is how many of a session's unasked calls are listed with it.
	maxUnasked = 200
)

var errNoSession = fault.New(fault.NotFound, "no such session; check the id against the list of sessions")

// maskedContext masks before it cuts, since half a secret would not be recognised.
func (s *settings) maskedContext(c approval.Context) approval.Context {
	for _, text := range []*string{&c.Intent, &c.Task, &c.Title, &c.Branch, &c.Subagent, &c.Mode} {
		*text = s.mask.Text(*text)
		if len(*text) > maxContext {
			*text = strings.ToValidUTF8((*text)[:maxContext], "") + "…"
		}
	}
	return c
}

// admitCaller checks who a call says that it is from, as admit does for a request.
// It returns that as a masked subject with no kind.
func (s *settings) admitCaller(caller auth.Caller, from wire.Caller, project string) (subject approval.Subject, err error) {
	if err := caller.Need(auth.Request); err != nil {
		return subject, err
	}
	subject = approval.Subject{Session: from.Session, Host: from.Host, Origin: from.Origin, Project: project, Context: s.maskedContext(from.Context)}
	subject.Agent, err = agentFor(caller, from.Agent)
	if err != nil {
		return subject, err
	}
	return subject, checkSizes(&subject, &wire.Options{})
}

// loadSession returns the session that a masked subject names, and stores it first if it is new.
func loadSession(ctx context.Context, tx *store.Tx, owner approval.Person, subject *approval.Subject) (*store.Session, error) {
	s, err := tx.SessionByKey(ctx, owner, subject.Agent, subject.Session)
	if s != nil || err != nil {
		return s, err
	}
	s = &store.Session{Session: approval.Session{
		Owner: owner, Agent: subject.Agent, Key: subject.Session, State: approval.SessionWorking, StartedAt: tx.Now, TurnStartedAt: tx.Now,
	}}
	learn(s, subject)
	if err := tx.PutSession(ctx, s); err != nil {
		return nil, err
	}
	return s, logSession(ctx, tx, audit.Event{Type: audit.SessionStarted}, s)
}

// learn keeps what a subject tells of its session, and adds to the subject what the session already knows.
func learn(s *store.Session, subject *approval.Subject) {
	c := &subject.Context
	s.Host, s.Project = cmp.Or(subject.Host, s.Host), cmp.Or(subject.Project, s.Project, subject.Cwd)
	s.Task, s.Title, s.Branch = cmp.Or(c.Task, s.Task), cmp.Or(c.Title, s.Title), cmp.Or(c.Branch, s.Branch)
	if subject.Origin != nil && (s.Origin == nil || *s.Origin != *subject.Origin) {
		s.Origin = subject.Origin
	}
	c.Task, c.Title, c.Branch = s.Task, s.Title, s.Branch
}

func logSession(ctx context.Context, tx *store.Tx, event audit.Event, s *store.Session) error {
	event.Session, event.Owner, event.Agent, event.Project = s.ID, s.Owner, s.Agent, s.Project
	return tx.Log(ctx, event, nil)
}

// enterSession notes a call in its session, and completes the call's masked subject
// with the session's task, title and branch. A call with no session key gets an empty session.
func enterSession(ctx context.Context, tx *store.Tx, owner approval.Person, call *approval.Subject) (*store.Session, error) {
	if call.Session == "" {
		return &store.Session{}, nil
	}
	s, err := loadSession(ctx, tx, owner, call)
	if err != nil {
		return nil, err
	}
	news := isNews(*s, *call, tx.Now)
	learn(s, call)
	if !news {
		return s, nil
	}
	if movesOn(s, call) {
		s.State = approval.SessionWorking
		if err := closeQuestions(ctx, tx, s, approval.MovedOn, outlivedByWork); err != nil {
			return nil, err
		}
	}
	return s, tx.PutSession(ctx, s)
}

// movesOn reports whether a call shows that a session is no longer standing still.
// A sub-agent's call or a sandbox's connection does not, since either can come after the turn has ended.
func movesOn(s *store.Session, call *approval.Subject) bool {
	background := call.Context.Subagent != "" || call.Tool == approval.NetworkTool
	return !background && (s.State != approval.SessionWorking || s.AtDesk)
}

// isNews reports whether a call changes what is stored of its session.
func isNews(s store.Session, call approval.Subject, now time.Time) bool {
	before := s
	learn(&s, &call)
	return s != before || movesOn(&s, &call) || now.Sub(s.UpdatedAt) >= heardEvery
}

// Tell records what an agent reports about one of its sessions.
func (r *Router) Tell(ctx context.Context, caller auth.Caller, event wire.SessionEvent) (status wire.SessionStatus, err error) {
	set := r.settings.Load()
	subject, err := set.admitCaller(caller, event.Caller, event.Project)
	if err != nil {
		return status, err
	}
	if subject.Session == "" {
		return status, fault.New(fault.Invalid, "an event belongs to a session; name a sessionKey")
	}
	if _, err := r.placeOrigin(ctx, set, caller, subject.Origin); err != nil {
		return status, err
	}
	// The prompt is kept apart until it is known to be a person's own.
	task, prompt := subject.Context.Task, set.mask.Text(event.Context.Task)
	subject.Context.Task = ""

	// A session that never did anything is not worth a record of its end.
	if event.Event == wire.Closed {
		known, err := r.store.SessionByKey(ctx, caller.Person, subject.Agent, subject.Session)
		if known == nil {
			unknown := approval.Session{Owner: caller.Person, Agent: subject.Agent, Key: subject.Session, State: approval.SessionEnded}
			return wire.SessionStatus{Session: &unknown}, err
		}
	}
	err = r.store.Write(ctx, func(tx *store.Tx) error {
		told := subject
		s, err := loadSession(ctx, tx, caller.Person, &told)
		if err != nil {
			return err
		}
		learn(s, &told)
		happening := event.Event
		echoesReply := s.Expecting != "" && slices.Equal(strings.Fields(prompt), strings.Fields(s.Expecting))
		// A prompt that may be made up lifts no stop. It does end an absence, which allows nothing,
		// or somebody who has come back to a sandboxed agent would find it still waiting for the chat.
		if happening == wire.Prompted && (echoesReply || event.Unverified && s.Stopped != nil) {
			happening = wire.Continued
		}
		if err := r.happen(ctx, tx, s, happening, task); err != nil {
			return err
		}
		away, err := r.awayFrom(ctx, tx.Reader, r.sessionAudience(&s.Session))
		if err != nil {
			return err
		}
		status = wire.SessionStatus{Session: &s.Session}
		if len(away) > 0 {
			status.Away = approval.SaidAway
		}
		return tx.PutSession(ctx, s)
	})
	return status, err
}

// happen applies an event to a session, which the caller then stores.
func (r *Router) happen(ctx context.Context, tx *store.Tx, s *store.Session, event wire.Happening, task string) error {
	switch event {
	case wire.Started:
		if s.State != approval.SessionEnded {
			return nil
		}
		s.State, s.TurnStartedAt = approval.SessionWaiting, tx.Now
		return logSession(ctx, tx, audit.Event{Type: audit.SessionStarted}, s)
	case wire.Prompted:
		return r.prompted(ctx, tx, s, task)
	case wire.Continued:
		s.State, s.Expecting = approval.SessionWorking, ""
		return closeQuestions(ctx, tx, s, approval.MovedOn, outlivedByWork)
	case wire.Idle:
		return r.sendHeldTurn(ctx, tx, s)
	case wire.AnsweredAtDesk:
		s.TurnStartedAt, s.Remote = tx.Now, false
		return closeQuestions(ctx, tx, s, approval.AtTerminal, func(q *store.Question) bool { return q.Kind != approval.KindTurn })
	case wire.Closed:
		s.State, s.Remote, s.Expecting = approval.SessionEnded, false, ""
		// An agent with no terminal quits as its turn ends. Closing that message would drop it before it is sent.
		closes := func(q *store.Question) bool { return q.Away == "" || !q.DeskOnly }
		if err := closeQuestions(ctx, tx, s, approval.SessionClosed, closes); err != nil {
			return err
		}
		return logSession(ctx, tx, audit.Event{Type: audit.SessionEnded}, s)
	}
	return fault.New(fault.Invalid, "event must be %s",
		joined([]wire.Happening{wire.Started, wire.Prompted, wire.Continued, wire.Idle, wire.AnsweredAtDesk, wire.Closed}))
}

// prompted begins a turn that a person typed, and so is at the desk for.
func (r *Router) prompted(ctx context.Context, tx *store.Tx, s *store.Session, task string) error {
	s.State, s.TurnStartedAt, s.Task = approval.SessionWorking, tx.Now, cmp.Or(task, s.Task)
	s.Remote, s.Expecting = false, ""
	if err := closeQuestions(ctx, tx, s, approval.MovedOn, anyQuestion); err != nil {
		return err
	}
	if err := logSession(ctx, tx, audit.Event{Type: audit.SessionPrompted, Command: task}, s); err != nil {
		return err
	}
	if err := resume(ctx, tx, s, nil); err != nil {
		return err
	}
	return r.backAtDesk(ctx, tx, s)
}

// Sessions returns a page of the sessions that a viewer may see, the most recently active first.
// With a time it ends at those that have not been heard from since.
func (r *Router) Sessions(ctx context.Context, viewer Viewer, p wire.Paging, since time.Time) (page wire.Page[*approval.Session], err error) {
	const cursorForm = "%d.%d"
	limit, err := pageLimit(p.Limit)
	if err != nil {
		return page, err
	}
	var from store.SessionCursor
	if _, err := fmt.Sscanf(cmp.Or(p.Cursor, "0.0"), cursorForm, &from.UpdatedAt, &from.Seq); err != nil {
		return page, errBadCursor
	}
	page.Items = []*approval.Session{}
	for s, err := range r.store.Sessions(ctx, from) {
		if err != nil || s.UpdatedAt.Before(since) {
			return page, err
		}
		if !viewer.sees(r.sessionAudience(&s.Session)) {
			continue
		}
		if len(page.Items) == limit {
			page.NextCursor = fmt.Sprintf(cursorForm, from.UpdatedAt, from.Seq)
			break
		}
		page.Items, from = append(page.Items, &s.Session), s.Cursor()
	}
	return page, nil
}

// findSession does not tell a session that the viewer may not see from one that does not exist.
func (r *Router) findSession(ctx context.Context, reader store.Reader, viewer Viewer, id approval.SessionID) (*store.Session, error) {
	s, err := reader.Session(ctx, approval.SessionID(strings.ToLower(string(id))))
	if s == nil || !viewer.sees(r.sessionAudience(&s.Session)) {
		return nil, cmp.Or(err, errNoSession)
	}
	return s, nil
}

// Session returns a session with its latest unasked calls, at most limit of them or else maxUnasked.
func (r *Router) Session(ctx context.Context, viewer Viewer, id approval.SessionID, limit int) (wire.SessionDetail, error) {
	s, err := r.findSession(ctx, r.store.Reader, viewer, id)
	if err != nil {
		return wire.SessionDetail{}, err
	}
	// A session can have worked in several projects, which different people answer for.
	visible := func(call *approval.Record) bool { return viewer.seesOne(r.StandIn(call.Owner, call.Subject)) }
	detail := wire.SessionDetail{Session: &s.Session, Unasked: []wire.UnaskedCall{}}
	for event, err := range r.store.Unasked(ctx, store.Filter{Session: string(s.ID), Visible: visible}) {
		if err != nil {
			return detail, err
		}
		detail.Unasked = append(detail.Unasked, unaskedCall(event))
		if len(detail.Unasked) == cmp.Or(limit, maxUnasked) {
			break
		}
	}
	return detail, nil
}
