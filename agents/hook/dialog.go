package hook

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"approvalbot/agents/sandbox/inside"
	"approvalbot/core/approval"
	"approvalbot/core/client"
	"approvalbot/core/policy/exchange"
)

// answersDialogs reports whether the hook is also called when the agent would show its own dialog.
func (h *handler) answersDialogs() bool { return h.Follow || h.Race && h.Agent == Claude }

// canOpenDialog reports whether the agent would show its dialog if asked to. Claude Code does so only in a
// terminal, and refuses the call otherwise. In a mode that limits it, a dialog would replace that limit.
func (h *handler) canOpenDialog() bool {
	attended := h.getenv("CLAUDE_CODE_SESSION_ATTENDED")
	return h.Agent == Claude && !h.modeLimits() && (h.Follow && attended == "1" || h.Race && attended != "0")
}

// answerDialog answers a dialog of the agent's, with policy or with a card that races the desk.
func (h *handler) answerDialog(ctx context.Context, c toolCall) (answer, error) {
	if h.tools[c.name].asks != "" {
		return h.askBesideDialog(ctx, c)
	}
	if h.Agent == Codex && !h.Follow {
		return answer{verdict: allow}, h.askToLeaveSandbox(ctx, c, request{})
	}
	act, err := h.translate(c)
	if err != nil {
		return answer{}, err
	}
	class := act.tool.Call.Class
	if class == exchange.ToolBookkeeping || class == exchange.ToolWrite && h.event.Mode == "plan" || h.Agent == OpenCode && !h.Follow {
		h.sayDeskWaits(ctx, act.summary())
		return answer{verdict: abstain}, nil
	}

	// OpenCode can raise two dialogs for one call: one for a folder outside the project, and one for the tool.
	note := h.callNote(c)
	noted := note.read()
	if h.Agent != OpenCode {
		note.remove()
	}
	if noted == allowedByPerson {
		return answer{verdict: allow}, nil
	}
	var asking asking
	asking.NeedsPerson = h.userLimit(c, act, noted == dialogIsOurs)
	if h.Follow {
		asking.Way = exchange.Dialog
	}

	var r request
	err = h.raceDesk(ctx, c, func(ctx context.Context) (err error) {
		r, err = h.submit(ctx, act, asking)
		if err != nil {
			return err
		}
		return r.await(ctx)
	})
	if h.leaveToDesk(r, err) {
		return answer{verdict: abstain}, nil
	}
	if err == nil && h.Agent == OpenCode && r.allowedByPerson() {
		note.write(allowedByPerson)
	}
	return answer{verdict: allow}, err
}

// userLimit names the limit of the user's that raised a dialog, which only a person may lift. It returns ""
// for a dialog that only means that the agent has no rule for the call, or that this hook opened.
func (h *handler) userLimit(c toolCall, act action, ours bool) string {
	_, builtIn := h.tools[c.name]
	switch {
	case h.event.Mode == "plan":
		return "The agent is in plan mode."
	case h.modeLimits():
		return "Claude Code asks about this in " + h.event.Mode + " mode."
	case h.event.Rule != "":
		return "OpenCode's permissions say to ask about " + h.event.Rule + "."
	case inside.Active():
		return ""
	case act.unsandboxed:
		return "It would run outside Claude Code's sandbox."
	// Codex does not say which of the two raised its dialog.
	case h.Agent == Codex && builtIn:
		return "Codex asks before this leaves its sandbox, or because of your rules for it."
	// Claude Code leaves out its list of suggested rules exactly when no rule could skip the dialog.
	case h.Agent == Claude && h.event.Mode != "" && h.event.Suggestions == nil && !ours:
		return "Claude Code always asks about this, because of an ask rule or a check of its own."
	}
	return ""
}

// leaveToDesk reports whether a following hook steps back because its card got no answer. The dialog stays if
// nobody could be asked. Codex shows its own only after a hook that it waits for, so there the desk has yet to get its turn.
func (h *handler) leaveToDesk(r request, err error) bool {
	refusal, ok := errors.AsType[*client.Refusal](err)
	if !ok || refusal.Approval == nil || !h.Follow || r.TeamRule {
		return false
	}
	cause := refusal.Approval.Cause
	return cause == approval.NoRoute || cause == approval.Undeliverable || cause == approval.Timeout && h.Agent == Codex && !h.Background
}

// raceDesk asks while the agent's dialog is open. If the desk answers first, it ends the context
// with client.ErrAnsweredAtTerminal as the cause, and returns that.
//
// A signal means that the desk has answered. Claude Code sends one only for a no, so the hook also
// leaves a note for the event after the call to remove, and looks out for the dialog closing.
func (h *handler) raceDesk(ctx context.Context, c toolCall, ask func(context.Context) error) error {
	if h.Agent == Codex {
		return ask(ctx)
	}
	race, end := context.WithCancelCause(context.WithoutCancel(ctx))
	defer end(nil)
	defer context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) || errors.Is(context.Cause(ctx), errAgentGone) {
			end(context.Cause(ctx))
		}
		end(client.ErrAnsweredAtTerminal)
	})()
	if h.Agent == Claude {
		note := h.dialogNote(c)
		written := note.write(dialogIsOpen)
		defer note.remove()
		closed := h.dialogClosed()
		answered := func() bool { return written && note.read() == "" || closed() }
		go watch(race, answered, func() { end(client.ErrAnsweredAtTerminal) })
	}

	err := ask(race)
	if race.Err() != nil {
		return context.Cause(race)
	}
	return err
}

// dialogClosed returns a test of whether Claude Code has stopped waiting for the desk. Without it a card
// would stay live for as long as the command runs. The file that it reads is not documented, so it
// can only end a request early, and the note does that work where the file is missing.
func (h *handler) dialogClosed() func() bool {
	path := filepath.Join(h.claudeFolder(), "sessions", h.getenv("CLAUDE_PID")+".json")
	opened := false
	closed := func() bool {
		var session struct{ Status string }
		data, err := os.ReadFile(path)
		if err != nil || json.Unmarshal(data, &session) != nil {
			return false
		}
		opened = opened || session.Status == "waiting"
		return opened && (session.Status == "busy" || session.Status == "idle")
	}
	closed() // a quick answer must not come before the first look
	return closed
}

// callRan tells the hook that still waits on a call's dialog, if there is one, that the desk allowed it.
func (h *handler) callRan() {
	if c, err := h.event.call(); err == nil {
		h.dialogNote(c).remove()
		h.callNote(c).remove()
	}
}
