// Package hook answers the hooks through which coding agents let an outside program gate a tool call,
// and carries their questions, plans and ends of turn to the gateway.
//
// It translates and does not decide. Three invariants hold for every agent:
//
//   - Before a call, whatever is not an allow becomes a refusal in the form that the agent obeys, the hook's
//     own failures included. Most agents run the call when their hook crashes, prints nonsense or times out.
//   - Policy never lifts a limit that the user set in the agent, such as plan mode, an ask rule or a sandbox.
//   - An event that only reports on the conversation never stops the agent, whatever fails.
package hook

import (
	"fmt"
	"strings"
	"time"
)

// Name names an agent on the command line. It is also the agent's default id.
type Name string

// The agents that have a hook.
const (
	Claude   Name = "claude"
	Codex    Name = "codex"
	Gemini   Name = "gemini"
	Cursor   Name = "cursor"
	OpenCode Name = "opencode"
)

// Names lists the agents.
var Names = []Name{Claude, Codex, Gemini, Cursor, OpenCode}

// ParseName returns the agent that a person named.
func ParseName(word string) (Name, error) {
	var known []string
	for _, name := range Names {
		if strings.EqualFold(word, string(name)) {
			return name, nil
		}
		known = append(known, string(name))
	}
	return "", fmt.Errorf("%q is not an agent with a hook; name one of %s", word, strings.Join(known, ", "))
}

// CanFollow reports whether the hook can answer the agent's own dialogs, and so leave the agent's rules in charge.
// The other agents must have their dialogs switched off for a phone to answer, which makes the hook their only gate.
func (n Name) CanFollow() bool { return n == Claude || n == Codex || n == OpenCode }

// Way says when an installed hook has a person asked.
type Way string

// The ways of asking.
const (
	// Follow asks where the agent would and policy does not allow the call, and about what is risky.
	Follow Way = "follow"
	// Strict asks whenever policy does not allow the call.
	Strict Way = "strict"
)

// Event is the moment at which an agent calls its hook.
type Event string

// The events, under their agents' own names.
const (
	PreToolUse         Event = "PreToolUse"
	PermissionRequest  Event = "PermissionRequest"
	PostToolUse        Event = "PostToolUse"
	PostToolUseFailure Event = "PostToolUseFailure"
	UserPromptSubmit   Event = "UserPromptSubmit"
	Stop               Event = "Stop"
	StopFailure        Event = "StopFailure"
	Notification       Event = "Notification"
	SessionEnd         Event = "SessionEnd"
	BeforeAgent        Event = "BeforeAgent"
	AfterAgent         Event = "AfterAgent"
	BeforeTool         Event = "BeforeTool"
	CursorTool         Event = "preToolUse"
	CursorShell        Event = "beforeShellExecution"
	CursorMCP          Event = "beforeMCPExecution"
	CursorRead         Event = "beforeReadFile"
	OpenCodeTool       Event = "tool.execute.before"
	OpenCodePermission Event = "permission.asked"
	OpenCodeQuestion   Event = "question.asked"
	OpenCodePrompt     Event = "chat.message"
	OpenCodeIdle       Event = "session.idle"
	OpenCodeEnd        Event = "session.deleted"
)

// stage is what an event wants from the hook.
type stage int

const (
	// beforeCall is a call that the agent is about to make.
	beforeCall stage = iota + 1
	// atDialog is a call about which the agent would ask the person at the desk.
	atDialog
	// afterCall is a call that has run.
	afterCall
	// atPrompt is the start of a turn.
	atPrompt
	// atTurnEnd is the end of a turn, whether it finished or failed.
	atTurnEnd
	// atNotification is the agent's own signal that it waits for its user.
	atNotification
	// atSessionEnd is the end of a conversation.
	atSessionEnd
)

// reports is true of the stages that gate nothing, at which no failure may stop the agent.
func (s stage) reports() bool { return s >= afterCall }

// contract is how one agent talks to its hook.
type contract struct {
	// defaultTimeout is how long the agent waits for a hook whose settings name no timeout.
	defaultTimeout time.Duration
	stages         map[Event]stage
	tools          map[string]tool
	// reply returns the JSON value to print, or nil to print nothing.
	reply func(Event, answer) any
	// typesLater is set if the model can type into a running command without the hook hearing of it.
	typesLater bool
}

func (n Name) contract() contract {
	switch n {
	case Claude:
		return contract{
			defaultTimeout: 10 * time.Minute, tools: claudeTools(), reply: claudeReply,
			stages: map[Event]stage{
				PreToolUse: beforeCall, PermissionRequest: atDialog, PostToolUse: afterCall, PostToolUseFailure: afterCall,
				UserPromptSubmit: atPrompt, Stop: atTurnEnd, StopFailure: atTurnEnd, Notification: atNotification, SessionEnd: atSessionEnd,
			},
		}
	case Codex:
		return contract{
			defaultTimeout: 10 * time.Minute, tools: codexTools(), reply: codexReply, typesLater: true,
			stages: map[Event]stage{
				PreToolUse: beforeCall, PermissionRequest: atDialog, UserPromptSubmit: atPrompt, Stop: atTurnEnd, SessionEnd: atSessionEnd,
			},
		}
	case Gemini:
		return contract{
			defaultTimeout: time.Minute, tools: geminiTools(), reply: geminiReply,
			stages: map[Event]stage{
				BeforeTool: beforeCall, BeforeAgent: atPrompt, AfterAgent: atTurnEnd, Notification: atNotification, SessionEnd: atSessionEnd,
			},
		}
	case Cursor:
		// Cursor does not document its default timeout, so this is a cautious guess.
		return contract{
			defaultTimeout: 30 * time.Second, tools: cursorTools(), reply: cursorReply,
			stages: map[Event]stage{CursorTool: beforeCall, CursorShell: beforeCall, CursorMCP: beforeCall, CursorRead: beforeCall},
		}
	case OpenCode:
		// OpenCode waits for a plugin without limit.
		return contract{
			defaultTimeout: LongestTimeout, tools: openCodeTools(), reply: openCodeReply,
			stages: map[Event]stage{
				OpenCodeTool: beforeCall, OpenCodePermission: atDialog, OpenCodeQuestion: atDialog,
				OpenCodePrompt: atPrompt, OpenCodeIdle: atTurnEnd, OpenCodeEnd: atSessionEnd,
			},
		}
	}
	return contract{defaultTimeout: time.Minute}
}

// LongestTimeout is the hook timeout that an installation sets: room for a request that lives a whole day.
const LongestTimeout = 25 * time.Hour
