package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"approvalbot/agents/job"
	"approvalbot/core/approval"
	"approvalbot/core/client"
	"approvalbot/core/mask"
)

func (a *app) waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait ID",
		Short: "Wait for a detached run, print its output and exit as it did",
		Long: `Wait until a request has ended and, for bot run --detach, until its command has too.
The output is the masked last 64 KiB of the command's stdout and stderr.

Exit status: the command's own, or 77 denied, 69 gateway unreachable, and 75 if the
request expired, the run was lost or --timeout passed. Leaving withdraws nothing.`,
		Example: `  id=$(bot run --detach -- make deploy)
  bot wait "$id"`,
		Args: requestArgs(1),
	}
	var timeout approval.Duration
	cmd.Flags().Var(&timeout, "timeout", "stop waiting after this long (default: no limit)")

	return connected(cmd, a.ownReader, func(ctx context.Context, gateway *client.Client, args []string, out *output) error {
		if timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, time.Duration(timeout))
			defer cancel()
		}
		record, err := job.Wait(ctx, gateway, approval.ID(args[0]))
		switch {
		case err != nil && ctx.Err() != nil && record == nil:
			return &exitError{exitUnreachable, fmt.Errorf("the gateway did not answer within %s; start it with `bot serve`", timeout)}
		case err != nil && ctx.Err() != nil:
			return &exitError{exitUnanswered, fmt.Errorf("%s has not finished after %s; it carries on, so wait again", record.ID.Short(), timeout)}
		case err != nil:
			return err
		}
		return errors.Join(out.print(record, func(w io.Writer) { printResult(w, record.Result) }), exitAsRecord(cmd, record))
	})
}

// printResult writes a run's output: as it was for a program, and with control characters escaped for a terminal.
func printResult(w io.Writer, result *approval.Result) {
	switch {
	case result == nil:
	case isTerminal(w):
		fmt.Fprint(w, mask.Visible(result.Output))
	default:
		fmt.Fprint(w, result.Output)
	}
}

func exitAsRecord(cmd *cobra.Command, record *approval.Record) error {
	switch {
	case record.Status != approval.Allowed:
		return &client.Refusal{Approval: record}
	case record.Result != nil:
		return exitAs(*record.Result)
	case record.Kind == approval.Exec:
		fmt.Fprintln(cmd.ErrOrStderr(), "bot: allowed; it is not a detached run, so there is no result to wait for")
	}
	return nil
}
