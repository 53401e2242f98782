package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/client"
	"approvalbot/core/wire"
)

func (a *app) approveCommand() *cobra.Command {
	var answer wire.Answer
	cmd := &cobra.Command{
		Use: "approve ID [allow-once|allow-always|deny]", Short: "Answer a request; by default, allow it once",
		Long:    "Answer a request by its id or a unique prefix. It exits 1 if another answer came first.",
		Example: "  bot approve 7kq2\n  bot approve 7kq2 allow-always --scope prefix --for 30m",
		Args:    requestArgs(2), ValidArgsFunction: a.completeRequest(approval.Decisions...),
	}
	flags := cmd.Flags()
	flags.StringVar(&answer.Reason, "reason", "", "a note for the record")
	flags.StringVar((*string)(&answer.Grant.Scope), "scope", "", "what allow-always covers: exact, prefix or program (bot show lists them)")
	flags.Var(&answer.Grant.For, "for", "how long allow-always lasts (default for ever)")
	flags.BoolVar(&answer.Grant.Session, "session", false, "limit allow-always to the request's session")
	completeWith(cmd, "scope", approval.Exact, approval.Prefix, approval.Program)
	out := withOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if flags.Changed("for") && answer.Grant.For == 0 {
			return usage("--for must be longer than zero")
		}
		answer.Decision = approval.AllowOnce
		if len(args) == 2 {
			answer.Decision = approval.Decision(strings.ToLower(args[1]))
		}
		return a.decide(cmd.Context(), out, approval.ID(args[0]), answer)
	}
	return cmd
}

func (a *app) denyCommand() *cobra.Command {
	var all bool
	var deny wire.DenyAll
	cmd := &cobra.Command{
		Use: "deny ID [--reason TEXT]", Short: "Deny a request, or with --all every one that you may answer",
		Example:           "  bot deny 7kq2 --reason \"use staging\"\n  bot deny --all --agent claude",
		ValidArgsFunction: a.completeRequest(),
	}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch {
		case all && len(args) > 0:
			return errors.New("give either an id or --all")
		case cmd.Flags().Changed("agent") && (!all || deny.Agent == ""):
			return errors.New("--agent needs --all and an agent's name")
		case all:
			return nil
		}
		return requestArgs(1)(cmd, args)
	}
	cmd.Flags().StringVar(&deny.Reason, "reason", "", "why; the agent is told")
	cmd.Flags().BoolVar(&all, "all", false, "deny every waiting request that you may answer")
	cmd.Flags().StringVar((*string)(&deny.Agent), "agent", "", "with --all, only this agent's")
	out := withOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !all {
			return a.decide(cmd.Context(), out, approval.ID(args[0]), wire.Answer{Decision: approval.Deny, Reason: deny.Reason})
		}
		c, err := a.operator()
		if err != nil {
			return err
		}
		denied, err := c.DenyAll(cmd.Context(), deny)
		if err != nil {
			return err
		}
		return out.line(denied, "Denied %d waiting request(s).", denied.Count)
	}
	return cmd
}

func (a *app) decide(ctx context.Context, out *output, id approval.ID, answer wire.Answer) error {
	c, err := a.operator()
	if err != nil {
		return err
	}
	outcome, err := c.Decide(ctx, id, answer)
	if client.Unreachable(err) {
		// The answer may have been stored, or another may have won. Only the record knows.
		if record, again := c.Get(ctx, id, 0); again == nil && record.Status != approval.Pending {
			return fmt.Errorf("the acknowledgement was lost. The record says: %s", wording.Outcome(record))
		}
	}
	if err != nil {
		return err
	}
	if err := out.line(outcome, "%s: %s", outcome.Approval.ID, wording.Outcome(outcome.Approval)); err != nil || outcome.Applied {
		return err
	}
	return errors.New("your answer changed nothing: the request already had one")
}

func (a *app) freezeCommand() *cobra.Command {
	var reason string
	cmd := a.switchFreeze("freeze", "Stop everything from being allowed", "Frozen. Nothing is allowed until `bot unfreeze`.",
		func(c *client.Client, ctx context.Context) (wire.Status, error) { return c.Freeze(ctx, reason) })
	cmd.Flags().StringVar(&reason, "reason", "", "why; requesters are told")
	return cmd
}

func (a *app) unfreezeCommand() *cobra.Command {
	return a.switchFreeze("unfreeze", "Lift a freeze", "The freeze is lifted.", (*client.Client).Unfreeze)
}

func (a *app) switchFreeze(use, short, done string, call func(*client.Client, context.Context) (wire.Status, error)) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: takes(0, 0)}
	out := withOutput(cmd)
	cmd.RunE = withClient(a.operator, func(cmd *cobra.Command, _ []string, c *client.Client) error {
		status, err := call(c, cmd.Context())
		if err != nil {
			return err
		}
		return out.line(status, "%s", done)
	})
	return cmd
}
