package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"approvalbot/agents/job"
	"approvalbot/agents/runner"
	"approvalbot/agents/sandbox/inside"
	"approvalbot/core/approval"
	"approvalbot/core/mask"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/wire"
)

// reportTimeout is how long a finished command waits for a restarting gateway to take its result.
const reportTimeout = 5 * time.Second

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] {-- PROGRAM [ARG...] | --shell TEXT}",
		Short: "Run a command once policy or a person allows it",
		Long: `Put a command to the gateway, wait for a person if policy asks, then run exactly
what was approved. Input, output and signals pass through. Ctrl-C withdraws the request.
With --detach it prints the id at once and carries on in the background; see bot wait.
In bot sandbox, it asks to run the command outside.

Exit status: the command's own, or 77 denied, 75 expired or not delivered,
69 gateway unreachable, 64 bad usage.`,
		Example: `  bot run -- make deploy
  bot run --timeout 8h --env STAGE=prod -- ./migrate.sh
  bot run --shell 'git diff main | grep TODO'
  bot run --detach --session build --channel telegram --to -100123 --thread 7 -- make test`,
	}
	asker, place, detach := withAsker(cmd), withPlace(cmd), withDetach(cmd)
	flags := cmd.Flags()
	flags.SetInterspersed(false) // flags after the program are the program's
	text := flags.String("shell", "", "shell `text` to run, in place of a program and its arguments")

	cmd.RunE = func(cmd *cobra.Command, argv []string) (err error) {
		if (*text == "") == (len(argv) == 0) {
			return usage("give one command, as in: bot run -- make deploy, or: bot run --shell 'make && make deploy'")
		}
		request := wire.Exec{Caller: asker.caller, Options: asker.options}
		request.Command, err = place.command()
		if err != nil {
			return err
		}
		request.Command.Text, request.Command.Argv = *text, argv
		if detach.on && inside.Active() {
			return usage("--detach cannot outlive a sandbox; run it in the background with & instead")
		}
		if detach.on {
			return a.runDetached(cmd, request, detach)
		}
		for _, name := range detachFlags {
			if cmd.Flags().Changed(name) {
				return usage("--%s needs --detach", name)
			}
		}
		if inside.Active() {
			return runOutside(request)
		}
		return a.runHere(cmd, request)
	}
	return cmd
}

func (a *app) runHere(cmd *cobra.Command, request wire.Exec) error {
	gateway, err := a.requester()
	if err != nil {
		return err
	}
	signals := catchSignals()
	ctx, release := untilSignal(cmd.Context(), signals)
	j, err := job.Submit(ctx, gateway, a.host(), request)
	if err == nil {
		err = awaitWithProgress(ctx, j.Ticket, cmd.ErrOrStderr())
	}
	if err := release(err); err != nil {
		return err
	}
	result := j.Run(cmd.Context(), runner.Options{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Environ: os.Environ(), Signals: forCommand(signals)})

	ctx, cancel := context.WithTimeout(cmd.Context(), reportTimeout)
	defer cancel()
	if err := j.Report(ctx, result); err != nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "bot:", mask.Line(err.Error()))
	}
	return exitAs(result)
}

// exitAs ends the program as a run ended.
func exitAs(result approval.Result) error {
	if result.Error != "" {
		return &exitError{max(result.ExitCode, exitFailure), errors.New(result.Error)}
	}
	return exitWith(result.ExitCode)
}

// place holds the flags that say where a command would run.
type place struct {
	cwd string
	env []string
}

func withPlace(cmd *cobra.Command) *place {
	p := &place{}
	cmd.Flags().StringVar(&p.cwd, "cwd", "", "the command's working `folder` (default: this one)")
	cmd.Flags().StringArrayVar(&p.env, "env", nil, "set `NAME=VALUE` for the command; may be repeated")
	return p
}

// command returns a command that lacks only its text or arguments.
func (p *place) command() (exchange.Command, error) {
	cwd, err := job.Folder(".", p.cwd)
	if err != nil {
		return exchange.Command{}, err
	}
	command := exchange.Command{Cwd: cwd, Env: map[string]string{}}
	for _, pair := range p.env {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return command, usage("--env takes NAME=VALUE, as in: --env STAGE=prod")
		}
		command.Env[name] = value
	}
	return command, nil
}
