package main

import (
	"context"
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"approvalbot/core/server"
	"approvalbot/core/store"
)

func (a *app) storeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "move",
		Short: "Move the SQLite store into the empty PostgreSQL database that store.url names",
		Long: "Move the SQLite store, chat keys included, into the empty PostgreSQL database that store.url names.\n" +
			"Stop the gateway and set store.url first. The copy is compared with the original, which is kept in the state folder.",
		Args: takes(0, 0),
	}
	out := withOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		url, dir, err := a.storePlace()
		if err != nil {
			return err
		}
		if url == "" {
			return &exitError{exitConfig, errors.New("there is nowhere to move to; set store.url in the config to an empty PostgreSQL database")}
		}
		if err := withView(ctx, "", dir, func(*store.View) error { return nil }); err != nil {
			return err
		}
		if _, err := a.ownStateDir(); err != nil {
			return err
		}
		unlock, err := server.LockState(dir)
		if err != nil {
			return err
		}
		defer unlock() //nolint:errcheck // the process is about to end
		moved, err := store.Move(ctx, dir, url, slog.Default(), func(s *store.Store) error { return createChatTables(ctx, s) })
		if err != nil {
			return err
		}
		return out.line(moved, "Moved %d rows of %d tables, and found the copy equal. The SQLite store is now in %s.", moved.Rows, moved.Tables, moved.Kept)
	}
	return group("store", "Change where the store is", cmd)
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
