// Package hook answers the hooks through which coding agents let an outside program gate a tool call.
//
// It translates and does not decide: a call becomes a request to the gateway, and whatever is not an
// allow, its own failures included, becomes a refusal in the form that the agent obeys. That matters
// because most agents run the call when their hook crashes, prints nonsense or outlasts its timeout.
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

// Event is the moment at which an agent calls its hook.
type Event string

// The events, under their agents' own names.
const (
	PreToolUse         Event = "PreToolUse"
	PermissionRequest  Event = "PermissionRequest"
	PostToolUse        Event = "PostToolUse"
	PostToolUseFailure Event = "PostToolUseFailure"
	BeforeTool         Event = "BeforeTool"
	CursorTool         Event = "preToolUse"
	CursorShell        Event = "beforeShellExecution"
	CursorMCP          Event = "beforeMCPExecution"
	CursorRead         Event = "beforeReadFile"
	OpenCodeTool       Event = "tool.execute.before"
)

// stage is what an event wants from the hook.
type stage int

const (
	// before is a call that the agent is about to make.
	before stage = iota + 1
	// dialog is a call about which the agent is asking the person at the desk.
	dialog
	// escalation is a call that has passed the gate and wants out of the agent's sandbox.
	escalation
	// after is a call that has run.
	after
)

// contract is how one agent talks to its hook.
type contract struct {
	// patience is how long the agent waits for a hook whose settings name no timeout.
	patience time.Duration
	stages   map[Event]stage
	tools    map[string]tool
	// reply returns the JSON value to print, or nil to print nothing.
	reply func(Event, answer) any
	// typesLater is set if the model can type into a running command without the hook hearing of it.
	typesLater bool
}

func (n Name) contract() contract {
	switch n {
	case Claude:
		stages := map[Event]stage{PreToolUse: before, PermissionRequest: dialog, PostToolUse: after, PostToolUseFailure: after}
		return contract{patience: 10 * time.Minute, stages: stages, tools: claudeTools(), reply: claudeReply}
	case Codex:
		stages := map[Event]stage{PreToolUse: before, PermissionRequest: escalation}
		return contract{patience: 10 * time.Minute, stages: stages, tools: codexTools(), reply: codexReply, typesLater: true}
	case Gemini:
		return contract{patience: time.Minute, stages: map[Event]stage{BeforeTool: before}, tools: geminiTools(), reply: decisionReply}
	case Cursor:
		// Cursor does not document its default, so this is a cautious guess.
		stages := map[Event]stage{CursorTool: before, CursorShell: before, CursorMCP: before, CursorRead: before}
		return contract{patience: 30 * time.Second, stages: stages, tools: cursorTools(), reply: cursorReply}
	case OpenCode:
		// OpenCode waits for a plugin without limit.
		return contract{patience: LongestTimeout, stages: map[Event]stage{OpenCodeTool: before}, tools: openCodeTools(), reply: decisionReply}
	}
	return contract{patience: time.Minute}
}

// LongestTimeout is the hook timeout that an installation sets: room for a request that lives a whole day.
const LongestTimeout = 25 * time.Hour
