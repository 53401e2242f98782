package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"approvalbot/agents/hook"
	"approvalbot/agents/sandbox"
	"approvalbot/agents/sandbox/guard"
	"approvalbot/agents/sandbox/inside"
	"approvalbot/core/client"
	"approvalbot/core/config"
	"approvalbot/core/wire"
	"approvalbot/internal/doctor"
)

func (a *app) sandboxCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sandbox [flags] -- PROGRAM [ARG...]",
		Short: "Run an agent or any program where it can change only the project",
		Long: `Run claude, codex, gemini, opencode or any program in a sandbox. Inside, edits and commands need
no approval. A person is asked about a new host, and about a command that has to run outside, such as
git push or anything given to bot run. bot undo brings the project back. It needs Linux and bubblewrap.

Exit status: the program's own, or 69 no sandbox can be had here, 127 no such program.`,
		Example: "  bot sandbox -- claude\n  bot sandbox -- codex exec 'fix the tests'\n  bot sandbox -- make test",
	}
	asker := withHookAsker(cmd)
	cmd.Flag("session").Usage = "`key` of the conversation (default: a new one)"
	cmd.Flags().SetInterspersed(false) // flags after the program are the program's
	cmd.RunE = func(cmd *cobra.Command, argv []string) error {
		if len(argv) == 0 {
			return usage("name a program, as in: bot sandbox -- claude")
		}
		o, err := a.sandboxOptions(asker)
		if err != nil {
			return err
		}
		o.Argv, o.Notices = argv, cmd.ErrOrStderr()
		surviveBrokenPipes()
		return sandboxExit(sandbox.Run(cmd.Context(), o))
	}
	return cmd
}

func (a *app) sandboxOptions(asker *asker) (o sandbox.Options, err error) {
	o.Caller, o.Terms = asker.caller, asker.options
	cfg, err := a.loadConfig(config.Env{PolicyOnly: true})
	if err != nil {
		return o, err
	}
	o.StateDir, err = a.ownStateDir()
	if err != nil {
		return o, err
	}
	o.Gateway, err = a.requester()
	if err != nil {
		return o, err
	}
	o.Config, o.SecretEnv = cfg.Sandbox, cfg.SecretEnv
	o.SecretFiles = slices.Concat(a.ownFiles(), cfg.SecretFiles)
	o.TokenNamesAgent = os.Getenv(client.TokenEnv) != ""
	o.Host, o.ExitStatus = a.host, exitStatus
	o.Stdin, o.Stdout, o.Stderr = os.Stdin, os.Stdout, os.Stderr
	o.Dir, err = os.Getwd()
	return o, err
}

func sandboxExit(status int, err error) error {
	const exitNotFound = 127
	_, unavailable := errors.AsType[*guard.UnavailableError](err)
	switch {
	case unavailable:
		return &exitError{exitUnreachable, err}
	case errors.Is(err, sandbox.ErrNotFound):
		return &exitError{exitNotFound, err}
	}
	return cmp.Or(err, exitWith(status))
}

// sandboxStages are the commands by which the bot starts itself on the way into a sandbox, and after one.
func sandboxStages() (stages []*cobra.Command) {
	for _, name := range []string{sandbox.InitCommand, sandbox.OverlayCommand, sandbox.CleanupCommand} {
		stages = append(stages, &cobra.Command{
			Use: name, Hidden: true, DisableFlagParsing: true,
			RunE: func(_ *cobra.Command, args []string) error { return sandboxExit(sandbox.Stage(name, args)) },
		})
	}
	return stages
}

// runOutside is bot run in a sandbox, where the launcher asks and runs the command.
func runOutside(request wire.Exec) error {
	if err := request.Command.Validate(); err != nil {
		return usage("%v", err)
	}
	result, err := inside.Leave(inside.Request{Command: request.Command, TimeoutMs: request.TimeoutMs}, catchSignals())
	if err != nil {
		return &exitError{exitUnreachable, err}
	}
	return exitAs(result)
}

// sandboxCheck proves the sandbox by trying it. Not having one is no failure, since the gate works without.
func sandboxCheck(ctx context.Context) doctor.Check {
	const name = "sandbox"
	found, err := sandbox.Probe(ctx)
	if missing, ok := errors.AsType[*guard.UnavailableError](err); ok {
		return doctor.Check{Level: doctor.Warn, Name: name, Detail: "bot sandbox cannot start, because " + missing.Cause, Fix: missing.Fix}
	}
	if err != nil {
		return doctor.Check{Level: doctor.Fail, Name: name, Detail: err.Error(), Fix: "do not rely on bot sandbox here until that is mended"}
	}
	return doctor.Passed(name, "%s", found)
}

// offerSandbox adds a line to the next steps of bot init, if a trial shows that the sandbox works here.
func offerSandbox(ctx context.Context, w io.Writer) {
	if _, err := sandbox.Probe(ctx); err != nil {
		return
	}
	agent := hook.Claude
	for _, target := range agentsInUse() {
		if target.Agent != hook.Cursor {
			agent = target.Agent
			break
		}
	}
	fmt.Fprintf(w, "  %-24s in a project: edits and commands need no card, and cannot get out\n", "bot sandbox -- "+agent)
}
