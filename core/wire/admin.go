package wire

import (
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/policy/exchange"
)

// AccountState is how a chat account is doing.
type AccountState string

// The states of an account. Only a refused one is no route.
const (
	Connecting   AccountState = "connecting"
	Connected    AccountState = "connected"
	Reconnecting AccountState = "reconnecting"
	Refused      AccountState = "refused" // the platform rejects its credentials
	Standby      AccountState = "standby" // another replica holds it
)

// AccountHealth is one account's state and its cause.
type AccountHealth struct {
	approval.Account
	State AccountState `json:"state"`
	Error string       `json:"error,omitempty"`
	Since time.Time    `json:"since"`
}

func (h AccountHealth) String() string {
	s := h.Account.String() + ": " + string(h.State)
	if h.Error != "" {
		s += " (" + h.Error + ")"
	}
	return s
}

// Health answers /healthz and /readyz. A chat account that is down fails neither.
type Health struct {
	// Status is "ok", or "degraded" while an account is not connected.
	Status   string          `json:"status"`
	Accounts []AccountHealth `json:"accounts"`
}

// Status is the gateway's health.
type Status struct {
	Version   string          `json:"version"`
	StartedAt time.Time       `json:"startedAt"`
	Accounts  []AccountHealth `json:"accounts"`
	Pending   int             `json:"pending"`
	// Owed counts the messages that chats have yet to get.
	Owed   int     `json:"owed"`
	Freeze *Freeze `json:"freeze,omitempty"`
}

// Freeze says who stopped everything from being allowed.
type Freeze struct {
	Reason string         `json:"reason,omitempty"`
	By     approval.Actor `json:"by,omitzero"`
	At     time.Time      `json:"at,omitzero"`
}

// Document is the stored approvals document, in the shape of OpenClaw's
// exec-approvals.json. It holds the allowlist entries that operators wrote.
// What allow-always stored is narrower than an entry can say, so it is apart.
type Document struct {
	Version  int                                `json:"version"`
	Defaults exchange.Modes                     `json:"defaults,omitzero"`
	Agents   map[approval.AgentID]DocumentAgent `json:"agents,omitempty"`
}

// DocumentAgent is one agent's part of a Document.
type DocumentAgent struct {
	exchange.Modes
	Allowlist []DocumentEntry `json:"allowlist,omitempty"`
}

// DocumentEntry is one line of an allowlist.
type DocumentEntry struct {
	ID         approval.GrantID `json:"id,omitempty"`
	Pattern    string           `json:"pattern"`
	ArgPattern string           `json:"argPattern,omitempty"`
}

// Policy is a Document and its hash. A write must name the hash that it replaces.
type Policy struct {
	Hash string   `json:"hash"`
	File Document `json:"file"`
}
