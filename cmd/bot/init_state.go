package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"syscall"
	"time"

	"approvalbot/core/chat"
	"approvalbot/core/config"
	"approvalbot/core/mask"
	"approvalbot/core/server"
	"approvalbot/core/socket"
	"approvalbot/core/store"
	"approvalbot/core/wire"
)

// localState gives adapters the gateway's own store, whether or not one is running.
type localState struct {
	// config selects the store. It is set before any adapter is used.
	config *config.Config
	store  func() (*store.Store, error)
	opened *store.Store
}

func (a *app) localState(ctx context.Context) *localState {
	s := &localState{}
	s.store = sync.OnceValues(func() (*store.Store, error) {
		dir, err := a.ownStateDir()
		if err == nil {
			s.opened, err = server.OpenStore(ctx, s.config, dir, slog.Default())
		}
		return s.opened, err
	})
	return s
}

func (s *localState) env() config.Env {
	return config.Env{Platforms: platforms, Storage: func(account chat.Account) chat.Storage {
		return store.AccountStorage{Store: s.store, Account: account}
	}}
}

func (s *localState) close() {
	if s.opened != nil {
		_ = s.opened.Close() // every write was synced
	}
}

// inGateway asks the gateway on this state folder about an account. The state is empty if it has no such account.
func (a *app) inGateway(ctx context.Context, account chat.Account) (health wire.AccountHealth, running bool) {
	dir, err := a.stateDir()
	if err != nil {
		return health, false
	}
	status, err := localStatus(ctx, dir)
	if i := slices.IndexFunc(status.Accounts, func(h wire.AccountHealth) bool { return h.Account == account }); i >= 0 {
		health = status.Accounts[i]
	}
	return health, err == nil
}

// holds reports whether a gateway has an account's connection, or is about to.
func holds(health wire.AccountHealth) bool { return health.State != "" && health.State != wire.Refused }

// handOver has a running gateway take up an account, and reports whether one is running.
func (a *app) handOver(ctx context.Context, w io.Writer, account chat.Account) bool {
	if _, running := a.inGateway(ctx, account); !running {
		return false
	}
	if err := a.reloadFor(ctx, account); err != nil {
		fmt.Fprintf(w, "The running gateway has not taken it up: %s.\nSend it SIGHUP, or restart it with this config. For a service, `bot service install` does that.\n", mask.Line(err.Error()))
	} else {
		fmt.Fprintf(w, "The running gateway was sent SIGHUP, and has %s connected.\n", account)
	}
	return true
}

func (a *app) reloadFor(ctx context.Context, account chat.Account) error {
	dir, err := a.stateDir()
	if err != nil {
		return err
	}
	pid, err := socket.ServerPID(dir)
	if err != nil {
		return err
	}
	if err := syscall.Kill(pid, syscall.SIGHUP); err != nil {
		return err
	}
	problem := errors.New("it reads another config file, or refused this one; its log says which")
	for deadline := time.Now().Add(15 * time.Second); time.Now().Before(deadline) && chat.Pause(ctx, 50*time.Millisecond) == nil; {
		switch health, _ := a.inGateway(ctx, account); {
		case health.State == wire.Connected:
			return nil
		case health.State != "":
			problem = errors.New(health.String())
		}
	}
	return problem
}
