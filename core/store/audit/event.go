// Package audit defines the event log: its entries, the hash chain that links them, and its exports.
//
// Entries are numbered without gaps. Each entry's hash covers the previous hash and the
// entry's stored bytes, so changing, removing or reordering one breaks the chain.
// Retention removes entries only from the start, and logs where the chain then begins.
package audit

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"time"

	"approvalbot/core/approval"
)

// Type says what happened.
type Type string

// The events.
const (
	Requested Type = "approval.requested"
	Voted     Type = "approval.voted"
	// Revised holds in After the terms that a waiting request has since policy or people changed.
	Revised  Type = "approval.revised"
	Resolved Type = "approval.resolved"
	Redeemed Type = "approval.redeemed"
	Running  Type = "run.running"
	Finished Type = "run.finished"

	QuestionAsked Type = "question.asked"
	// QuestionSent is a held end of turn going out, and QuestionTicked a change to the ticked options.
	QuestionSent      Type = "question.sent"
	QuestionTicked    Type = "question.ticked"
	QuestionAnswered  Type = "question.answered"
	QuestionCollected Type = "question.collected"
	QuestionClosed    Type = "question.closed"

	SessionStarted  Type = "session.started"
	SessionPrompted Type = "session.prompted"
	SessionStopped  Type = "session.stopped"
	SessionResumed  Type = "session.resumed"
	SessionEnded    Type = "session.ended"
	PersonAway      Type = "person.away"
	PersonBack      Type = "person.back"

	DeliverySent   Type = "delivery.sent"
	DeliveryFailed Type = "delivery.failed"

	PolicyAllowed Type = "policy.allowed"
	PolicyDenied  Type = "policy.denied"
	PolicyChanged Type = "policy.changed"
	ConfigChanged Type = "config.changed"
	GrantAdded    Type = "grant.added"
	GrantRevoked  Type = "grant.revoked"

	// These three hold in After all that the store says of the person.
	PersonInvited Type = "person.invited"
	PersonLinked  Type = "person.linked"
	PersonRemoved Type = "person.removed"

	TokenCreated Type = "token.created"
	TokenRevoked Type = "token.revoked"
	Frozen       Type = "gateway.frozen"
	Unfrozen     Type = "gateway.unfrozen"

	// Pruned holds in After the Mark of the last entry that retention removed.
	Pruned   Type = "log.pruned"
	Restored Type = "store.restored"
)

// Event is one entry of the log. Its text is masked. Verifier relies on the order of the first three fields.
type Event struct {
	Seq      int64               `json:"seq"`
	At       time.Time           `json:"at"`
	Type     Type                `json:"type"`
	Approval approval.ID         `json:"approvalId,omitempty"`
	By       *approval.Actor     `json:"by,omitempty"`
	Question approval.QuestionID `json:"questionId,omitempty"`

	Kind  approval.Kind    `json:"kind,omitempty"`
	Agent approval.AgentID `json:"agentId,omitempty"`
	// Owner, Session and Project say whose call an unasked one was, and so who may see it.
	Owner   approval.Person    `json:"owner,omitempty"`
	Session approval.SessionID `json:"sessionId,omitempty"`
	Project string             `json:"project,omitempty"`
	// Command is the command, or the title of any other action.
	Command string `json:"command,omitempty"`
	Cwd     string `json:"cwd,omitempty"`
	// Rule is why policy asked, allowed or refused.
	Rule     string             `json:"rule,omitempty"`
	Grants   []approval.GrantID `json:"grants,omitempty"`
	Status   approval.Status    `json:"status,omitempty"`
	Decision approval.Decision  `json:"decision,omitempty"`
	Reason   string             `json:"reason,omitempty"`

	// Before and After hold a changed grant, token or policy.
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
}

// Unasked returns how policy settled a call that nobody was asked about. It is empty for any other event.
func (e *Event) Unasked() approval.Status {
	switch e.Type {
	case PolicyAllowed:
		return approval.Allowed
	case PolicyDenied:
		return approval.Denied
	default:
		return ""
	}
}

// Link returns the hash of an entry with the given stored body, after the entry with hash previous.
func Link(previous, body string) string {
	sum := sha256.Sum256([]byte(previous + body))
	return hex.EncodeToString(sum[:])
}

// Snapshot encodes a value for Before or After.
func Snapshot(value any) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // only plain data is logged
	}
	return data
}
