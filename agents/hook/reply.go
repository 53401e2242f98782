package hook

import "cmp"

// verdict is what the hook tells the agent. The zero value refuses.
type verdict int

const (
	refuse verdict = iota
	allow
	// abstain lets the call go on to the agent's own checks and dialogs.
	abstain
	// prompt makes Claude Code show its dialog.
	prompt
)

type answer struct {
	verdict verdict
	reason  string
}

// permission is the word for an agent that has no way to abstain, and whose allow skips none of its own checks.
func (a answer) permission() string {
	if a.verdict == allow || a.verdict == abstain {
		return "allow"
	}
	return "deny"
}

type claudeOutput struct {
	Event      Event           `json:"hookEventName"`
	Permission string          `json:"permissionDecision,omitempty"`
	Reason     string          `json:"permissionDecisionReason,omitempty"`
	Decision   *claudeDecision `json:"decision,omitempty"`
}

type claudeDecision struct {
	Behavior string `json:"behavior"`
	Message  string `json:"message,omitempty"`
}

func claudeReply(event Event, a answer) any {
	output := claudeOutput{Event: event}
	switch {
	case a.verdict == abstain:
		return nil
	case event == PermissionRequest:
		output.Decision = &claudeDecision{a.permission(), a.reason}
	case a.verdict == prompt:
		output.Permission, output.Reason = "ask", a.reason
	default:
		output.Permission, output.Reason = a.permission(), cmp.Or(a.reason, "approvalbot allowed it")
	}
	return struct {
		Output claudeOutput `json:"hookSpecificOutput"`
	}{output}
}

// Codex counts a printed allow before a call as a failure of the hook.
func codexReply(event Event, a answer) any {
	if event == PreToolUse && a.verdict == allow {
		return nil
	}
	return claudeReply(event, a)
}

func decisionReply(_ Event, a answer) any {
	return struct {
		Decision string `json:"decision"`
		Reason   string `json:"reason,omitempty"`
	}{a.permission(), a.reason}
}

func cursorReply(_ Event, a answer) any {
	return struct {
		Permission string `json:"permission"`
		User       string `json:"user_message,omitempty"`
		Agent      string `json:"agent_message,omitempty"`
	}{a.permission(), a.reason, a.reason}
}
