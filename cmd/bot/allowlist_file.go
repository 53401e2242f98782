package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"approvalbot/core/client"
	"approvalbot/core/config/json5"
	"approvalbot/core/mask"
	"approvalbot/internal/allowlist"
)

func (a *app) allowlistExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Print the stored entries and modes as an exec-approvals.json",
		Example: "  bot allowlist export > exec-approvals.json",
		Args:    takes(0, 0),
	}
	connected(cmd, a.operator, func(ctx context.Context, gateway *client.Client, _ []string, out *output) error {
		stored, err := gateway.Policy(ctx)
		if err != nil {
			return err
		}
		grants, err := gateway.Grants(ctx)
		if err != nil {
			return err
		}
		leftOut := len(grants)
		for _, agent := range stored.File.Agents {
			leftOut -= len(agent.Allowlist)
		}
		if leftOut > 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "bot: grants left out, since this format cannot say their limits: %d; see `bot allowlist list`\n", leftOut)
		}
		out.json = true
		return out.print(stored.File, nil)
	})
	cmd.Flag("json").Usage = "print JSON, as it always does"
	return cmd
}

func (a *app) allowlistImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import [FILE]",
		Short: "Add the entries and modes of an exec-approvals.json",
		Long: `Merge an exec-approvals.json, ours or OpenClaw's, into the stored allowlist, and
say what was left out. With no FILE, or -, it reads stdin.`,
		Example: "  bot allowlist import ~/.openclaw/exec-approvals.json",
		Args:    takes(0, 1),
	}
	replace := cmd.Flags().Bool("replace", false, "also remove the stored entries and modes that the file lacks")
	return connected(cmd, a.operator, func(ctx context.Context, gateway *client.Client, args []string, out *output) error {
		name, data, err := readDocumentFile(cmd.InOrStdin(), args)
		if err != nil {
			return &exitError{exitUsage, err}
		}
		file, leftOut, err := allowlist.Read(name, data)
		if err != nil {
			return &exitError{exitConfig, fmt.Errorf("%w\nNothing was imported", err)}
		}
		before, err := gateway.Policy(ctx)
		if err != nil {
			return err
		}
		next := before
		next.File = file
		if !*replace {
			next.File = allowlist.Merge(before.File, file)
		}
		after, err := gateway.SetPolicy(ctx, next)
		if err != nil {
			return err
		}
		report := struct {
			allowlist.Change
			LeftOut []string `json:"leftOut,omitempty"`
		}{allowlist.Compare(before.File, after.File), leftOut}
		return out.print(report, func(w io.Writer) {
			fmt.Fprintf(w, "Entries added: %d, removed: %d.\n", report.Added, report.Removed)
			for _, line := range report.Modes {
				fmt.Fprintln(w, "Set", mask.Line(line))
			}
			for _, line := range leftOut {
				fmt.Fprintln(w, "Left out", mask.Line(line))
			}
		})
	})
}

func readDocumentFile(in io.Reader, args []string) (name string, data []byte, err error) {
	name = "stdin"
	if len(args) == 1 && args[0] != "-" {
		file, err := os.Open(args[0])
		if err != nil {
			return "", nil, err
		}
		defer file.Close()
		name, in = args[0], file
	}
	data, err = io.ReadAll(io.LimitReader(in, json5.MaxSize+1)) // one byte more, for the parser to refuse
	return name, data, err
}
