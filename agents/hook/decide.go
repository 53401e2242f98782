package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"approvalbot/agents/job"
	"approvalbot/agents/runner"
	"approvalbot/agents/sandbox/inside"
	"approvalbot/core/approval"
	"approvalbot/core/client"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
	"approvalbot/core/wire"
)

// decide answers an event that gates a call. An error refuses the call.
func (h *handler) decide(ctx context.Context, stage stage) (answer, error) {
	if err := checkEnviron(h.Environ); err != nil {
		return answer{}, err
	}
	c, err := h.event.call()
	if err != nil {
		return answer{}, err
	}
	h.event.Cwd = c.cwd
	h.Host = h.withWorkingFiles()
	h.Caller.Context = h.callContext(c)
	switch {
	case stage == beforeCall:
		return h.gateCall(ctx, c)
	case h.Agent == Codex && h.Follow:
		return h.answerCodexDialog(ctx, c)
	}
	return h.answerDialog(ctx, c)
}

// gateCall answers the event that comes before every call, whether or not the agent would ask about it.
func (h *handler) gateCall(ctx context.Context, c toolCall) (answer, error) {
	// In approvalbot's sandbox, whatever is typed into a shell later is confined too.
	h.typesLater = h.typesLater && !inside.Active()
	act, err := h.translate(c)
	if err != nil {
		return answer{}, err
	}
	// What was noted about an earlier, identical call says nothing about this one.
	note := h.callNote(c)
	note.remove()
	if h.Agent == Codex && h.Follow && (act.command != nil || act.tool.Call.Class == exchange.ToolWrite) {
		h.callIDNote(c).write(h.event.CallID)
	}

	var asking asking
	if h.Follow {
		asking.Way = exchange.Follow
	}
	bookkeeping := act.tool.Call.Class == exchange.ToolBookkeeping
	asking.deferAsk = h.canOpenDialog() && !bookkeeping
	r, err := h.submit(ctx, act, asking)
	if err != nil {
		return answer{}, err
	}
	if asking.deferAsk && r.Outcome == exchange.Ask && r.Approval == nil {
		note.write(dialogIsOurs)
		return answer{verdict: prompt, reason: "approvalbot: answer here or in chat. " + r.summary()}, nil
	}
	if err := r.await(ctx); err != nil {
		return answer{}, err
	}
	if act.unsandboxed && !h.Follow && !inside.Active() {
		if err := h.askToLeaveSandbox(ctx, c, r); err != nil {
			return answer{}, err
		}
	}
	if h.answersDialogs() && r.allowedByPerson() {
		note.write(allowedByPerson)
	}

	switch {
	case h.tools[c.name].asks != "" && (h.Agent == Codex || h.Agent == Gemini):
		return h.askInsteadOfDialog(ctx, c), nil
	case len(r.Leaves) > 0:
		return h.reroute(c, act, r.Leaves)
	// An allow would skip the dialogs that some bookkeeping tools exist to show, such as a plan to accept.
	case bookkeeping, r.NoObjection, h.modeLimits(), h.Follow && !inside.Active():
		return answer{verdict: abstain}, nil
	}
	return answer{verdict: allow}, nil
}

// modeLimits reports whether the user put Claude Code in a mode that an allow would override: plan, dontAsk,
// auto with its own review, or one that is not known here.
func (h *handler) modeLimits() bool {
	return h.Agent == Claude && !slices.Contains([]string{"", "default", "acceptEdits", "bypassPermissions"}, h.event.Mode)
}

// reroute allows a command in approvalbot's sandbox, rewritten so that the parts which need the host ask to leave.
func (h *handler) reroute(c toolCall, act action, leaves []approval.Span) (answer, error) {
	t := h.tools[c.name]
	text, err := c.args.text(t.command)
	if err != nil || act.command == nil || h.modeLimits() {
		return answer{verdict: abstain}, err
	}
	// The spans count the cd that may have been put in front.
	prefix := len(act.command.Text) - len(text)
	for i := range leaves {
		leaves[i].Start -= prefix
		leaves[i].End -= prefix
	}
	input := c.args.with(t.command, inside.Reroute(text, leaves))
	if t.timeout != "" {
		// The card is answered while the command runs, so it gets the longest time that Claude Code allows.
		input = input.with(t.timeout, 600_000)
	}
	return answer{verdict: allow, input: input}, nil
}

// asking says how an action is put to the gateway.
type asking struct {
	exchange.Asking
	// deferAsk keeps the gateway from making a card that the desk could answer, because the dialog's event will.
	deferAsk bool
}

// request is an action that was put to the gateway.
type request struct {
	*client.Ticket
	// await returns nil once the action may go ahead.
	await func(context.Context) error
	// recheck returns an error if a program or script is no longer the one that was allowed.
	recheck func() error
}

func (r request) allowedByPerson() bool {
	return r.Approval != nil && r.Approval.Status == approval.Allowed && r.Approval.Cause == approval.ByUser
}

// summary says in a line why a person is asked.
func (r request) summary() string {
	if len(r.Stakes) > 0 {
		return r.Stakes[0]
	}
	return cmp.Or(r.Why, r.Reason)
}

func (h *handler) submit(ctx context.Context, act action, asking asking) (request, error) {
	if act.command == nil {
		return h.submitTool(ctx, act, asking)
	}
	command := *act.command
	ticket, err := h.Gateway.Exec(ctx, wire.Exec{
		Caller: h.Caller, Options: h.Options, Asking: asking.Asking, DeferAsk: asking.deferAsk,
		Command: command, Facts: host.Survey(command, h.Host),
	})
	if err != nil {
		return request{}, err
	}
	r := request{Ticket: ticket}
	r.recheck = func() error {
		if ticket.Binding == nil {
			return errors.New("the gateway did not say what it allowed")
		}
		if err := runner.Verify(ticket.Binding, h.Environ); err != nil {
			return fmt.Errorf("this is no longer what was allowed (%w); ask again", err)
		}
		return nil
	}
	r.await = func(ctx context.Context) error {
		if err := ticket.Await(ctx); err != nil {
			return err
		}
		return r.recheck()
	}
	return r, nil
}

func (h *handler) submitTool(ctx context.Context, act action, asking asking) (request, error) {
	exposed, err := h.exposure(act.tool.Call.Cwd, act.search)
	if err != nil {
		return request{}, err
	}
	call := act.tool
	call.Caller, call.Options, call.Asking, call.DeferAsk = h.Caller, h.Options, asking.Asking, asking.deferAsk
	if exposed != "" {
		call.Description, call.Call.Class = exposed, exchange.ToolExposing
	}
	tool, err := job.SubmitTool(ctx, h.Gateway, h.Host, call)
	if err != nil {
		return request{}, err
	}
	return request{Ticket: tool.Ticket, await: tool.Await}, nil
}

// askToLeaveSandbox is a strict hook's second question about a call that has passed the gate, as allowed.
// It always asks a person: a rule that allows a command says nothing about lifting the agent's own guard.
func (h *handler) askToLeaveSandbox(ctx context.Context, c toolCall, allowed request) error {
	command, _ := c.args.text("command") // the detail shows one that is not text
	detail, err := c.args.shown("")
	if err != nil {
		return err
	}
	subject := approval.Subject{
		Title:    headline("Leave the sandbox: " + cmp.Or(command, c.name)),
		Tool:     c.name,
		Detail:   detail,
		Severity: approval.Critical,
		Cwd:      c.cwd,
		Project:  host.ProjectPath(h.Host, c.cwd),
		Context:  h.Caller.Context,
	}
	ticket, err := h.Gateway.Question(ctx, h.Caller, subject, h.Options)
	if err != nil {
		return err
	}
	if err := ticket.Await(ctx); err != nil || allowed.recheck == nil {
		return err
	}
	return allowed.recheck()
}
