package main

import (
	"context"
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"approvalbot/core/server"
	"approvalbot/core/store"
)

func (a *app) storeMoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "move",
		Short: "Move the SQLite store into the empty PostgreSQL database that store.url names",
		Long: "Move the SQLite store, chat keys included, into the empty PostgreSQL database that store.url names.\n" +
			"Stop the gateway and set store.url first. The copy is compared with the original, which is kept in the state folder.",
		Args: takes(0, 0),
	}
	return printing(cmd, func(ctx context.Context, _ []string, out *output) error {
		ctx, stop := interruptible(ctx)
		defer stop()
		cfg, dir, err := a.installation(forStore)
		if err != nil {
			return err
		}
		if cfg.Store.URL == "" {
			return &exitError{exitConfig, errors.New("there is nowhere to move to; set store.url in the config to an empty PostgreSQL database")}
		}
		view, err := viewSQLite(ctx, dir)
		if err != nil {
			return err
		}
		view.Close()
		if _, err := a.ownStateDir(); err != nil {
			return err
		}
		unlock, err := server.LockState(dir)
		if err != nil {
			return err
		}
		defer unlock() //nolint:errcheck // the process is about to end
		moved, err := store.Move(ctx, dir, string(cfg.Store.URL), slog.Default(), func(s *store.Store) error { return createChatTables(ctx, s) })
		if err != nil {
			return err
		}
		return out.line(moved, "Moved %d rows of %d tables, and found the copy equal. The SQLite store is now in %s.", moved.Rows, moved.Tables, moved.Kept)
	})
}

func createChatTables(ctx context.Context, s *store.Store) error {
	db, dialect, err := s.Database(ctx)
	for _, platform := range platforms {
		if err == nil && platform.CreateTables != nil {
			err = platform.CreateTables(ctx, db, dialect)
		}
	}
	return err
}
