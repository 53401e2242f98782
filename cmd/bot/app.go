package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"approvalbot/core/client"
	"approvalbot/core/policy/host"
	"approvalbot/internal/paths"
)

// app holds the flags that every command shares.
type app struct {
	configFlag, stateFlag string
}

func (a *app) connect(token string) (*client.Client, error) {
	c, err := client.FromEnv(a.stateFlag, token)
	if err != nil {
		return nil, &exitError{exitConfig, err}
	}
	return c, nil
}

// requester returns the client for asking.
func (a *app) requester() (*client.Client, error) { return a.connect(os.Getenv(client.TokenEnv)) }

// reader returns the client for listing, with the strongest token at hand.
func (a *app) reader() (*client.Client, error) {
	return a.connect(cmp.Or(os.Getenv(client.OperatorTokenEnv), os.Getenv(client.TokenEnv)))
}

// withClient makes the RunE of a command whose first step is to connect.
func withClient(connect func() (*client.Client, error), run func(*cobra.Command, []string, *client.Client) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		gateway, err := connect()
		if err != nil {
			return err
		}
		return run(cmd, args, gateway)
	}
}

// operator returns the client for deciding and administering.
func (a *app) operator() (*client.Client, error) {
	token := os.Getenv(client.OperatorTokenEnv)
	if token == "" {
		return nil, &exitError{exitDenied, errors.New("this needs an operator token. Where the gateway runs, get one with:\n" +
			"  export " + client.OperatorTokenEnv + "=$(bot token create --scope admin)")}
	}
	return a.connect(token)
}

// host describes this machine to policy, with the bot's own files protected.
func (a *app) host() host.OS { return host.New(os.Getenv, a.ownFiles()...) }

// ownFiles returns where the bot's config and state belong.
func (a *app) ownFiles() (protected []string) {
	if path, err := paths.Config(a.configFlag); err == nil {
		protected = append(protected, path)
	}
	if dir, err := paths.StateDir(a.stateFlag); err == nil {
		protected = append(protected, dir)
	}
	return protected
}

// output prints a command's data as JSON or for people.
type output struct {
	cmd  *cobra.Command
	json bool
}

// withOutput gives cmd the --json flag.
func withOutput(cmd *cobra.Command) *output {
	o := &output{cmd: cmd}
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
	return o
}

// print writes value if --json was given, and otherwise calls text.
func (o *output) print(value any, text func(io.Writer)) error {
	if !o.json {
		text(o.cmd.OutOrStdout())
		return nil
	}
	encoder := jsonLines(o.cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// line is print for a text of one line.
func (o *output) line(value any, format string, args ...any) error {
	return o.print(value, func(w io.Writer) { fmt.Fprintf(w, format+"\n", args...) })
}

// group returns a command that only holds others, and refuses any other word.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}
