package wording

import (
	"fmt"

	"approvalbot/core/approval"
	"approvalbot/core/mask/visible"
)

// QuestionOutcome says in one line what became of a question.
func QuestionOutcome(q *approval.Question) string {
	if q.Open() {
		return "Waiting for a reply"
	}
	if q.Status == approval.QuestionClosed {
		lead := "Closed"
		if q.Reply != nil {
			lead = "The reply was not delivered"
		}
		return lead + ": " + ClosedBecause(q)
	}
	by, answer := Who(q.Reply.By), visible.Line(q.Answer())
	switch {
	case q.Kind == approval.KindTurn:
		return fmt.Sprintf("Continued by %s: %s", by, answer)
	case q.Kind != approval.KindPlan:
		return fmt.Sprintf("Answered by %s: %s", by, answer)
	case len(q.Reply.Choices) == 0:
		return fmt.Sprintf("Sent back by %s: %s", by, answer)
	case len(q.Options) > 1:
		return fmt.Sprintf("Approved by %s: %s", by, answer)
	}
	return "Approved by " + by
}

// ClosedBecause completes a sentence with why a question was closed.
func ClosedBecause(q *approval.Question) string {
	switch q.Cause {
	case approval.AtTerminal:
		return "it was answered at the terminal"
	case approval.MovedOn:
		return "the session has moved on to another turn"
	case approval.SessionClosed:
		return "the session has ended"
	case approval.NotCollected:
		return "the agent did not pick it up, so it may have quit or its machine may be asleep"
	case approval.BackAtDesk:
		return "the session is back at the desk"
	case approval.Dismissed:
		return "it was dismissed with everything else that was waiting"
	case approval.Stopped:
		return "the session was stopped"
	case approval.Timeout:
		if q.DeskOnly {
			return "it is out of date"
		}
		return "nobody replied in time"
	case approval.NoRoute:
		return "there was nobody to ask; open `bot console`, or connect a chat with `bot init`"
	case approval.Undeliverable:
		return "it could not be delivered"
	}
	return "the agent is no longer waiting"
}
