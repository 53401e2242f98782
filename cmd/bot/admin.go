package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/client"
	"approvalbot/core/wire"
)

// administrator manages tokens and people: in the store on the gateway's machine, or through the API from another.
type administrator interface {
	CreateToken(context.Context, auth.Token) (wire.NewToken, error)
	Tokens(context.Context) ([]auth.Token, error)
	RevokeToken(ctx context.Context, name string) (auth.Token, error)
	People(context.Context) ([]wire.Person, error)
	Invite(context.Context, wire.Invite) (wire.Invitation, error)
	RemovePerson(context.Context, approval.Person) (wire.Removal, error)
}

// administering is reporting for a command that administers the gateway that the other commands would call.
func administering[T any](a *app, cmd *cobra.Command, text func(io.Writer, T), run func(context.Context, administrator, []string) (T, error)) *cobra.Command {
	return reporting(cmd, text, func(ctx context.Context, args []string) (none T, _ error) {
		if !a.gatewayElsewhere(ctx) {
			s, cfg, err := a.openStore(ctx)
			if err != nil {
				return none, err
			}
			defer s.Close()
			return run(ctx, core.Admin{Store: s, Config: cfg, By: localActor()}, args)
		}
		if os.Getenv(client.OperatorTokenEnv) == "" {
			return none, &exitError{exitDenied, fmt.Errorf("the store of the gateway that %s or `bot join` names is not here; put one of its admin tokens in %s, "+
				"or run this where that gateway runs, with its user, --state-dir and --config", client.URLEnv, client.OperatorTokenEnv)}
		}
		gateway, err := a.operator()
		if err != nil {
			return none, err
		}
		defer gateway.Close()
		return run(ctx, gateway, args)
	})
}

// remoteURL is the address that commands call in place of the local socket, or "".
func (a *app) remoteURL() string {
	if address := os.Getenv(client.URLEnv); address != "" {
		return strings.TrimSpace(address)
	}
	dir, err := a.stateDir()
	if err != nil {
		return ""
	}
	if joined, _ := client.ReadJoined(dir); joined != nil { // connecting reports a damaged file
		return joined.URL
	}
	return ""
}

// gatewayElsewhere reports whether commands call a gateway whose config and store are not the ones here.
func (a *app) gatewayElsewhere(ctx context.Context) bool {
	address := a.remoteURL()
	if address == "" {
		return false
	}
	cfg, dir, err := a.installation(forStore)
	u, urlErr := url.Parse(address)
	if err != nil || urlErr != nil || !hasStore(cfg, dir) {
		return true
	}
	host, port, _ := net.SplitHostPort(cfg.Gateway.Listen) // loading has checked it
	listensThere := (u.Hostname() == host || client.IsLocal(u.Hostname())) && (u.Port() == port || port == "0")
	if listensThere {
		return cfg.Store.URL == "" && anotherAnswers(ctx, address, dir)
	}
	return strings.TrimRight(address, "/") != strings.TrimRight(cfg.Gateway.PublicURL, "/")
}

// anotherAnswers reports whether a gateway answers at an address while none runs on a state folder.
// That is so when a container, a service or a tunnel has taken the place of the user's own gateway.
func anotherAnswers(ctx context.Context, address, stateDir string) bool {
	gateway, err := client.New(address, "")
	if err != nil {
		return false
	}
	defer gateway.Close()
	// The address is tried first, so that a gateway which is just starting is found in both places.
	if _, err := gateway.Status(ctx); client.Unreachable(err) {
		return false
	}
	_, err = localStatus(ctx, stateDir)
	return client.Unreachable(err)
}
