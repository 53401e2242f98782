package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"approvalbot/agents/job"
	"approvalbot/agents/runner"
	"approvalbot/core/approval"
	"approvalbot/core/policy"
	"approvalbot/core/wire"
)

func (g Gate) decide(ctx context.Context, k contract, stage stage, p payload) (answer, error) {
	if err := checkEnviron(g.Environ); err != nil {
		return answer{}, err
	}
	c, err := p.call()
	if err != nil {
		return answer{}, err
	}
	g.Caller.Session = cmp.Or(g.Caller.Session, c.session)
	if stage == escalation {
		return answer{verdict: allow}, g.askToLeaveSandbox(ctx, c)
	}
	act, err := k.translate(c, g.Project, g.Host.Describe())
	if err != nil {
		return answer{}, err
	}
	// An allow would skip the dialogs that some of these tools exist to show, such as a plan to accept.
	bookkeeping := act.tool.Call.Class == policy.ToolBookkeeping
	switch {
	case stage == dialog && bookkeeping:
		return answer{verdict: abstain}, nil
	case stage == dialog:
		return g.raceDesk(ctx, k, c, act)
	case bookkeeping:
		return answer{verdict: abstain}, g.gate(ctx, c, act)
	case g.Race && g.Agent == Claude:
		if reason, err := g.reasonToPrompt(ctx, act); reason != "" || err != nil {
			return answer{prompt, reason}, err
		}
	}
	return answer{verdict: allow}, g.gate(ctx, c, act)
}

// gate returns nil once the action may go ahead.
func (g Gate) gate(ctx context.Context, c call, act action) error {
	if act.command == nil {
		return g.gateTool(ctx, act)
	}
	ticket, err := g.Gateway.Exec(ctx, g.exec(*act.command))
	if err != nil {
		return err
	}
	if err := ticket.Await(ctx); err != nil {
		return err
	}
	if act.unsandboxed {
		if err := g.askToLeaveSandbox(ctx, c); err != nil {
			return err
		}
	}
	if ticket.Binding == nil {
		return errors.New("the gateway did not say what it allowed")
	}
	if err := runner.Verify(ticket.Binding, g.Environ); err != nil {
		return fmt.Errorf("this is no longer what was allowed (%w); ask again", err)
	}
	return nil
}

func (g Gate) exec(command policy.Command) wire.Exec {
	return wire.Exec{Caller: g.Caller, Options: g.Options, Command: command, Facts: policy.Survey(command, g.Host)}
}

func (g Gate) gateTool(ctx context.Context, act action) (err error) {
	request := act.tool
	if request.Description, err = g.exposure(request.Call.Cwd, act.search); err != nil {
		return err
	}
	if request.Description != "" {
		request.Call.Class = policy.ToolExposing
	}
	request.Caller, request.Options = g.Caller, g.Options
	tool, err := job.SubmitTool(ctx, g.Gateway, g.Host, request)
	if err != nil {
		return err
	}
	return tool.Await(ctx)
}

// askToLeaveSandbox always asks a person: a rule that allows a command says nothing about lifting the agent's own guard.
func (g Gate) askToLeaveSandbox(ctx context.Context, c call) error {
	command, _ := c.args.text("command") // the detail shows one that is not text
	subject := approval.Subject{
		Title:    headline("Leave the sandbox: " + cmp.Or(command, c.name)),
		Tool:     c.name,
		Detail:   c.args.list(),
		Severity: approval.Critical,
		Cwd:      c.cwd,
	}
	ticket, err := g.Gateway.Question(ctx, g.Caller, subject, g.Options)
	if err != nil {
		return err
	}
	return ticket.Await(ctx)
}
