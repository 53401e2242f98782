package approval

import "time"

// Context says who is asking and why. It is the requester's own account, so it
// is shown to people and never given to policy.
type Context struct {
	// Intent is the agent's description of the call.
	Intent string `json:"intent,omitempty"`
	// Task is the last prompt that a person gave the session.
	Task string `json:"task,omitempty"`
	// Title is the session's name in the agent.
	Title  string `json:"title,omitempty"`
	Branch string `json:"branch,omitempty"`
	// Subagent is the kind of sub-agent that makes the call, if one does.
	Subagent string `json:"subagent,omitempty"`
	// Mode is the agent's permission mode.
	Mode string `json:"mode,omitempty"`
	// MayLeaveSandbox means that an allow also answers the agent's question whether the call may leave its own sandbox.
	MayLeaveSandbox bool `json:"mayLeaveSandbox,omitempty"`
}

// SessionID is the gateway's short name for a session.
type SessionID string

// SessionState is what a session was doing when it was last heard from.
type SessionState string

// The states of a session.
const (
	SessionWorking SessionState = "working"
	// SessionWaiting has finished a turn and waits for its next prompt.
	SessionWaiting SessionState = "waiting"
	// SessionFailed is SessionWaiting after a turn that ended in an error.
	SessionFailed SessionState = "failed"
	SessionEnded  SessionState = "ended"
)

// Session is one conversation of one agent. Owner, Agent and Key together
// identify it, so two people who use the same key have two sessions.
type Session struct {
	ID    SessionID  `json:"id"`
	Owner Person     `json:"owner,omitempty"`
	Agent AgentID    `json:"agentId"`
	Key   SessionKey `json:"sessionKey"`

	Host    string  `json:"host,omitempty"`
	Project string  `json:"project,omitempty"`
	Branch  string  `json:"branch,omitempty"`
	Title   string  `json:"title,omitempty"`
	Task    string  `json:"task,omitempty"`
	Origin  *Origin `json:"origin,omitempty"`

	State SessionState `json:"state"`
	// Stopped is set while the session's calls are refused.
	Stopped *Stop `json:"stopped,omitempty"`

	StartedAt time.Time `json:"startedAt"`
	// TurnStartedAt is when a person last gave it a prompt or answered it at the desk.
	TurnStartedAt time.Time `json:"turnStartedAt"`
	// UpdatedAt is when it was last heard from, to within a minute.
	UpdatedAt time.Time `json:"updatedAt"`
}

// Stop says who stopped a session.
type Stop struct {
	By Actor     `json:"by"`
	At time.Time `json:"at"`
}

// Absence is a reason to think that a session's person is not at the desk. The zero value is none.
type Absence string

// The reasons, surest first.
const (
	// SaidAway means that the person sent /away.
	SaidAway Absence = "said"
	// SteersRemotely means that the person's last word to the session was a reply or a stop from elsewhere.
	SteersRemotely Absence = "remote"
	// SeemsAway means that the agent reported that nobody is typing.
	SeemsAway Absence = "idle"
	// LongTurn means that the turn took longer than people watch.
	LongTurn Absence = "long-turn"
)

// NetworkTool is the Tool of a request that the sandbox's proxy makes about a connection.
const NetworkTool = "network"
