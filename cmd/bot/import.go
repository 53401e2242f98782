package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"approvalbot/core/mask"
	"approvalbot/internal/atomicfile"
	"approvalbot/internal/convert"
	"approvalbot/internal/paths"
)

func (a *app) importOpenClawCommand() *cobra.Command {
	o := convert.Options{Platforms: platforms, Getenv: os.Getenv}
	cmd := &cobra.Command{
		Use:   "openclaw [FILE]",
		Short: "Write a config from an openclaw.json and its approvals document",
		Long: `Write a config from an openclaw.json and its approvals document, and list what was left out
and where behaviour will differ. FILE may be its folder; the default is OpenClaw's own.
The config goes where --config says. OpenClaw's files are only read.`,
		Example: "  bot import openclaw\n  bot import openclaw ./openclaw.json --approvals ./exec-approvals.json --config ./config.json5",
		Args:    takes(0, 1),
	}
	cmd.Flags().StringVar(&o.Approvals, "approvals", "", "an exec-approvals.json `file` (default: the document that OpenClaw keeps beside FILE)")
	force := cmd.Flags().Bool("force", false, "replace an existing config")
	return printing(cmd, func(_ context.Context, args []string, out *output) error {
		o.Source = openClawConfig(args)
		target, err := paths.Config(a.configFlag)
		if err != nil {
			return &exitError{exitConfig, err}
		}
		if err := checkImportTarget(target, o.Source, *force); err != nil {
			return err
		}
		text, report, err := convert.Convert(o)
		if err == nil {
			err = atomicfile.WritePrivate(target, text)
		}
		if err != nil {
			return &exitError{exitConfig, fmt.Errorf("%w\nNothing was imported", err)}
		}
		return out.print(struct {
			Config string `json:"config"`
			convert.Report
		}{target, report}, func(w io.Writer) { printImport(w, target, report) })
	})
}

func openClawConfig(args []string) string {
	home, _ := os.UserHomeDir() // without one, the error names the path that was tried
	path := cmp.Or(strings.Join(args, ""), os.Getenv("OPENCLAW_CONFIG_PATH"), os.Getenv("OPENCLAW_STATE_DIR"), filepath.Join(home, ".openclaw", "openclaw.json"))
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return filepath.Join(path, "openclaw.json")
	}
	return path
}

func checkImportTarget(target, source string, force bool) error {
	if _, err := os.Lstat(target); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	existing, _ := os.Stat(target) // what cannot be read is not the same file
	if original, _ := os.Stat(source); os.SameFile(existing, original) {
		return usage("%s is OpenClaw's own file; --config names the config to write", target)
	}
	if !force {
		return usage("%s exists; write another with --config, or replace it with --force", target)
	}
	return nil
}

func printImport(w io.Writer, target string, report convert.Report) {
	fmt.Fprintf(w, "Wrote %s.\n", mask.Line(target))
	if report.Approvals != "" {
		fmt.Fprintf(w, "Allowlist entries from %s: %d.\n", mask.Line(report.Approvals), report.Entries)
	}
	for _, section := range []struct {
		title string
		lines []string
	}{{"Left out", report.LeftOut}, {"Behaviour will differ", report.Differs}, {"Set before you start", report.Unset}} {
		if len(section.lines) > 0 {
			fmt.Fprintf(w, "\n%s:\n  %s\n", section.title, strings.Join(section.lines, "\n  "))
		}
	}
	fmt.Fprintln(w, "\nRead it over, then run `bot doctor` and `bot serve`.")
}
