package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"approvalbot/core/client"
	"approvalbot/core/config"
	"approvalbot/core/mask"
	"approvalbot/core/server"
	"approvalbot/core/wire"
	"approvalbot/internal/paths"
	"approvalbot/internal/service"
)

// serviceStartTimeout is how long bot service install waits for the gateway, which may have a store to migrate.
const serviceStartTimeout = 30 * time.Second

// userService is the gateway's service for one state folder.
type userService struct {
	*service.Manager
	app      *app
	stateDir string
}

func (a *app) userService(ctx context.Context) (*userService, error) {
	dir, err := a.ownStateDir()
	if err != nil {
		return nil, err
	}
	manager, err := service.Find(ctx, dir)
	return &userService{Manager: manager, app: a, stateDir: dir}, err
}

func (a *app) serviceCommand() *cobra.Command {
	command := func(use, short string, run func(*userService, context.Context, io.Writer) error) *cobra.Command {
		return &cobra.Command{Use: use, Short: short, Args: takes(0, 0), RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := a.userService(cmd.Context())
			if err != nil {
				return err
			}
			return run(s, cmd.Context(), cmd.OutOrStdout())
		}}
	}
	return group("service", "Keep the gateway running for this user, with systemd or launchd",
		command("install", "Start the gateway now, at each login and after a crash. Run it again to restart it", (*userService).install),
		command("status", "Exit 0 if the service is running and the gateway answers", (*userService).status),
		command("uninstall", "Stop the service and remove it. The config and the store stay", (*userService).uninstall))
}

func (s *userService) install(ctx context.Context, w io.Writer) error {
	envFile := service.EnvironmentFile(s.stateDir)
	saved, _ := service.ReadEnvironment(envFile) // without it, the config names any variable that is missing
	cfg, err := s.app.loadConfig(config.Env{Getenv: saved.Getenv})
	if err != nil {
		return err
	}
	program, err := paths.Self()
	if err != nil {
		return err
	}
	if !s.Loaded(ctx) {
		unlock, err := server.LockState(s.stateDir)
		if err != nil {
			return err
		}
		if err := unlock(); err != nil {
			return err
		}
	}
	env := saved.Capture(cfg.SecretEnv)
	if err := env.Save(envFile); err != nil {
		return err
	}
	argv := []string{program, "serve", "--state-dir", s.stateDir, "--env-file", envFile}
	if cfg.Path != "" {
		argv = append(argv, "--config", cfg.Path)
	}
	if err := s.Install(ctx, argv); err != nil {
		return err
	}
	_, err = client.Persist(ctx, time.Now().Add(serviceStartTimeout), func() (wire.Status, error) { return localStatus(ctx, s.stateDir) })
	if err != nil {
		return fmt.Errorf("the service is installed, but the gateway does not answer. For the cause, run: %s", s.Logs)
	}
	fmt.Fprintf(w, "The gateway is running. It starts when you log in, and again after a crash.\nIts log: %s\n", mask.Line(s.Logs))
	if len(env) > 0 {
		fmt.Fprintf(w, "Saved for it, privately: %s. After one changes, run bot service install again.\n", mask.Line(strings.Join(env.Names(), ", ")))
	}
	return nil
}

func (s *userService) status(ctx context.Context, w io.Writer) error {
	if !s.Installed() {
		return errors.New("the service is not installed; run bot service install")
	}
	if _, err := localStatus(ctx, s.stateDir); err != nil || !s.Loaded(ctx) {
		return &exitError{exitUnreachable, fmt.Errorf("the service is installed but not running. For the cause, run: %s\nTo start it: bot service install", s.Logs)}
	}
	fmt.Fprintf(w, "The gateway is running, as %s says.\nIts log: %s\n", mask.Line(s.Path), mask.Line(s.Logs))
	return nil
}

func (s *userService) uninstall(ctx context.Context, w io.Writer) error {
	if err := s.Uninstall(ctx); err != nil {
		return err
	}
	if err := os.Remove(service.EnvironmentFile(s.stateDir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	fmt.Fprintln(w, "The service is removed. Hooks refuse every call until a gateway runs again.")
	return nil
}

// offerService asks whether to install the service, where there is a manager for it. It reports whether it did.
func (s *setup) offerService(ctx context.Context) (bool, error) {
	if !s.service && s.in == nil {
		return false, nil
	}
	manager, err := s.userService(ctx)
	if s.service && err != nil {
		return false, err
	}
	wanted := s.service
	if !wanted && err == nil {
		wanted, _ = s.confirm(ctx, "\nKeep the gateway running, as a service that starts when you log in?") // stopping here is a no
	}
	if !wanted {
		return false, nil
	}
	err = manager.install(ctx, s)
	return err == nil, err
}
