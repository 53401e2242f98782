package api

import (
	"context"
	"net/http"
	"time"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/fault"
	"approvalbot/core/wire"
)

func (c request) viewer() core.Viewer { return core.ViewerOf(c.caller) }

func (c request) sessionID() approval.SessionID { return approval.SessionID(c.PathValue("id")) }

func (c request) questionID() approval.QuestionID { return approval.QuestionID(c.PathValue("id")) }

func tellSession(ctx context.Context, c request) (any, error) {
	return withBody(c, func(in wire.SessionEvent) (wire.SessionStatus, error) { return c.router.Tell(ctx, c.caller, in) })
}

func listSessions(ctx context.Context, c request) (any, error) {
	q, err := parseQuery(c.URL.RawQuery)
	if err != nil {
		return nil, err
	}
	return c.router.Sessions(ctx, c.viewer(), wire.Paging{Cursor: q.Cursor, Limit: q.Limit}, time.Time{})
}

func getSession(ctx context.Context, c request) (any, error) {
	return c.router.Session(ctx, c.viewer(), c.sessionID(), 0)
}

func stopSession(ctx context.Context, c request) (any, error) {
	return c.router.SetStopped(ctx, c.viewer(), c.sessionID(), c.Method == http.MethodPut)
}

func inquire(ctx context.Context, c request) (any, error) {
	return withBody(c, func(in wire.Question) (*approval.Question, error) {
		return c.router.Inquire(ctx, c.caller, in, c.key())
	})
}

func listQuestions(ctx context.Context, c request) (any, error) {
	q, err := parseQuery(c.URL.RawQuery, "status", "sessionId")
	if err != nil {
		return nil, err
	}
	status := approval.QuestionStatus(q.Status)
	if status != "" && status != approval.QuestionOpen {
		return nil, fault.New(fault.Invalid, "status must be %s, or be left out", approval.QuestionOpen)
	}
	return c.router.Questions(ctx, c.viewer(), wire.QuestionQuery{Paging: wire.Paging{Cursor: q.Cursor, Limit: q.Limit}, Open: status != "", Session: q.Session})
}

func getQuestion(ctx context.Context, c request) (any, error) {
	wait, err := parseWait(c.URL.Query().Get("wait"))
	if err != nil {
		return nil, err
	}
	return c.router.Question(ctx, c.viewer(), c.questionID(), wait)
}

func replyToQuestion(ctx context.Context, c request) (any, error) {
	return withBody(c, func(in wire.Reply) (wire.QuestionOutcome, error) {
		return c.router.Reply(ctx, c.viewer(), c.questionID(), in)
	})
}

func cancelQuestion(ctx context.Context, c request) (any, error) {
	return withBody(c, func(in wire.Cancel) (wire.QuestionOutcome, error) {
		return c.router.CancelQuestion(ctx, c.caller, c.questionID(), in)
	})
}

func collectReply(ctx context.Context, c request) (any, error) {
	return c.router.Collect(ctx, c.caller, c.questionID(), c.key())
}
