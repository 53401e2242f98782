package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"approvalbot/core/client"
	"approvalbot/core/policy"
)

func (a *app) consoleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Print a one-time link to the web console",
		Long: "Print a link that signs one browser in to the web console. The browser can do what the\n" +
			"operator token can, until it signs out or the token is revoked. For a phone, set gateway.publicUrl.",
		Example: "  " + firstConsole(""),
		Args:    takes(0, 0),
	}
	out := withOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if os.Getenv(client.OperatorTokenEnv) == "" {
			return &exitError{exitDenied, errors.New("the console needs an operator token. Where the gateway runs, this makes one and prints the link:\n  " +
				firstConsole(a.repeatedFlags()))}
		}
		gateway, err := a.operator()
		if err != nil {
			return err
		}
		link, err := gateway.ConsoleLink(cmd.Context())
		if err != nil {
			return err
		}
		return out.print(link, func(w io.Writer) {
			fmt.Fprintf(cmd.ErrOrStderr(), "Open this link in a browser. It works once, until %s.\n", link.ExpiresAt.Local().Format(time.TimeOnly))
			fmt.Fprintln(w, link.URL)
		})
	}
	return cmd
}

// firstConsole keeps the token out of the shell's environment, where an agent started later would find it.
func firstConsole(flags string) string {
	return fmt.Sprintf(`%s=$(bot token create --scope admin --name "$USER"%s) bot console%[2]s`, client.OperatorTokenEnv, flags)
}

// repeatedFlags returns the flags that another command needs to find the same gateway.
func (a *app) repeatedFlags() (flags string) {
	for _, flag := range [][2]string{{"config", a.configFlag}, {"state-dir", a.stateFlag}} {
		if flag[1] != "" {
			flags += " --" + flag[0] + " " + policy.Command{Argv: flag[1:]}.Display()
		}
	}
	return flags
}
