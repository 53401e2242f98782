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
	"approvalbot/core/config"
	"approvalbot/core/mask"
	"approvalbot/core/server"
	"approvalbot/core/store"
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

// withStore opens the gateway's store for use, whether or not a gateway is running.
func (a *app) withStore(ctx context.Context, use func(*store.Store) error) error {
	return a.withStoreAndConfig(ctx, func(s *store.Store, _ *config.Config) error { return use(s) })
}

// withStoreAndConfig also passes on the config, which has its policy and people and no accounts.
func (a *app) withStoreAndConfig(ctx context.Context, use func(*store.Store, *config.Config) error) error {
	cfg, err := a.loadConfig(config.Env{PolicyOnly: true, WithStore: true})
	if err != nil {
		return err
	}
	dir, err := a.ownStateDir()
	if err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(dir, store.SQLiteFile)); errors.Is(err, fs.ErrNotExist) && cfg.Store.URL == "" {
		fmt.Fprintf(os.Stderr, "bot: there was no store in %s, so this makes one. For a gateway that has run before, use its user, --state-dir and --config.\n", mask.Line(dir))
	}
	s, err := server.OpenStore(ctx, cfg, dir, slog.Default())
	if err != nil {
		return err
	}
	defer s.Close()
	return use(s, cfg)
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
