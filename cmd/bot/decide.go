package main

import (
	"context"
	"errors"
	"fmt"
	"io"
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
	cmd.PreRunE = refuseZeroFor(&answer.Grant.For)
	return connected(cmd, a.operator, func(ctx context.Context, c *client.Client, args []string, out *output) error {
		answer.Decision = approval.AllowOnce
		if len(args) == 2 {
			answer.Decision = approval.Decision(strings.ToLower(args[1]))
		}
		return decide(ctx, c, out, approval.ID(args[0]), answer)
	})
}

// refuseZeroFor is the PreRunE of a command with a --for flag, whose zero would mean the default.
func refuseZeroFor(value *approval.Duration) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("for") && *value == 0 {
			return usage("--for must be longer than zero")
		}
		return nil
	}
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
	cmd.Flags().StringVar((*string)(&deny.Agent), "agent", "", "with --all, only this agent's; OWNER/AGENT for one person's")
	return connected(cmd, a.operator, func(ctx context.Context, c *client.Client, args []string, out *output) error {
		if !all {
			return decide(ctx, c, out, approval.ID(args[0]), wire.Answer{Decision: approval.Deny, Reason: deny.Reason})
		}
		denied, err := c.DenyAll(ctx, deny)
		if err != nil {
			return err
		}
		return out.line(denied, "Denied %d waiting request(s).", denied.Count)
	})
}

func decide(ctx context.Context, c *client.Client, out *output, id approval.ID, answer wire.Answer) error {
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
	cmd := &cobra.Command{Use: "freeze", Short: "Stop everything from being allowed", Args: takes(0, 0)}
	reason := cmd.Flags().String("reason", "", "why; requesters are told")
	text := func(w io.Writer, _ wire.Status) { fmt.Fprintln(w, "Frozen. Nothing is allowed until `bot unfreeze`.") }
	return calling(cmd, a.operator, text, func(ctx context.Context, c *client.Client, _ []string) (wire.Status, error) {
		return c.Freeze(ctx, *reason)
	})
}

func (a *app) unfreezeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "unfreeze", Short: "Lift a freeze", Args: takes(0, 0)}
	text := func(w io.Writer, _ wire.Status) { fmt.Fprintln(w, "The freeze is lifted.") }
	return calling(cmd, a.operator, text, func(ctx context.Context, c *client.Client, _ []string) (wire.Status, error) {
		return c.Unfreeze(ctx)
	})
}
