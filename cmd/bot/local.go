package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"approvalbot/core/approval"
	"approvalbot/core/client"
	"approvalbot/core/config"
	"approvalbot/core/mask"
	"approvalbot/core/server"
	"approvalbot/core/store"
	"approvalbot/core/wire"
	"approvalbot/internal/paths"
)

// loadConfig reads the config for a command that runs beside the gateway, not through it.
func (a *app) loadConfig(env config.Env) (*config.Config, error) {
	path, err := paths.Find(a.configFlag)
	if err != nil {
		return nil, &exitError{exitConfig, err}
	}
	env.Platforms = platforms
	return config.Load(path, env)
}

func (a *app) stateDir() (string, error) {
	dir, err := paths.StateDir(a.stateFlag)
	if err != nil {
		return "", &exitError{exitConfig, err}
	}
	return dir, nil
}

// forStore loads the store's place, the policy and the people, and no accounts.
var forStore = config.Env{PolicyOnly: true, WithStore: true}

// installation returns the config and the state folder.
func (a *app) installation(env config.Env) (*config.Config, string, error) {
	cfg, err := a.loadConfig(env)
	if err != nil {
		return nil, "", err
	}
	dir, err := a.stateDir()
	return cfg, dir, err
}

// ownStateDir is stateDir for a command that may create files there. Root's would lock the gateway's own user out.
func (a *app) ownStateDir() (string, error) {
	dir, err := a.stateDir()
	if err != nil || os.Geteuid() != 0 {
		return dir, err
	}
	var stat syscall.Stat_t
	exists := syscall.Stat(filepath.Join(dir, store.SQLiteFile), &stat) == nil || syscall.Stat(dir, &stat) == nil
	if !exists || stat.Uid == 0 {
		return dir, nil
	}
	id := strconv.FormatUint(uint64(stat.Uid), 10)
	name := "'#" + id + "'"
	if owner, err := user.LookupId(id); err == nil {
		name = owner.Username
	}
	return "", &exitError{exitDenied, fmt.Errorf("%s is another user's, who could not open what root leaves there; run this with sudo -u %s", dir, name)}
}

// hasStore reports whether there is a store to open without making one.
func hasStore(cfg *config.Config, stateDir string) bool {
	_, err := os.Stat(filepath.Join(stateDir, store.SQLiteFile))
	return err == nil || cfg.Store.URL != ""
}

// openStore opens the gateway's store, whether or not a gateway is running. It also returns the config that names it.
func (a *app) openStore(ctx context.Context) (*store.Store, *config.Config, error) {
	cfg, err := a.loadConfig(forStore)
	if err != nil {
		return nil, nil, err
	}
	dir, err := a.ownStateDir()
	if err != nil {
		return nil, nil, err
	}
	if _, err := os.Stat(filepath.Join(dir, store.SQLiteFile)); errors.Is(err, fs.ErrNotExist) && cfg.Store.URL == "" {
		fmt.Fprintf(os.Stderr, "bot: there was no store in %s, so this makes one. For a gateway that has run before, use its user, --state-dir and --config.\n", mask.Line(dir))
	}
	s, err := server.OpenStore(ctx, cfg, dir, slog.Default())
	return s, cfg, err
}

// localStatus calls the gateway of a state folder, wherever this shell's requests go.
func localStatus(ctx context.Context, stateDir string) (wire.Status, error) {
	gateway := client.Local(stateDir, "")
	defer gateway.Close()
	return gateway.Status(ctx)
}

// osUser names whoever runs this process, for the log.
func osUser() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return "operator"
}

func localActor() approval.Actor {
	return approval.Actor{Channel: "cli", User: approval.UserID(osUser())}
}
