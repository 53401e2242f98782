package hook

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/wire"
)

// maxText bounds a prompt, a plan or a last message, so that it fits in a request however it is escaped.
const maxText = 128 << 10

// Wake is the error with which Run passes on a reply that is to wake Claude Code.
type Wake struct{ Text string }

func (w *Wake) Error() string { return w.Text }

// report passes on an event that gates nothing. A failure is dropped: the next call is refused with its cause.
func (h *handler) report(ctx context.Context, stage stage, stdout io.Writer) error {
	if stage == afterCall {
		h.callRan()
		return nil
	}
	if h.Caller.Session == "" || !filepath.IsAbs(h.event.Cwd) {
		return nil
	}
	reply, err := bounded(ctx, withdrawTimeout, func() (string, error) {
		h.Caller.Context = h.sessionContext()
		switch stage {
		case atPrompt:
			return "", h.turnStarted(ctx)
		case atTurnEnd:
			return h.turnEnded(ctx)
		case atNotification:
			return "", h.notified(ctx)
		}
		h.dropNotes()
		_, err := h.tell(ctx, wire.Closed)
		return "", err
	})
	if err != nil {
		return nil //nolint:nilerr // no failure may stop the agent here
	}
	switch {
	case reply == "":
		return nil
	case h.Agent == Codex:
		h.queueForCodex(ctx, reply)
		return nil
	case h.Agent == Claude:
		// Claude Code presents these words as a hook's, so they say whose they are.
		reply = "The user is away from the terminal. They read your last message in their chat app, and replied through approvalbot:\n\n" + reply
		if h.Background {
			return &Wake{reply}
		}
	}
	return h.print(stdout, answer{verdict: resume, reason: reply})
}

func (h *handler) inquire(ctx context.Context, inquiry approval.Inquiry) (*approval.Question, error) {
	question := wire.Question{Caller: h.Caller, Project: h.project().Name, Inquiry: inquiry}
	// The time that --timeout gives is for answering, and a finished turn waits for as long as the gateway lets it.
	if inquiry.Kind != approval.KindTurn {
		question.TimeoutMs = h.Options.TimeoutMs
	}
	return h.Gateway.Inquire(ctx, question)
}

func (h *handler) tell(ctx context.Context, event wire.Happening) (wire.SessionStatus, error) {
	return h.Gateway.Tell(ctx, wire.SessionEvent{Caller: h.Caller, Project: h.project().Name, Event: event})
}

// turn is what the start of a turn notes for its end.
type turn struct {
	ID      string
	Started time.Time
	// Commit was checked out at the start.
	Commit string
	// Said is how many bytes of Gemini CLI's response were sent when the turn last tried to end.
	Said int
}

func (h *handler) currentTurn() turn {
	var t turn
	_ = json.Unmarshal([]byte(h.note("turn").read()), &t) // without a note, nothing is known
	return t
}

func (h *handler) noteTurn(t turn) {
	h.note("turn").write(string(encode(t)))
}

func (h *handler) turnStarted(ctx context.Context) error {
	if h.event.Subagent != "" && h.Agent == Codex {
		return nil
	}
	// The note comes first: see movedOn.
	started := turn{ID: cmp.Or(h.event.PromptID, h.event.TurnID), Started: h.started, Commit: h.head(ctx)}
	if h.Agent == Gemini {
		started.Said = h.currentTurn().Said
	}
	h.noteTurn(started)

	// Nobody typed the results of Claude Code's sub-agents, its wake-ups, or a refusal that this hook gave Codex.
	event := wire.Continued
	text := h.event.Prompt
	if text != "" && !strings.HasPrefix(text, "<task-notification>") && !strings.HasPrefix(text, refusalLead) {
		event, h.Caller.Context.Task = wire.Prompted, clip(text)
	}
	_, err := h.tell(ctx, event)
	return err
}

// movedOn reports whether another turn has begun since the one that this event ends. The agent does not wait
// for a hook in the background, so the gateway can hear of a queued prompt before it hears of this end. As the
// prompt's hook writes its note before it calls the gateway, either the gateway closes this end or the note shows.
func (h *handler) movedOn() bool {
	// Some turns raise no prompt event, so an old note with another id proves nothing.
	const recently = 5 * time.Second
	t := h.currentTurn()
	return t.ID != cmp.Or(h.event.PromptID, h.event.TurnID) && t.Started.After(h.started.Add(-recently))
}

// turnEnded sends the end of a turn to the gateway, and returns the reply that continues it, if one comes.
func (h *handler) turnEnded(ctx context.Context) (reply string, err error) {
	end := approval.Inquiry{Kind: approval.KindTurn, DeskOnly: !h.attended(), Blocking: h.Agent == Gemini}
	// Claude Code runs two hooks at the end of a turn, and one of them acts. It tells the model that text which wakes
	// it is not from the user, so for a person who has said that they are away the turn is held open instead.
	if h.Agent == Claude && h.event.Event == Stop {
		status, err := h.tell(ctx, wire.Started)
		end.Blocking = status.Away == approval.SaidAway && !end.DeskOnly && len(h.event.Background) == 0
		if err != nil || end.Blocking == h.Background {
			return "", err
		}
	}
	end.Text, end.Failed = h.lastMessage()
	end.Text, end.Detail = clip(end.Text), h.changes(ctx, h.currentTurn().Commit)
	if h.movedOn() {
		return "", nil
	}
	q, err := h.inquire(ctx, end)
	if err != nil || q.DeskOnly {
		return "", err
	}
	ctx, withdraw := context.WithCancel(ctx)
	defer withdraw()
	if h.movedOn() {
		withdraw()
	}
	q, err = h.Gateway.AwaitReply(ctx, q)
	if err != nil {
		return "", err
	}
	return q.Answer(), nil
}

// attended reports whether the agent stays after this turn, so that waiting for a reply holds up no script.
// Codex ends a hook in the background by itself when it quits.
func (h *handler) attended() bool {
	switch h.Agent {
	case Claude:
		return h.getenv("CLAUDE_CODE_SESSION_ATTENDED") != "0"
	case Gemini:
		terminal, err := os.Open("/dev/tty")
		return err == nil && terminal.Close() == nil
	}
	return !h.event.Headless
}

// lastMessage returns what the model said last, or the error that ended its turn.
func (h *handler) lastMessage() (text string, failed bool) {
	switch {
	case h.event.Event == StopFailure || h.event.Error != "":
		return cmp.Or(h.event.LastMessage, h.event.Error), true
	case h.Agent == Gemini && h.event.Response == "[no response text]":
		// This is all that Gemini CLI says of an error from its API.
		return "The turn ended without an answer from the model.", true
	case h.Agent == Gemini:
		t := h.currentTurn()
		text = h.event.Response
		if h.event.Continued && t.Said < len(text) {
			text = text[t.Said:]
		}
		t.Said = len(h.event.Response)
		h.noteTurn(t)
		return strings.TrimSpace(text), false
	case h.Agent == Codex:
		// Codex leaves a proposed plan out of the message.
		var line struct {
			Payload struct{ Item struct{ Text string } }
		}
		decodeLastLine(tail(h.event.Transcript, 4*maxText), &line, `"type":"Plan"`, `"turn_id":"`+h.event.TurnID+`"`)
		return strings.TrimSpace(h.event.LastMessage + "\n\n" + line.Payload.Item.Text), false
	}
	return h.event.LastMessage, false
}

// clip cuts text that is over maxText at the end of a word, because half a secret would not be masked.
func clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	kept := text[:max(0, strings.LastIndexAny(text[:maxText], " \n"))]
	return fmt.Sprintf("%s\n[%d more bytes are only at the terminal]", kept, len(text)-len(kept))
}

// queueForCodex gives Codex a reply as a message from its user. Codex ends this hook when the session closes,
// so the reply cannot be left in the queue for whoever resumes it.
func (h *handler) queueForCodex(ctx context.Context, reply string) {
	codex := "codex"
	if bundled := codexPrograms(h.getenv("PATH"), h.project().Top); bundled != nil {
		codex = filepath.Join(bundled[0], "..", "bin", "codex")
	}
	out, err := exec.CommandContext(ctx, codex, "queue", "--thread="+string(h.event.Session), "--message="+reply).CombinedOutput()
	if err != nil {
		h.sayDeskWaits(ctx, fmt.Sprintf("Codex did not take your reply (%v: %s)", err, strings.TrimSpace(string(out))))
	}
}

// notified passes on Claude Code's signal that nobody has touched a key since the turn ended, and Gemini CLI's dialogs.
func (h *handler) notified(ctx context.Context) error {
	dialog := h.event.Details
	switch {
	case h.event.Notification == "idle_prompt":
		_, err := h.tell(ctx, wire.Idle)
		return err
	// A question or a plan was sent before its dialog opened.
	case h.event.Notification == "ToolPermission" && h.tools[dialog.Type].asks == "":
		h.sayDeskWaits(ctx, cmp.Or(dialog.Command, dialog.Title))
	}
	return nil
}

// sayDeskWaits sends a notice of something that only the desk can answer. The agent goes on whether or not it arrives.
func (h *handler) sayDeskWaits(ctx context.Context, about string) {
	if h.Caller.Session != "" {
		notice := approval.Inquiry{Kind: approval.KindQuestion, Text: clip(about), DeskOnly: true}
		_, _ = h.inquire(ctx, notice)
	}
}
