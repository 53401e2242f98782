//go:build linux

package soak

import (
	"cmp"

	"approvalbot/core/approval"
	"approvalbot/core/wire"
)

// A question lives as a request does, and is held to the same model. Its options are
// labelled as decisions, and yet no answer to it may let anything be redeemed.

// answeredStatus is the model's status for a question that has its reply.
const answeredStatus approval.Status = "answered"

func verdictOfQuestion(q *approval.Question) verdict {
	switch q.Status {
	case approval.QuestionOpen:
		return verdict{status: approval.Pending}
	case approval.QuestionAnswered:
		return verdict{answeredStatus, cmp.Or(q.Reply.Text, string(q.Reply.By.User))}
	default:
		return verdict{status: approval.Cancelled}
	}
}

func (r *request) inquire() {
	question := wire.Question{
		Caller: wire.Caller{Origin: r.origin()},
		Inquiry: approval.Inquiry{
			Text:    "Go on with " + r.tag + "?",
			Options: []approval.Option{{Label: approval.AllowOnce.Label()}, {Label: approval.Deny.Label()}},
		},
	}
	// A session puts the card in a thread, where the platform has them.
	if r.rand.IntN(2) == 0 {
		question.Session = approval.SessionKey(r.tag[len("soak"):])
	}
	r.insist("the question", func() bool {
		var q approval.Question
		err := call(r.ctx, r.anyGateway(), "POST /v1/questions", r.tag, question, &q)
		r.id = approval.ID(q.ID)
		return r.answered(err)
	})
}
