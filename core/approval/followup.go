package approval

import "time"

// FollowUpType says what a follow-up reports.
type FollowUpType string

// What a session is told about a request.
const (
	Running  FollowUpType = "running"
	Finished FollowUpType = "finished"
	// NotRun covers a denial, an expiry and an undeliverable request.
	NotRun FollowUpType = "denied"
)

// FollowUp tells a session what became of a request.
type FollowUp struct {
	// Cursor orders follow-ups. Reading after it resumes with the next.
	Cursor   int64        `json:"cursor"`
	Type     FollowUpType `json:"type"`
	Approval ID           `json:"approvalId"`
	Owner    Person       `json:"owner,omitempty"`
	Agent    AgentID      `json:"agentId"`
	Session  SessionKey   `json:"sessionKey"`
	At       time.Time    `json:"at"`
	// Text is one line for a person or a model, such as "Exec finished (id 7kq2m9xa, exit 0)".
	Text   string  `json:"text"`
	Result *Result `json:"result,omitempty"`
	// Deliver says whether it also went to a chat.
	Deliver bool `json:"deliver"`
}
