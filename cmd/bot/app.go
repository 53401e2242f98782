package main

import (
	"cmp"
	"errors"
	"os"

	"approvalbot/agents/sandbox/inside"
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

// ownReader is reader with the requester's token first, since that token fixes the agent and owns the request.
func (a *app) ownReader() (*client.Client, error) {
	return a.connect(cmp.Or(os.Getenv(client.TokenEnv), os.Getenv(client.OperatorTokenEnv)))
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
func (a *app) host() host.OS {
	machine := host.New(os.Getenv, a.ownFiles()...)
	machine.Unconfined = !inside.Active()
	return machine
}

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
