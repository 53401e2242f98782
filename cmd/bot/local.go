package main

import (
	"context"
	"log/slog"
	"os/user"

	"approvalbot/core/approval"
	"approvalbot/core/config"
	"approvalbot/core/gateway"
	"approvalbot/core/paths"
	"approvalbot/core/store"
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

// withStore opens the gateway's store for use, whether or not a gateway is running.
func (a *app) withStore(ctx context.Context, use func(*store.Store) error) error {
	cfg, err := a.loadConfig(config.Env{PolicyOnly: true, WithStore: true})
	if err != nil {
		return err
	}
	dir, err := a.stateDir()
	if err != nil {
		return err
	}
	s, err := gateway.OpenStore(ctx, cfg, dir, slog.Default())
	if err != nil {
		return err
	}
	defer s.Close()
	return use(s)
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
