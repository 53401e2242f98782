package main

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/client"
	"approvalbot/core/config"
	"approvalbot/core/store"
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

// withAdmin administers the gateway that the other commands would call.
func (a *app) withAdmin(ctx context.Context, use func(administrator) error) error {
	address := a.remoteURL()
	if address == "" || a.hasStoreOf(address) {
		return a.withStoreAndConfig(ctx, func(s *store.Store, cfg *config.Config) error {
			return use(core.Admin{Store: s, Config: cfg, By: localActor()})
		})
	}
	if os.Getenv(client.OperatorTokenEnv) == "" {
		return &exitError{exitDenied, fmt.Errorf("the store of the gateway that %s or `bot join` names is not here; put one of its admin tokens in %s, "+
			"or run this where that gateway runs, with its user, --state-dir and --config", client.URLEnv, client.OperatorTokenEnv)}
	}
	gateway, err := a.operator()
	if err != nil {
		return err
	}
	defer gateway.Close()
	return use(gateway)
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

// hasStoreOf reports whether the config and state folder here are those of the gateway at an address.
func (a *app) hasStoreOf(address string) bool {
	cfg, err := a.loadConfig(config.Env{PolicyOnly: true, WithStore: true})
	u, urlErr := url.Parse(address)
	if err != nil || urlErr != nil || !a.hasStore(cfg) {
		return false
	}
	host, port, _ := net.SplitHostPort(cfg.Gateway.Listen) // loading has checked it
	listensThere := (u.Hostname() == host || client.IsLocal(u.Hostname())) && (u.Port() == port || port == "0")
	return listensThere || strings.TrimRight(address, "/") == strings.TrimRight(cfg.Gateway.PublicURL, "/")
}

// hasStore reports whether there is a store to open without making one.
func (a *app) hasStore(cfg *config.Config) bool {
	dir, err := a.stateDir()
	if err == nil {
		_, err = os.Stat(filepath.Join(dir, store.SQLiteFile))
	}
	return err == nil || cfg.Store.URL != ""
}
