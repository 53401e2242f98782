package hook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"approvalbot/core/approval"
	"approvalbot/core/wire"
	"approvalbot/internal/jsonhead"
)

// maxInput leaves room above the request limit, since an event holds more than its request does.
const maxInput = 8 << 20

// payload is an event as the agents write it. They agree on most keys.
type payload struct {
	Event   Event               `json:"hook_event_name"`
	Session approval.SessionKey `json:"session_id"`
	Cwd     string              `json:"cwd"`
	CallID  string              `json:"tool_use_id"`
	Tool    string              `json:"tool_name"`
	Input   json.RawMessage     `json:"tool_input"`

	Transcript string `json:"transcript_path"`
	Title      string `json:"session_title"`
	Subagent   string `json:"agent_type"`
	SubagentID string `json:"agent_id"`
	// Mode is the agent's permission mode. OpenCode's plugin gives the name of its agent.
	Mode string `json:"permission_mode"`
	// Suggestions are the rules with which Claude Code would stop asking about such a call.
	Suggestions json.RawMessage `json:"permission_suggestions"`
	// Rule is the permission rule that raised OpenCode's dialog, if that rule singles the call out.
	Rule string `json:"permission_rule"`

	Prompt string `json:"prompt"`
	// PromptID is Claude Code's name for the turn, and TurnID is Codex's.
	PromptID string `json:"prompt_id"`
	TurnID   string `json:"turn_id"`
	// LastMessage ends a turn. Gemini CLI gives Response instead, which has all that the model said since the prompt.
	LastMessage string `json:"last_assistant_message"`
	Response    string `json:"prompt_response"`
	// Continued is set if a hook has already kept this turn from ending.
	Continued  bool              `json:"stop_hook_active"`
	Error      string            `json:"error"`
	Background []json.RawMessage `json:"background_tasks"`
	// Headless is the OpenCode plugin's word that nothing will run after this turn.
	Headless     bool                                  `json:"headless"`
	Notification string                                `json:"notification_type"`
	Details      struct{ Type, Title, Command string } `json:"details"`

	// The rest is Cursor's.
	Conversation approval.SessionKey `json:"conversation_id"`
	Roots        []string            `json:"workspace_roots"`
	Command      json.RawMessage     `json:"command"`
	File         json.RawMessage     `json:"file_path"`
	Server       string              `json:"mcp_server_name"`
}

// readPayload names the event, where it can, even of an input that is too large.
func readPayload(r io.Reader) (payload, error) {
	var p payload
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxInput+1))
	switch {
	case err != nil:
		return p, fmt.Errorf("the hook's input could not be read: %w", err)
	case len(data) > maxInput:
		return payload{Event: Event(jsonhead.String(data, "hook_event_name"))}, errors.New("the hook's input is larger than 8 MiB; do this in smaller steps")
	case len(bytes.TrimSpace(data)) == 0:
		return p, errors.New("the hook's input is empty; it expects the agent's event as JSON on stdin")
	case !utf8.Valid(data):
		return p, errors.New("the hook's input is not UTF-8, so nobody could be shown it faithfully")
	}
	if err := json.Unmarshal(data, &p); err != nil {
		return p, fmt.Errorf("the hook's input is not an event in JSON: %w", err)
	}
	return p, nil
}

// toolCall is one use of a tool, whichever agent makes it.
type toolCall struct {
	name string
	args arguments
	cwd  string
	// project is the folder that the agent was opened in, if the event says.
	project string
}

func (p payload) call() (toolCall, error) {
	c := toolCall{name: p.Tool, cwd: p.Cwd}
	for _, root := range p.Roots {
		if c.project == "" || within(root, c.cwd) {
			c.project = root
		}
	}
	c.cwd = cmp.Or(c.cwd, c.project)
	input := p.Input
	switch p.Event {
	case CursorShell:
		c.name, c.args = "Shell", arguments{"command": p.Command}
	case CursorRead:
		c.name, c.args = "Read", arguments{"file_path": p.File}
	case CursorMCP:
		// The prefix keeps a server from passing its tool off as one of Cursor's own.
		if c.name != "" {
			c.name = "MCP:" + strings.TrimPrefix(p.Server+":"+c.name, ":")
		}
		var text string
		if json.Unmarshal(input, &text) == nil {
			input = []byte(text)
		}
	}
	switch {
	case c.name == "":
		return c, errors.New("the event names no tool")
	case !filepath.IsAbs(c.cwd):
		return c, errors.New("the event has no absolute working folder (cwd)")
	case len(input) > wire.MaxRequestBytes:
		return c, errors.New("the call is larger than 1 MiB, which is more than a person can be shown; do it in smaller steps")
	case c.args == nil && (json.Unmarshal(input, &c.args) != nil || c.args == nil):
		return c, errors.New("the event's tool_input is not a JSON object")
	}
	return c, nil
}

// arguments are what the model passed. They are not decoded into a struct, because that
// ignores case: "Command" would then be judged while the agent runs "command".
type arguments map[string]json.RawMessage

func (a arguments) has(key string) bool {
	return key != "" && len(a[key]) > 0 && string(a[key]) != "null"
}

// text returns a string argument, or "" for one that is absent.
func (a arguments) text(key string) (text string, err error) {
	if a.has(key) && json.Unmarshal(a[key], &text) != nil {
		return "", fmt.Errorf("the tool's argument %q is not text", key)
	}
	return text, nil
}

// needed is text for an argument without which the call means nothing.
func (a arguments) needed(key string) (string, error) {
	text, err := a.text(key)
	if err == nil && text == "" {
		err = fmt.Errorf("the tool's argument %q is missing or empty", key)
	}
	return text, err
}

// set reports whether a switch is given as anything but false.
func (a arguments) set(key string) bool { return a.has(key) && string(a[key]) != "false" }

// with returns a copy in which one argument has a new value.
func (a arguments) with(key string, value any) arguments {
	changed := maps.Clone(a)
	changed[key] = encode(value)
	return changed
}

// encode is for values made of strings and numbers, which always encode.
func encode(value any) json.RawMessage {
	data, _ := json.Marshal(value)
	return data
}
