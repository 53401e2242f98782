package hook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"

	"approvalbot/agents/sandbox/inside"
	"approvalbot/core/approval"
)

// sessionContext is what the event and the agent's files say about the conversation. The gateway adds its task.
func (h *handler) sessionContext() approval.Context {
	c := approval.Context{Title: h.title(), Branch: branch(h.project().Top), Subagent: h.event.Subagent}
	// Codex reports "default" in every mode, and OpenCode's usual agent is not worth a mention.
	if h.Agent != Codex && h.event.Mode != "build" {
		c.Mode = h.event.Mode
	}
	return c
}

// callContext adds the agent's own description of a call. Another tool's argument of that name means something else.
func (h *handler) callContext(c toolCall) approval.Context {
	context := h.sessionContext()
	if t, builtIn := h.tools[c.name]; builtIn {
		description, _ := c.args.text("description")
		instruction, _ := c.args.text("instruction")
		context.Intent = cmp.Or(description, instruction)
		// An answer to this card also answers the dialog that follows, so the card must say what that can mean.
		leaves := h.Agent == Codex && (t.command != "" || t.patch != "") || c.args.set(t.unsandbox)
		context.MayLeaveSandbox = h.Follow && leaves && h.stages[h.event.Event] == beforeCall && !inside.Active()
	}
	return context
}

// title returns the conversation's name, if it has one yet.
func (h *handler) title() string {
	var entry struct {
		Custom    string `json:"customTitle"`
		Generated string `json:"aiTitle"`
		Thread    string `json:"thread_name"`
	}
	switch {
	case h.event.Title != "":
		return h.event.Title
	case h.Agent == Claude:
		// Claude Code repeats its titles near the end of the transcript.
		transcript := tail(h.event.Transcript, 128<<10)
		decodeLastLine(transcript, &entry, `"type":"custom-title"`)
		decodeLastLine(transcript, &entry, `"type":"ai-title"`)
	case h.Agent == Codex && h.event.Session != "":
		decodeLastLine(tail(filepath.Join(h.codexFolder(), "session_index.jsonl"), 128<<10), &entry, `"id":"`+string(h.event.Session)+`"`)
	}
	return cmp.Or(entry.Custom, entry.Generated, entry.Thread)
}

// decodeLastLine decodes the last line of JSON that holds all the marks. Without one it leaves value as it is.
func decodeLastLine(lines []byte, value any, marks ...string) {
	for _, line := range slices.Backward(bytes.Split(lines, []byte("\n"))) {
		lacking := slices.ContainsFunc(marks, func(mark string) bool { return !bytes.Contains(line, []byte(mark)) })
		if !lacking && json.Unmarshal(line, value) == nil {
			return
		}
	}
}
