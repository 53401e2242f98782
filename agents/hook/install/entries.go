package install

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"

	"approvalbot/agents/hook"
)

const hookName = "approvalbot"

// handler is one command in an agent's settings. Each agent knows some of these keys.
type handler struct {
	Name       string `json:"name,omitempty"`
	Type       string `json:"type,omitempty"`
	Command    string `json:"command"`
	Matcher    string `json:"matcher,omitempty"`
	Timeout    int64  `json:"timeout"`
	OnFailure  string `json:"onFailure,omitempty"`
	FailClosed bool   `json:"failClosed,omitempty"`
}

// entry is an item in an event's list.
type entry struct {
	event hook.Event
	json  []byte
}

func encode(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // strings and numbers always encode
	return bytes.TrimSpace(out.Bytes())
}

// grouped is the nesting that Claude Code, Codex and Gemini CLI share.
func grouped(event hook.Event, matcher string, h handler) entry {
	return entry{event, encode(struct {
		Matcher string    `json:"matcher"`
		Hooks   []handler `json:"hooks"`
	}{matcher, []handler{h}})}
}

// entries returns what the settings must hold for a command line, and nothing for none.
func entries(agent hook.Name, command []string) []entry {
	if command == nil {
		return nil
	}
	text, seconds := shellText(agent, command), int64(hook.LongestTimeout/time.Second)
	blocking := handler{Type: "command", Command: text, Timeout: seconds, OnFailure: "block"}
	switch agent {
	case hook.Codex:
		return []entry{grouped(hook.PreToolUse, "*", blocking), grouped(hook.PermissionRequest, "^(Bash|apply_patch)$", blocking)}
	case hook.Gemini:
		h := handler{Name: hookName, Type: "command", Command: text, Timeout: hook.LongestTimeout.Milliseconds()}
		return []entry{grouped(hook.BeforeTool, ".*", h)}
	case hook.Cursor:
		h := handler{Command: text, Timeout: seconds, FailClosed: true}
		rest := h
		rest.Matcher = "^(?!Shell$|MCP:)" // those two would be asked about twice
		return []entry{{hook.CursorShell, encode(h)}, {hook.CursorMCP, encode(h)}, {hook.CursorTool, encode(rest)}}
	}
	list := []entry{grouped(hook.PreToolUse, "*", blocking)}
	if slices.Contains(command, raceFlag) {
		notice := handler{Type: "command", Command: text, Timeout: seconds}
		list = append(list, grouped(hook.PermissionRequest, "*", blocking),
			grouped(hook.PostToolUse, "*", notice), grouped(hook.PostToolUseFailure, "*", notice))
	}
	return list
}
