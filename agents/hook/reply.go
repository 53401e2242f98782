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
	// resume keeps a turn from ending, and gives the model the reason.
	resume
)

type answer struct {
	verdict verdict
	reason  string
	// input replaces the arguments of a call that is allowed.
	input arguments
	// mode is the permission mode in which Claude Code carries out an approved plan.
	mode string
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
	Input      arguments       `json:"updatedInput,omitempty"`
	Context    string          `json:"additionalContext,omitempty"`
	Decision   *claudeDecision `json:"decision,omitempty"`
}

type claudeDecision struct {
	Behavior string             `json:"behavior"`
	Message  string             `json:"message,omitempty"`
	Input    arguments          `json:"updatedInput,omitempty"`
	Changes  []claudeModeChange `json:"updatedPermissions,omitempty"`
}

type claudeModeChange struct {
	Type        string `json:"type"`
	Mode        string `json:"mode"`
	Destination string `json:"destination"`
}

func claudeReply(event Event, a answer) any {
	output := claudeOutput{Event: event}
	switch {
	case a.verdict == abstain:
		return nil
	case event == PermissionRequest:
		output.Decision = &claudeDecision{Behavior: a.permission(), Message: a.reason, Input: a.input}
		if a.mode != "" {
			output.Decision.Changes = []claudeModeChange{{"setMode", a.mode, "session"}}
		}
	case a.verdict == resume:
		output.Context = a.reason
	case a.verdict == prompt:
		output.Permission, output.Reason = "ask", a.reason
	default:
		output.Permission, output.Reason, output.Input = a.permission(), cmp.Or(a.reason, "approvalbot allowed it"), a.input
	}
	return struct {
		Output claudeOutput `json:"hookSpecificOutput"`
	}{output}
}

// Codex counts a printed allow before a call as a failure of the hook, unless it changes the call.
func codexReply(event Event, a answer) any {
	if event == PreToolUse && a.verdict == allow && a.input == nil {
		return nil
	}
	return claudeReply(event, a)
}

// A deny at the end of a turn gives Gemini CLI the reason as the next prompt.
func geminiReply(event Event, a answer) any {
	if a.verdict == abstain && event != BeforeTool {
		return nil
	}
	type changes struct {
		Input arguments `json:"tool_input"`
	}
	return struct {
		Decision string  `json:"decision"`
		Reason   string  `json:"reason,omitempty"`
		Changes  changes `json:"hookSpecificOutput,omitzero"`
	}{a.permission(), a.reason, changes{a.input}}
}

// openCodeReply is read by our own plugin. Only before a call does the plugin need a word for abstaining.
// At the end of a turn a deny carries the next prompt, as for Gemini CLI.
func openCodeReply(event Event, a answer) any {
	if a.verdict == abstain && event != OpenCodeTool {
		return nil
	}
	return struct {
		Decision string    `json:"decision"`
		Reason   string    `json:"reason,omitempty"`
		Input    arguments `json:"input,omitempty"`
	}{a.permission(), a.reason, a.input}
}

func cursorReply(_ Event, a answer) any {
	return struct {
		Permission string `json:"permission"`
		User       string `json:"user_message,omitempty"`
		Agent      string `json:"agent_message,omitempty"`
	}{a.permission(), a.reason, a.reason}
}
