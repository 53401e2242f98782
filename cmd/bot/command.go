package main

import (
	"context"
	"fmt"
	"io"
	"math"

	"github.com/spf13/cobra"

	"approvalbot/core/client"
)

const anyNumber = math.MaxInt

// takes checks the number of a command's arguments, and answers a wrong one with the command's form.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing; the form is: %s", cmd.UseLine())
		case len(args) > most:
			return fmt.Errorf("%q is not expected; the form is: %s", args[most], cmd.UseLine())
		}
		return nil
	}
}

// group returns a command that only holds others, and refuses any other word.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}

// printing gives cmd the --json flag, and has it call run.
func printing(cmd *cobra.Command, run func(ctx context.Context, args []string, out *output) error) *cobra.Command {
	out := withOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return run(cmd.Context(), args, out) }
	return cmd
}

// reporting is printing for a command that makes one result, which text writes unless --json is given.
func reporting[T any](cmd *cobra.Command, text func(io.Writer, T), run func(ctx context.Context, args []string) (T, error)) *cobra.Command {
	return printing(cmd, func(ctx context.Context, args []string, out *output) error {
		result, err := run(ctx, args)
		if err != nil {
			return err
		}
		return out.print(result, func(w io.Writer) { text(w, result) })
	})
}

// connector is one of the ways to reach the gateway, such as app.reader.
type connector func() (*client.Client, error)

// connected is printing for a command whose first step is to connect.
func connected(cmd *cobra.Command, connect connector, run func(context.Context, *client.Client, []string, *output) error) *cobra.Command {
	return printing(cmd, func(ctx context.Context, args []string, out *output) error {
		gateway, err := connect()
		if err != nil {
			return err
		}
		return run(ctx, gateway, args, out)
	})
}

// calling is reporting for a command whose first step is to connect.
func calling[T any](cmd *cobra.Command, connect connector, text func(io.Writer, T), run func(context.Context, *client.Client, []string) (T, error)) *cobra.Command {
	return reporting(cmd, text, func(ctx context.Context, args []string) (none T, _ error) {
		gateway, err := connect()
		if err != nil {
			return none, err
		}
		return run(ctx, gateway, args)
	})
}
