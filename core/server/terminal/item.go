package terminal

import (
	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/chat/card"
)

// item is a request or a question. One of its fields is set.
type item struct {
	request  *approval.Record
	question *approval.Question
}

type itemID struct {
	request  approval.ID
	question approval.QuestionID
}

func (it item) id() itemID {
	if it.question != nil {
		return itemID{question: it.question.ID}
	}
	return itemID{request: it.request.ID}
}

// waiting reports whether the item needs an answer that this terminal can give.
// The end of a turn needs none, and would stand in front of the requests for a day.
func (it item) waiting() bool {
	if q := it.question; q != nil {
		return q.Open() && !q.DeskOnly && q.Kind != approval.KindTurn
	}
	return !core.Ended(it.request)
}

func (it item) text() string {
	if it.question != nil {
		return card.QuestionText(it.question)
	}
	return card.Text(it.request)
}

func (it item) outcome() string {
	if it.question != nil {
		return string(it.question.ID) + ": " + wording.QuestionOutcome(it.question)
	}
	return it.request.ID.Short() + ": " + wording.Outcome(it.request)
}

// keys says what can be typed.
func (it item) keys() []string {
	var keys []string
	if q := it.question; q != nil {
		if q.Multiple {
			keys = append(keys, "[numbers] choose")
		} else if len(q.Options) > 0 {
			keys = append(keys, "[number] choose")
		}
		if !q.ChoicesOnly {
			keys = append(keys, "[words] reply")
		}
		return keys
	}
	names := map[approval.Decision]string{approval.AllowOnce: "[y] allow once", approval.AllowAlways: "[a] allow always", approval.Deny: "[n] deny, or n REASON"}
	if offer, _ := it.request.Offer(""); offer.Session {
		names[approval.AllowAlways] = "[a] allow in this session"
	}
	for _, decision := range it.request.AllowedDecisions {
		keys = append(keys, names[decision])
	}
	return keys
}
