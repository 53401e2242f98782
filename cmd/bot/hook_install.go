package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"approvalbot/agents/hook"
	"approvalbot/agents/hook/install"
	"approvalbot/core/mask"
	"approvalbot/core/policy/exchange"
	"approvalbot/internal/paths"
)

// hookTargetCommand returns a command whose one argument is an agent.
func hookTargetCommand(verb, short string, run func(context.Context, install.Target, *output) error) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " claude|codex|gemini|cursor|opencode", Short: short, Args: takes(1, 1)}
	return printing(cmd, func(ctx context.Context, args []string, out *output) error {
		agent, err := hook.ParseName(args[0])
		if err != nil {
			return usage("%v", err)
		}
		target, err := install.Find(agent)
		if err != nil {
			return err
		}
		return run(ctx, target, out)
	})
}

func (a *app) hookInstallCommand() *cobra.Command {
	var options install.Options
	var asker *asker
	var follow, strict bool
	cmd := hookTargetCommand("install", "Add the hook to an agent's settings", func(ctx context.Context, target install.Target, out *output) (err error) {
		if asker.timeout > longestHookWait {
			return usage("--timeout can be at most %s, which is how long the agent is told to wait", longestHookWait)
		}
		switch {
		case follow && strict:
			return usage("give either --follow or --strict")
		case follow:
			options.Way = hook.Follow
		case strict:
			options.Way = hook.Strict
		}
		options.Flags, err = a.hookFlags()
		if err != nil {
			return err
		}
		out.cmd.Flags().Visit(func(flag *pflag.Flag) {
			if !slices.Contains([]string{"json", "follow", "strict", "race", "trust", "config", "state-dir"}, flag.Name) {
				options.Flags = append(options.Flags, "--"+flag.Name, flag.Value.String())
			}
		})
		report, err := target.Install(ctx, options)
		if err != nil {
			return err
		}
		return out.print(report, func(w io.Writer) {
			describeHook(w, report)
			if report.Changed {
				fmt.Fprintln(w, "Restart the agent if it is running. Its tool calls are refused while `bot serve` is not.")
			}
		})
	})
	asker = withHookAsker(cmd)
	cmd.Flags().BoolVar(&follow, "follow", false, "ask where the agent would, and about what is risky (default for a new hook in Claude Code, Codex or OpenCode)")
	cmd.Flags().BoolVar(&strict, "strict", false, "ask about every call that policy does not allow (an installed hook keeps its way unless you give one)")
	cmd.Flags().BoolVar(&options.Race, "race", false, "Claude Code with --strict: ask in its dialog as well as in chat; the first answer counts")
	cmd.Flags().BoolVar(&options.Trust, "trust", false, "Codex: record that you trust this hook, without which Codex skips it")
	return cmd
}

// hookFlags repeats the config file and state folder that were chosen here, since the agent starts elsewhere.
func (a *app) hookFlags() ([]string, error) {
	var flags []string
	if a.stateFlag != "" || os.Getenv(paths.StateDirEnv) != "" || os.Getenv("XDG_STATE_HOME") != "" && a.remoteURL() != "" {
		dir, err := paths.StateDir(a.stateFlag)
		if err != nil {
			return nil, err
		}
		flags = append(flags, "--state-dir", dir)
	}
	if a.configFlag != "" || os.Getenv(paths.ConfigEnv) != "" {
		file, err := paths.Config(a.configFlag)
		if err != nil {
			return nil, err
		}
		flags = append(flags, "--config", file)
	}
	return flags, nil
}

func hookUninstallCommand() *cobra.Command {
	return hookTargetCommand("uninstall", "Remove the hook from an agent's settings", func(_ context.Context, target install.Target, out *output) error {
		report, err := target.Uninstall()
		if err != nil {
			return err
		}
		if !report.Changed {
			return out.line(report, "%s: there is no hook in %s", report.Agent, mask.Line(report.Path))
		}
		return out.line(report, "%s: removed the hook from %s", report.Agent, mask.Line(report.Path))
	})
}

func hookStatusCommand() *cobra.Command {
	return hookTargetCommand("status", "Check an agent's hook; exit 0 means it is in force", func(ctx context.Context, target install.Target, out *output) error {
		report, err := target.Status(ctx)
		if err != nil {
			return err
		}
		if err := out.print(report, func(w io.Writer) { describeHook(w, report) }); err != nil || report.InForce() {
			return err
		}
		return &exitError{status: exitFailure}
	})
}

func describeHook(w io.Writer, report install.Report) {
	if !report.Installed {
		fmt.Fprintf(w, "%s: not installed in %s; run `bot hook install %[1]s`\n", report.Agent, mask.Line(report.Path))
		return
	}
	fmt.Fprintf(w, "%s: installed in %s\n  runs: %s\n", report.Agent, mask.Line(report.Path), mask.Line(exchange.Command{Argv: report.Command}.Display()))
	if report.Way == hook.Follow {
		fmt.Fprintln(w, "  It follows the agent: you are asked where the agent would ask and policy does not allow the call.")
		fmt.Fprintln(w, "  You are also asked about what is risky, protected or under a team rule, such as a push or an install, in every mode.")
	} else {
		fmt.Fprintln(w, "  It is strict: you are asked about every command, edit and fetch that policy does not allow, in every mode.")
		if report.Agent.CanFollow() {
			fmt.Fprintf(w, "  To be asked only where the agent would ask, and about what is risky, run `%s`.\n", mask.Line(report.Reinstall("--follow")))
		} else {
			fmt.Fprintln(w, "  It cannot answer this agent's own dialogs, so it is the only gate once you switch those off.")
		}
	}
	if report.Outdated {
		fmt.Fprintf(w, "  To get the agent's questions and ends of turn in chat, run `%s`.\n", mask.Line(report.Reinstall()))
	}
	for _, problem := range report.Problems {
		fmt.Fprintf(w, "  problem: %s\n  fix: %s\n", mask.Line(problem.Detail), mask.Line(problem.Fix))
	}
}
