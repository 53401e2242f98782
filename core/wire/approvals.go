// Package wire defines the bodies of the HTTP API, for the gateway and its clients.
// It does no I/O. Clients depend on the JSON names, so those do not change.
package wire

import (
	"encoding/json"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/fault"
	"approvalbot/core/policy/exchange"
)

// MaxRequestBytes bounds the body of any call.
const MaxRequestBytes = 1 << 20

// Failure is the body of every error answer.
type Failure struct {
	Error *fault.Error `json:"error"`
}

// Options say how a person is asked and how the requester hears back.
type Options struct {
	// TimeoutMs replaces the configured lifetime.
	TimeoutMs int64 `json:"timeoutMs,omitempty"`
	// AllowedDecisions narrows, or for a direct request sets, the answers on offer.
	AllowedDecisions []approval.Decision `json:"allowedDecisions,omitempty"`
	// Devices aims the request at paired devices and keeps it out of chats.
	Devices []approval.DeviceID `json:"deviceIds,omitempty"`
	// RequestedBy names the person behind a token that names none.
	RequestedBy approval.Person `json:"requestedBy,omitempty"`
	// Async means that the requester does not wait. It gets an id even when
	// policy allows the command, and follow-ups go to the origin.
	Async bool `json:"async,omitempty"`
	// Deliver demands or forbids follow-ups in the origin chat.
	Deliver *bool `json:"deliver,omitempty"`
	// BestEffortDeliver keeps them in the session when Deliver cannot be met.
	BestEffortDeliver bool `json:"bestEffortDeliver,omitempty"`
}

// Ask asks a person, whatever policy would allow.
type Ask struct {
	approval.Subject
	Options
}

// Caller is the part of a subject that says who asks and from where.
type Caller struct {
	Agent   approval.AgentID    `json:"agentId,omitempty"`
	Session approval.SessionKey `json:"sessionKey,omitempty"`
	Host    string              `json:"host,omitempty"`
	Origin  *approval.Origin    `json:"origin,omitempty"`
	Context approval.Context    `json:"context,omitzero"`
}

// Exec puts a command to policy, and to a person if policy says so.
type Exec struct {
	Caller
	Options
	exchange.Asking
	Command exchange.Command `json:"command"`
	Facts   exchange.Facts   `json:"facts"`
	// DeferAsk stores nothing when the verdict is to ask and no team rule applies, so that the agent's own dialog can ask.
	DeferAsk bool `json:"deferAsk,omitempty"`
	// DryRun returns the verdict alone, and stores and sends nothing.
	DryRun bool `json:"dryRun,omitempty"`
}

// Tool does for an agent's tool call what Exec does for a command.
type Tool struct {
	Caller
	Options
	exchange.Asking
	Call  exchange.ToolCall `json:"call"`
	Facts exchange.Facts    `json:"facts"`
	// DeferAsk is as in Exec.
	DeferAsk bool `json:"deferAsk,omitempty"`

	// The rest is what the card shows.
	Title       string            `json:"title"`
	Description string            `json:"description,omitempty"`
	Detail      string            `json:"detail,omitempty"`
	Severity    approval.Severity `json:"severity,omitempty"`
}

// Ruling answers Exec and Tool.
type Ruling struct {
	exchange.Verdict
	// Approval is the request that was made. When there is one, only it can allow.
	Approval *approval.Record `json:"approval,omitempty"`
	// SecretEnv names the variables that hold the gateway's secrets. A launched command must not inherit them.
	SecretEnv []string `json:"secretEnv,omitempty"`
}

// Answer is a person's decision.
type Answer struct {
	Decision approval.Decision `json:"decision"`
	// Kind, if set, must be the request's.
	Kind   approval.Kind `json:"kind,omitempty"`
	Reason string        `json:"reason,omitempty"`
	// Grant says what allow-always stores.
	Grant approval.GrantTerms `json:"grant,omitzero"`
}

// Outcome says whether a call changed a request, and how the request stands.
// A vote that leaves a quorum short is applied, and the request is still pending.
type Outcome struct {
	Applied  bool             `json:"applied"`
	Approval *approval.Record `json:"approval"`
}

// DenyAll denies every waiting request that the caller may answer.
type DenyAll struct {
	// Agent, if set, limits it to that agent's. OWNER/AGENT limits it to one owner's too.
	Agent  approval.AgentID `json:"agentId,omitempty"`
	Reason string           `json:"reason,omitempty"`
}

// Denied counts what DenyAll ended.
type Denied struct {
	Count int `json:"denied"`
}

// Cancel withdraws a request.
type Cancel struct {
	// Cause is approval.Withdrawn, the default, or approval.AtTerminal.
	Cause approval.Cause `json:"cause,omitempty"`
}

// Redeem claims an allowance for what is about to run.
type Redeem struct {
	// Binding is the digest of the ruling's binding. A request made by Exec needs it.
	Binding string `json:"binding,omitempty"`
	// Arguments are needed for a tool call that had any, and must be the same.
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// Command and Cwd, if set, must be those of a direct request.
	Command string `json:"command,omitempty"`
	Cwd     string `json:"cwd,omitempty"`
}

// Progress reports on an allowed run.
type Progress struct {
	// Running announces a run that is still going. Otherwise Result says how it ended.
	Running bool `json:"running,omitempty"`
	approval.Result
}

// Query selects requests, newest first. Zero fields select everything.
type Query struct {
	// Status is a status, or Ended.
	Status  approval.Status
	Kind    approval.Kind
	Agent   approval.AgentID
	Session approval.SessionID
	Search  string
	// Order is newest first if it is empty.
	Order  Order
	Since  time.Time
	Cursor string
	// Limit is DefaultPage if zero, and at most MaxPage.
	Limit int
}

// Order is the order of a list.
type Order string

// ByExpiry lists pending requests from the one that expires first.
const ByExpiry Order = "expiry"

// Ended selects every request that is no longer pending.
const Ended approval.Status = "ended"

// The sizes of a page.
const (
	DefaultPage = 100
	MaxPage     = 1000
)

// Page is a part of a list. NextCursor is empty on the last.
type Page[T any] struct {
	Items      []T    `json:"items"`
	NextCursor string `json:"nextCursor,omitempty"`
}

// FollowUpQuery selects a session's follow-ups after a cursor.
type FollowUpQuery struct {
	Agent   approval.AgentID
	Session approval.SessionKey
	After   int64
	// Wait is how long to wait for one when there is none.
	Wait time.Duration
}
