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
	// Async keeps Codex from waiting. Rewake does that for Claude Code, which the hook can then wake, under the two labels.
	Async         bool   `json:"async,omitempty"`
	Rewake        bool   `json:"asyncRewake,omitempty"`
	RewakeSummary string `json:"rewakeSummary,omitempty"`
	RewakeMessage string `json:"rewakeMessage,omitempty"`
	// Status is what the terminal shows while it waits.
	Status string `json:"statusMessage,omitempty"`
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
		Matcher string    `json:"matcher,omitempty"`
		Hooks   []handler `json:"hooks"`
	}{matcher, []handler{h}})}
}

// entries returns what the settings must hold for a command line, and nothing for none.
func entries(agent hook.Name, command []string) []entry {
	if command == nil {
		return nil
	}
	return append(gatingEntries(agent, command), listeningEntries(agent, command)...)
}

// timeout is d in the unit of the agent's settings.
func timeout(agent hook.Name, d time.Duration) int64 {
	if agent == hook.Gemini {
		return d.Milliseconds()
	}
	return int64(d / time.Second)
}

// answersDialogs reports whether the hook answers every dialog of the agent's.
func answersDialogs(command []string) bool {
	return wayOf(command) == hook.Follow || slices.Contains(command, raceFlag)
}

// gatingEntries are those without which a call could get past the hook.
func gatingEntries(agent hook.Name, command []string) []entry {
	text, wait := shellText(agent, command, refusing), timeout(agent, hook.LongestTimeout)
	blocking := handler{Type: "command", Command: text, Timeout: wait, OnFailure: "block"}
	list := []entry{grouped(hook.PreToolUse, "*", blocking)}
	switch {
	case agent == hook.Gemini:
		return []entry{grouped(hook.BeforeTool, ".*", handler{Name: hookName, Type: "command", Command: text, Timeout: wait})}
	case agent == hook.Cursor:
		h := handler{Command: text, Timeout: wait, FailClosed: true}
		rest := h
		rest.Matcher = "^(?!Shell$|MCP:)" // those two would be asked about twice
		return []entry{{hook.CursorShell, encode(h)}, {hook.CursorMCP, encode(h)}, {hook.CursorTool, encode(rest)}}
	case answersDialogs(command):
		return append(list, grouped(hook.PermissionRequest, "*", blocking))
	case agent == hook.Codex:
		return append(list, grouped(hook.PermissionRequest, "^(Bash|apply_patch)$", blocking))
	}
	return list
}

// listeningEntries are those through which the hook follows the conversation.
func listeningEntries(agent hook.Name, command []string) []entry {
	waiting := handler{Type: "command", Command: shellText(agent, command, ignoring), Timeout: timeout(agent, hook.LongestTimeout)}
	if agent == hook.Gemini {
		waiting.Name = hookName
	}
	brief, last := waiting, waiting
	brief.Timeout = timeout(agent, time.Minute)
	last.Timeout = timeout(agent, 3*time.Second) // the most that Codex allows while it quits

	switch agent {
	case hook.Codex:
		waiting.Async = true
		list := []entry{grouped(hook.UserPromptSubmit, "", brief), grouped(hook.Stop, "", waiting), grouped(hook.SessionEnd, "", last)}
		if answersDialogs(command) {
			waiting.Command = shellText(agent, command, detached)
			list = append(list, grouped(hook.PermissionRequest, "*", waiting))
		}
		return list
	case hook.Gemini:
		return []entry{
			grouped(hook.BeforeAgent, "", brief), grouped(hook.AfterAgent, "", waiting),
			grouped(hook.Notification, "", brief), grouped(hook.SessionEnd, "", last),
		}
	case hook.Claude:
		holding, background := waiting, waiting
		holding.Status = "approvalbot: if you are away, a reply from chat continues; type to go on here"
		background.Command, background.Rewake = shellText(agent, command, waking), true
		background.RewakeSummary, background.RewakeMessage = "Reply from chat", "approvalbot has a reply from chat:"
		list := []entry{
			grouped(hook.UserPromptSubmit, "", brief), grouped(hook.Stop, "", holding), grouped(hook.Stop, "", background),
			grouped(hook.StopFailure, "", background), grouped(hook.Notification, "idle_prompt", brief), grouped(hook.SessionEnd, "", last),
		}
		tools := "*"
		if !answersDialogs(command) {
			tools = "AskUserQuestion|ExitPlanMode"
			list = append(list, grouped(hook.PermissionRequest, tools, waiting))
		}
		afterCall := brief
		afterCall.Command = whileNoted + brief.Command
		return append(list, grouped(hook.PostToolUse, tools, afterCall), grouped(hook.PostToolUseFailure, tools, afterCall))
	}
	return nil
}
