package wire

import (
	"time"

	"approvalbot/core/approval"
)

// Happening is something that an agent reports about a session.
type Happening string

// What an agent can report.
const (
	// Started opens or resumes a session, and changes nothing in one that is running.
	Started Happening = "started"
	// Prompted is a prompt that a person typed. Context.Task holds it.
	Prompted Happening = "prompted"
	// Continued is a turn that began without a person.
	Continued Happening = "continued"
	// Idle is the agent's own signal that nobody is at the desk.
	Idle Happening = "idle"
	// AnsweredAtDesk is an answer to the agent's own dialog for a question or a plan.
	AnsweredAtDesk Happening = "answered-at-desk"
	// Closed ends the conversation.
	Closed Happening = "closed"
)

// SessionEvent reports on the session that Caller names.
type SessionEvent struct {
	Caller
	Project string    `json:"project,omitempty"`
	Event   Happening `json:"event"`
	// Unverified means that code which the agent runs could have made the event up. Such a prompt lifts no stop.
	Unverified bool `json:"unverified,omitempty"`
}

// SessionStatus answers a SessionEvent.
type SessionStatus struct {
	Session *approval.Session `json:"session"`
	// Away is approval.SaidAway while the session's person has said that they are away.
	Away approval.Absence `json:"away,omitempty"`
}

// SessionDetail is a session with its latest calls that nobody was asked about, newest first.
type SessionDetail struct {
	Session *approval.Session `json:"session"`
	Unasked []UnaskedCall     `json:"unasked"`
}

// UnaskedCall is a call that policy settled alone.
type UnaskedCall struct {
	At      time.Time     `json:"at"`
	Allowed bool          `json:"allowed"`
	Kind    approval.Kind `json:"kind"`
	// Command is the command, or the title of any other action.
	Command string             `json:"command"`
	Cwd     string             `json:"cwd,omitempty"`
	Owner   approval.Person    `json:"owner,omitempty"`
	Agent   approval.AgentID   `json:"agentId"`
	Session approval.SessionID `json:"sessionId,omitempty"`
	// Rule is why policy allowed or refused it, and Grants are those that it used.
	Rule   string             `json:"rule,omitempty"`
	Grants []approval.GrantID `json:"grants,omitempty"`
}

// Paging selects one page of a list.
type Paging struct {
	Cursor string
	// Limit is DefaultPage if zero, and at most MaxPage.
	Limit int
}

// Question puts a question, a plan or the end of a turn to a person.
type Question struct {
	Caller
	approval.Inquiry
	Project string `json:"project,omitempty"`
	// TimeoutMs replaces the usual lifetime: that of a request, or a day for a turn.
	TimeoutMs int64 `json:"timeoutMs,omitempty"`
}

// QuestionQuery selects questions, newest first.
type QuestionQuery struct {
	Paging
	// Open leaves out those that no longer wait for a person.
	Open    bool
	Session approval.SessionID
}

// Reply answers a question with options or with words.
type Reply struct {
	// Choices are indexes into the question's options, from 0.
	Choices []int  `json:"choices,omitempty"`
	Text    string `json:"text,omitempty"`
}

// QuestionOutcome says whether a call changed a question, and how the question stands.
type QuestionOutcome struct {
	Applied  bool               `json:"applied"`
	Question *approval.Question `json:"question"`
}
