package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"approvalbot/core/mask"
	"approvalbot/core/server"
	"approvalbot/core/server/terminal"
	"approvalbot/internal/paths"
	"approvalbot/internal/service"
)

func (a *app) serveCommand() *cobra.Command {
	var level, envFile string
	var jsonLog bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the gateway",
		Long: "Run the gateway. It needs no config. On a terminal it shows each request and takes your answer.\n" +
			"SIGHUP reloads the config. Pending requests outlast a stop or a crash.",
		Example: "  bot serve\n  bot serve --config /etc/approvalbot/config.json5 --log-json",
		Args:    takes(0, 0),
	}
	cmd.Flags().StringVar(&level, "log-level", "info", "debug, info, warn or error")
	cmd.Flags().BoolVar(&jsonLog, "log-json", false, "log as JSON lines")
	cmd.Flags().StringVar(&envFile, "env-file", "", "take variables from the JSON `file` that bot service install wrote")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var least slog.Level
		if least.UnmarshalText([]byte(level)) != nil {
			return usage("--log-level must be debug, info, warn or error")
		}
		var handler slog.Handler = slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: least})
		if jsonLog {
			handler = slog.NewJSONHandler(mask.JSONWriter(os.Stderr), &slog.HandlerOptions{Level: least})
		}
		if envFile != "" {
			if err := service.LoadEnvironment(envFile); err != nil {
				return &exitError{exitConfig, err}
			}
		}
		return a.serve(cmd.Context(), slog.New(handler), !jsonLog)
	}
	return cmd
}

func (a *app) serve(ctx context.Context, log *slog.Logger, greet bool) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)

	o := server.Options{Version: buildVersion(), Platforms: platforms, Log: log}
	var err error
	o.StateDir, err = a.stateDir()
	if err != nil {
		return err
	}
	o.FindConfig = func() (string, error) { return paths.Find(a.configFlag) }
	g, err := server.Start(ctx, o)
	if err != nil {
		return err
	}
	attended := terminal.Foreground(os.Stdin) && terminal.Foreground(os.Stdout)
	if attended {
		if err := terminal.Attach(ctx, g.Router, osUser(), os.Stdin, os.Stdout); err != nil {
			log.Warn("this terminal cannot take requests", "err", err)
		}
	}
	log.Info("listening", "url", g.URL, "state", o.StateDir, "config", g.Router.Config().Path, "version", o.Version)
	if greet && len(g.Router.Config().Accounts) == 0 {
		fmt.Fprint(os.Stderr, nextSteps(attended))
	}
	for {
		select {
		case <-reload:
			if err := g.Reload(ctx); err != nil {
				log.Error("the config was not reloaded, and the old one stays in force", "err", err)
			} else {
				log.Info("config reloaded")
			}
		case <-ctx.Done():
			stop() // a second signal ends the process at once
			log.Info("stopping")
			return g.Close()
		}
	}
}

func nextSteps(attended bool) string {
	where := "This is not a terminal, so requests are denied until a console or a chat can take them."
	if attended {
		where = "Requests appear here for you to answer."
	}
	return "\nNo chat is connected. " + where + ` From another terminal:

  bot run -- touch hello   ask for approval, then run
  bot init                 connect Telegram, Discord, Slack or another chat
  bot console              answer in a browser

`
}
