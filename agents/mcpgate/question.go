package mcpgate

import (
	"context"
	"errors"

	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/policy/host"
	"approvalbot/core/wire"
)

type questionInput struct {
	Question string   `json:"question" jsonschema:"what to ask"`
	Options  []string `json:"options,omitempty" jsonschema:"up to 10 short answers to pick from; the person can also answer in words"`
	Multiple bool     `json:"multiple,omitempty" jsonschema:"whether several options may be picked"`
	Detail   string   `json:"detail,omitempty" jsonschema:"text to show verbatim"`
}

// questionPrefix tells a question's id from a request's in wait_for_result.
const questionPrefix = "question:"

func (s *server) askQuestion(ctx context.Context, in questionInput) (outcome, error) {
	inquiry := approval.Inquiry{Text: in.Question, Detail: in.Detail, Multiple: in.Multiple}
	for _, label := range in.Options {
		inquiry.Options = append(inquiry.Options, approval.Option{Label: label})
	}
	q, err := s.Gateway.Inquire(ctx, wire.Question{Caller: s.Caller, Project: host.ProjectPath(s.Host, s.Cwd), TimeoutMs: s.Options.TimeoutMs, Inquiry: inquiry})
	if err != nil {
		return outcome{}, err
	}
	// This withdraws the question if the client leaves. The reply is read from the record.
	keep := s.start(ctx, func(ctx context.Context) { _, _ = s.Gateway.AwaitReply(ctx, q) })
	defer keep()
	return questionOutcome(q), nil
}

// waitForReply returns how a question stands once it has a reply, is closed, or ctx reaches its deadline.
func (s *server) waitForReply(ctx context.Context, id approval.QuestionID) (outcome, error) {
	q, err := s.Gateway.GetQuestion(ctx, id, 0)
	for err == nil && q.Open() {
		var latest *approval.Question
		latest, err = s.Gateway.GetQuestion(ctx, id, defaultWait)
		if errors.Is(err, context.DeadlineExceeded) {
			return questionOutcome(q), nil
		}
		q = latest
	}
	if err != nil {
		return outcome{}, err
	}
	return questionOutcome(q), nil
}

func questionOutcome(q *approval.Question) outcome {
	o := outcome{ID: questionPrefix + approval.ID(q.ID), Status: status(q.Status), Message: wording.QuestionOutcome(q)}
	switch {
	case q.Open():
		o.Status, o.Message = status(approval.Pending), "Not answered yet. "+callWait
	case q.Status == approval.QuestionAnswered:
		o.Answer, o.Choices = q.Answer(), q.Chosen()
	default:
		o.failed = true
	}
	return o
}
