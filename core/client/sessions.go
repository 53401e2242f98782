package client

import (
	"context"
	"crypto/rand"
	"errors"
	"iter"
	"net/http"
	"net/url"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/wire"
)

func questionPath(id approval.QuestionID) string {
	return "/v1/questions/" + url.PathEscape(string(id))
}

func sessionPath(id approval.SessionID) string { return "/v1/sessions/" + url.PathEscape(string(id)) }

// Tell reports what happened in a session.
func (c *Client) Tell(ctx context.Context, event wire.SessionEvent) (wire.SessionStatus, error) {
	return do[wire.SessionStatus](ctx, c, apiCall{method: http.MethodPost, path: "/v1/sessions/events", body: event})
}

// Sessions returns one page of sessions, the most recently active first.
func (c *Client) Sessions(ctx context.Context, p wire.Paging) (wire.Page[*approval.Session], error) {
	return listPage[*approval.Session](ctx, c, "/v1/sessions", wire.Query{Cursor: p.Cursor, Limit: p.Limit})
}

// AllSessions yields the sessions on every page.
func (c *Client) AllSessions(ctx context.Context) iter.Seq2[*approval.Session, error] {
	return listAll[*approval.Session](ctx, c, "/v1/sessions", wire.Query{})
}

// Session returns a session and what it ran unasked.
func (c *Client) Session(ctx context.Context, id approval.SessionID) (wire.SessionDetail, error) {
	return do[wire.SessionDetail](ctx, c, apiCall{method: http.MethodGet, path: sessionPath(id)})
}

// StopSession has a session's calls refused until ResumeSession or its person's next prompt outside a sandbox.
func (c *Client) StopSession(ctx context.Context, id approval.SessionID) (*approval.Session, error) {
	return do[*approval.Session](ctx, c, apiCall{method: http.MethodPut, path: sessionPath(id) + "/stop"})
}

// ResumeSession lifts a stop.
func (c *Client) ResumeSession(ctx context.Context, id approval.SessionID) (*approval.Session, error) {
	return do[*approval.Session](ctx, c, apiCall{method: http.MethodDelete, path: sessionPath(id) + "/stop"})
}

// Inquire puts a question, a plan or the end of a turn to a person. AwaitReply waits for the reply.
func (c *Client) Inquire(ctx context.Context, question wire.Question) (*approval.Question, error) {
	return submit[*approval.Question](ctx, c, "/v1/questions", question)
}

// GetQuestion returns a question once it is no longer open or wait has passed.
func (c *Client) GetQuestion(ctx context.Context, id approval.QuestionID, wait time.Duration) (*approval.Question, error) {
	return do[*approval.Question](ctx, c, apiCall{method: http.MethodGet, path: questionPath(id) + "?wait=" + url.QueryEscape(wait.String()), wait: wait})
}

// Questions returns one page of questions.
func (c *Client) Questions(ctx context.Context, q wire.QuestionQuery) (wire.Page[*approval.Question], error) {
	query := wire.Query{Session: q.Session, Cursor: q.Cursor, Limit: q.Limit}
	if q.Open {
		query.Status = approval.Status(approval.QuestionOpen)
	}
	return listPage[*approval.Question](ctx, c, "/v1/questions", query)
}

// OpenQuestions yields every question that is open.
func (c *Client) OpenQuestions(ctx context.Context) iter.Seq2[*approval.Question, error] {
	return listAll[*approval.Question](ctx, c, "/v1/questions", wire.Query{Status: approval.Status(approval.QuestionOpen)})
}

// Reply answers a question. The first reply wins, and a later one is not applied.
func (c *Client) Reply(ctx context.Context, id approval.QuestionID, reply wire.Reply) (wire.QuestionOutcome, error) {
	return do[wire.QuestionOutcome](ctx, c, apiCall{method: http.MethodPost, path: questionPath(id) + "/reply", body: reply})
}

// AwaitReply returns the question once it has a Reply. It waits through restarts
// of the gateway, and withdraws the question if ctx ends. One that is closed
// without a reply is a *NoReply.
//
// The reply to a turn is also collected. That succeeds once, and only while the
// session has not moved on, so the caller can hand the words to its agent as they are.
func (c *Client) AwaitReply(ctx context.Context, q *approval.Question) (*approval.Question, error) {
	for q.Open() {
		latest, err := Persist(ctx, q.ExpiresAt.Add(expiryGrace), func() (*approval.Question, error) {
			return c.GetQuestion(ctx, q.ID, pollUntil(q.ExpiresAt))
		})
		if ctx.Err() != nil {
			return q, errors.Join(ctx.Err(), c.withdraw(ctx, questionPath(q.ID)))
		}
		if err != nil {
			return q, err
		}
		q = latest
	}
	if q.Kind == approval.KindTurn && q.Status == approval.QuestionAnswered {
		collect := apiCall{method: http.MethodPost, path: questionPath(q.ID) + "/collect", key: rand.Text()}
		outcome, err := Persist(ctx, time.Now().Add(restartTimeout), func() (wire.QuestionOutcome, error) {
			return do[wire.QuestionOutcome](ctx, c, collect)
		})
		if err != nil {
			return q, err
		}
		q = outcome.Question
		if !outcome.Applied {
			return q, &NoReply{Question: q}
		}
	}
	if q.Status != approval.QuestionAnswered {
		return q, &NoReply{Question: q}
	}
	return q, nil
}

// NoReply says that a question was closed without a reply that its requester can use.
type NoReply struct{ Question *approval.Question }

func (e *NoReply) Error() string { return wording.QuestionOutcome(e.Question) }
