package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"approvalbot/core/client"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/server/console"
	"approvalbot/core/server/terminal"
	"approvalbot/core/wire"
)

func (a *app) consoleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Print a one-time link to the web console",
		Long: `Print a link that signs one browser in to the web console. At a terminal on the gateway's machine it
uses the token that has your user name, and makes one the first time. Anywhere else it needs an operator
token. The browser can do what that token can, until it signs out or the token is revoked.
For a phone, set gateway.publicUrl.`,
		Args: takes(0, 0),
	}
	// With the link first, both lines can be pasted into an address bar.
	text := func(w io.Writer, link wire.ConsoleLink) {
		fmt.Fprintln(w, link.URL)
		fmt.Fprintf(cmd.ErrOrStderr(), "Open that link in a browser. It works once, until %s.\n", link.ExpiresAt.Local().Format(time.TimeOnly))
	}
	return reporting(cmd, text, a.consoleLink)
}

func (a *app) consoleLink(ctx context.Context, _ []string) (link wire.ConsoleLink, err error) {
	if os.Getenv(client.OperatorTokenEnv) != "" {
		gateway, err := a.operator()
		if err != nil {
			return link, err
		}
		return gateway.ConsoleLink(ctx)
	}
	// An agent's commands have no terminal, and one that has is still stopped by policy.
	if !terminal.Foreground(os.Stdin) || a.gatewayElsewhere(ctx) {
		return link, &exitError{exitDenied, fmt.Errorf("the console needs an operator token in %s, or a person at a terminal on the gateway's machine", client.OperatorTokenEnv)}
	}
	dir, err := a.stateDir()
	if err != nil {
		return link, err
	}
	gateway := client.Local(dir, "")
	defer gateway.Close()
	address, err := gateway.ConsoleAddress(ctx)
	if err != nil {
		return link, err
	}
	s, _, err := a.openStore(ctx)
	if err != nil {
		return link, err
	}
	defer s.Close()
	return console.LocalLink(ctx, s, address, localActor())
}

// repeatedFlags returns the flags that another command needs to find the same gateway.
func (a *app) repeatedFlags() (flags string) {
	for _, flag := range [][2]string{{"config", a.configFlag}, {"state-dir", a.stateFlag}} {
		if flag[1] != "" {
			flags += " --" + flag[0] + " " + exchange.Command{Argv: flag[1:]}.Display()
		}
	}
	return flags
}
