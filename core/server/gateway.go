// Package server assembles the store, the router, the chat accounts and the
// listeners into what bot serve runs.
//
// One gateway holds a state folder at a time. It accepts no call until the store is open and
// the config is in force, and it stops in the reverse order. A reload that fails leaves the old
// config in force. The packages below this one translate an interface each, and decide nothing.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gofrs/flock"

	"approvalbot/core"
	"approvalbot/core/chat"
	"approvalbot/core/chat/accounts"
	"approvalbot/core/chat/inbox"
	"approvalbot/core/chat/outbox"
	"approvalbot/core/config"
	"approvalbot/core/store"
	"approvalbot/core/store/lease"
	"approvalbot/internal/alarm"
)

// Options say what to run.
type Options struct {
	// FindConfig returns the config file, or nothing for the defaults. One may appear before a reload.
	FindConfig func() (string, error)
	StateDir   string
	Version    string
	Platforms  []*chat.Platform
	Log        *slog.Logger
	// SocketOnly binds no address, for a command that needs a gateway for a moment.
	SocketOnly bool
}

// Gateway is a running gateway.
type Gateway struct {
	Options
	Router *core.Router
	// URL is where the API listens.
	URL string

	store    *store.Store
	accounts *accounts.Set
	metrics  *metrics
	aliases  chat.AliasBook
	reloaded chan struct{}
	// mu keeps Reload and Close apart.
	mu sync.Mutex
	// stops undo the steps of Start, in reverse order.
	stops []func() error
}

// Start returns once the gateway is listening. A fault in the config is a *config.Error.
func Start(ctx context.Context, o Options) (*Gateway, error) {
	g := &Gateway{Options: o}
	if err := g.start(context.WithoutCancel(ctx), g.listen); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

// start takes the listeners apart, because a test on a virtual clock can have none.
func (g *Gateway) start(ctx context.Context, listen func(*config.Config) ([]func(context.Context), error)) error {
	cfg, err := g.loadConfig()
	if err != nil {
		return err
	}
	unlock, err := LockState(g.StateDir)
	if err != nil {
		return err
	}
	g.stops = append(g.stops, unlock)
	g.store, err = OpenStore(ctx, cfg, g.StateDir, g.Log)
	if err != nil {
		return err
	}
	g.stops = append(g.stops, g.store.Close)

	g.accounts, g.reloaded = &accounts.Set{}, make(chan struct{}, 1)
	g.Router = core.New(core.Options{Store: g.store, Log: g.Log, StateDir: g.StateDir, Version: g.Version, Accounts: g.accounts.Health})
	g.metrics = newMetrics(g.Router)
	out := &outbox.Outbox{
		Store: g.store, Log: g.Log, Observe: g.metrics.called,
		Failed: g.Router.DeliveryFailed, QuestionFailed: g.Router.QuestionDeliveryFailed,
		Frozen: func() bool { return g.Router.Freeze() != nil },
	}
	in, err := inbox.New(g.Router, out, g.Log)
	if err != nil {
		return err
	}
	g.accounts.Options = accounts.Options{Sink: in.Sink, Deliver: out.Deliver, Hold: g.hold, Log: g.Log}
	g.store.Subscribe(func(commit store.Commit) {
		out.Wake(commit.Owed)
		g.Router.Committed(commit)
		g.metrics.committed(commit)
	})
	if err := g.Router.Configure(ctx, cfg); err != nil {
		return err
	}
	servers, err := listen(cfg)
	if err != nil {
		return err
	}
	if err := g.accounts.Apply(ctx, cfg.Accounts); err != nil {
		return &config.Error{File: cfg.Path, Err: err}
	}
	g.stops = append(g.stops, func() error { return g.accounts.Apply(ctx, nil) })
	g.background(ctx, g.Router.Run, out.Run, g.tidyLoop, g.aliasLoop, g.indexLoop)
	g.background(ctx, servers...)
	return nil
}

// hold needs no lease on SQLite, where the lock on the state folder keeps other gateways out.
func (g *Gateway) hold(ctx context.Context, account chat.Account, run func(context.Context, *lease.Lease)) {
	if g.store.Shared() {
		lease.Hold(ctx, g.store, account.String(), g.Log, run)
	} else {
		run(ctx, nil)
	}
}

// background runs tasks until Close.
func (g *Gateway) background(ctx context.Context, tasks ...func(context.Context)) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, task := range tasks {
		running.Go(func() { task(ctx) })
	}
	g.stops = append(g.stops, func() error {
		cancel()
		running.Wait()
		return nil
	})
}

func (g *Gateway) loadConfig() (*config.Config, error) {
	path, err := g.FindConfig()
	if err != nil {
		return nil, &config.Error{Err: err}
	}
	opened := func() (*store.Store, error) { return g.store, nil }
	cfg, err := config.Load(path, config.Env{
		Platforms: g.Platforms, Log: g.Log,
		Storage: func(account chat.Account) chat.Storage { return store.AccountStorage{Store: opened, Account: account} },
	})
	if err != nil {
		return nil, err
	}
	cfg.Aliases = &g.aliases
	for _, warning := range cfg.Warnings {
		g.Log.Warn(warning)
	}
	return cfg, nil
}

// LockState creates the state folder and keeps any gateway out of it until unlock is called.
func LockState(dir string) (unlock func() error, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the state folder: %w; choose another with --state-dir", err)
	}
	lock := flock.New(filepath.Join(dir, "gateway.lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the state folder: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("a gateway is already running on %s; stop it, or choose another --state-dir", dir)
	}
	return lock.Unlock, nil
}

// OpenStore opens the store that a config selects.
func OpenStore(ctx context.Context, cfg *config.Config, stateDir string, log *slog.Logger) (*store.Store, error) {
	if cfg.Store.URL == "" {
		return store.OpenSQLite(ctx, stateDir, log)
	}
	file := filepath.Join(stateDir, store.SQLiteFile)
	if _, err := os.Stat(file); err == nil {
		return nil, &config.Error{File: cfg.Path, Key: "store.url", Err: fmt.Errorf("the SQLite store %s has not been moved, so its freeze, rules and tokens "+
			"would be dropped; run `bot store move`, or move that file away if the database already has all that you need", file)}
	}
	s, err := store.OpenPostgres(ctx, string(cfg.Store.URL), log)
	if errors.Is(err, store.ErrBadURL) {
		err = &config.Error{File: cfg.Path, Err: err}
	}
	return s, err
}

// Reload puts the config file in force. After an error the old config stays.
func (g *Gateway) Reload(ctx context.Context) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	old := g.Router.Config()
	cfg, err := g.loadConfig()
	if err != nil {
		return err
	}
	if cfg.Gateway.Listen != old.Gateway.Listen || cfg.Gateway.WebhookListen != old.Gateway.WebhookListen || cfg.Store != old.Store {
		g.Log.Warn("gateway.listen, gateway.webhookListen and store.url change only at a restart")
	}
	// Who may answer changes first, so that it does not wait for a connection to close.
	if err := g.Router.Configure(ctx, cfg); err != nil {
		return err
	}
	if err := g.accounts.Apply(ctx, cfg.Accounts); err != nil {
		return errors.Join(err, g.Router.Configure(ctx, old))
	}
	alarm.Poke(g.reloaded)
	return nil
}

// Close stops the gateway. Pending requests stay in the store for the next start.
func (g *Gateway) Close() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	var errs []error
	for _, stop := range slices.Backward(g.stops) {
		errs = append(errs, stop())
	}
	g.stops = nil
	return errors.Join(errs...)
}
