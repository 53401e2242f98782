package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"approvalbot/agents/hook"
	"approvalbot/core/approval"
	"approvalbot/core/client"
)

func (a *app) hookCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hook claude|codex|gemini|cursor|opencode",
		Short: "Gate a coding agent's tool calls",
		Long: `Answer one event of a coding agent's hook, read from stdin. The agent runs this;
you run "bot hook install". Anything but an allow, any failure included, stops the tool call.`,
		Example: `  bot hook install claude
  bot hook status claude`,
		// Flags are parsed below, because agents run the call after the usual exit status of a bad one.
		DisableFlagParsing: true,
	}
	cmd.AddCommand(a.hookInstallCommand(), hookUninstallCommand(), hookStatusCommand())
	asker := withHookAsker(cmd)
	cmd.PreRunE = nil // the flags are not parsed by then
	var gate hook.Gate
	flags := cmd.Flags()
	flags.Var((*approval.Duration)(&gate.AgentTimeout), "agent-timeout", "the hook's timeout in the agent's settings; it refuses shortly before (default: that agent's own default)")
	flags.StringVar(&gate.Project, "project", "", "`folder` in which the agent was started (default: the event's)")
	flags.BoolVar(&gate.Follow, "follow", false, "leave the agent's own rules in charge: ask only where it would, and about what is risky")
	flags.BoolVar(&gate.Background, "background", false, "the agent does not wait for this hook, so it can wait for a person without blocking the desk")
	flags.BoolVar(&gate.Race, "race", false, "leave questions to Claude Code's dialog, where the desk and a chat can both answer")

	prepare := func() (err error) {
		if flags.NArg() != 1 {
			return errors.New("name one agent, as in: bot hook claude; see 'bot hook --help'")
		}
		gate.Agent, err = hook.ParseName(flags.Arg(0))
		if err != nil {
			return err
		}
		if err := asker.complete(); err != nil {
			return err
		}
		gate.Caller, gate.Options = asker.caller, asker.options
		if gate.Caller.Agent == "" && os.Getenv(client.TokenEnv) == "" {
			gate.Caller.Agent = approval.AgentID(gate.Agent)
		}
		gate.Host, gate.Environ = a.host(), os.Environ()
		gate.Gateway, err = a.requester()
		return err
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cmd.DisableFlagParsing = false
		err := cmd.ParseFlags(args)
		if help, _ := flags.GetBool("help"); help && err == nil {
			return cmd.Help()
		}
		if err == nil {
			err = prepare()
		}
		if err != nil {
			return &exitError{hook.ExitRefused, hook.Refusal(err)}
		}
		ctx, stop := hook.UntilAbandoned(cmd.Context())
		defer stop()
		err = gate.Run(ctx, cmd.InOrStdin(), cmd.OutOrStdout())
		if wake, ok := errors.AsType[*hook.Wake](err); ok {
			fmt.Fprintln(cmd.ErrOrStderr(), wake.Text)
			return &exitError{status: hook.ExitWake}
		}
		if err != nil {
			return &exitError{hook.ExitRefused, err}
		}
		return nil
	}
	return cmd
}

func withHookAsker(cmd *cobra.Command) *asker {
	k := withAsker(cmd)
	cmd.Flag("agent").Usage = "agent `id` (default: the token's agent, else the agent's name)"
	cmd.Flag("session").Usage = "`key` of the conversation (default: the agent's own)"
	return k
}

// longestHookWait is the longest --timeout that fits inside an installed hook's own.
const longestHookWait = approval.Duration(hook.LongestTimeout - time.Hour)
