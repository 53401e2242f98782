package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"approvalbot/core"
	"approvalbot/core/server"
	"approvalbot/core/store"
)

// sqliteDir returns the state folder, unless the store is elsewhere.
func (a *app) sqliteDir(instead string) (string, error) {
	cfg, dir, err := a.installation(forStore)
	if err == nil && cfg.Store.URL != "" {
		return "", &exitError{exitConfig, fmt.Errorf("store.url selects PostgreSQL, and this command is for SQLite; use %s", instead)}
	}
	return dir, err
}

func (a *app) backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "backup FILE",
		Short:   "Copy the SQLite store to a private file, while the gateway runs or not",
		Example: "  bot backup approvalbot-$(date +%F).db",
		Args:    takes(1, 1),
	}
	force := cmd.Flags().Bool("force", false, "replace FILE if it exists")
	return printing(cmd, func(ctx context.Context, args []string, out *output) error {
		ctx, stop := interruptible(ctx)
		defer stop()
		dir, err := a.sqliteDir("pg_dump")
		if err != nil {
			return err
		}
		file := args[0]
		if err := checkBackupName(file, dir, *force); err != nil {
			return err
		}
		view, err := viewSQLite(ctx, dir)
		if err != nil {
			return err
		}
		defer view.Close()
		if err := view.Backup(ctx, file); err != nil {
			return fmt.Errorf("write %s: %w", file, err)
		}
		return out.line(struct {
			File string `json:"file"`
		}{file}, "Backed up to %s. It holds chat keys, so keep it private.", file)
	})
}

func checkBackupName(file, stateDir string, force bool) error {
	folder, err := os.Stat(filepath.Dir(file))
	if err != nil {
		return usage("%v; choose a folder that exists", err)
	}
	if state, err := os.Stat(stateDir); err == nil && os.SameFile(folder, state) && strings.HasPrefix(strings.ToLower(filepath.Base(file)), store.SQLiteFile) {
		return usage("%s is a name that the store itself uses; choose another", file)
	}
	switch existing, err := os.Lstat(file); {
	case file == "-" || file == "" || (err == nil && !existing.Mode().IsRegular()):
		return usage("a backup goes to a plain file, and %q is none; name one", file)
	case err == nil && !force:
		return usage("%s exists; choose another name, or replace it with --force", file)
	}
	return nil
}

type restoreResult struct {
	core.Restoration
	Kept string `json:"kept,omitempty"`
}

func (a *app) restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Replace the SQLite store with a backup, while the gateway is stopped",
		Long: "Replace the SQLite store with a backup, after checking it. The old store is kept in the state folder.\n" +
			"The backup's pending requests are cancelled, its allowances cannot be redeemed, and the gateway starts frozen.",
		Example: "  bot restore approvalbot-2027-01-02.db",
		Args:    takes(1, 1),
	}
	text := func(w io.Writer, result restoreResult) {
		fmt.Fprintf(w, "Restored. Pending requests cancelled: %d. Tokens and grants revoked again: %d.\n", result.Cancelled, result.Revoked)
		if result.Kept != "" {
			fmt.Fprintf(w, "The old store is in %s.\n", result.Kept)
		}
		fmt.Fprintln(w, "The gateway will start frozen. Check `bot token list`, start it, check `bot grants list`, then run `bot unfreeze`.")
	}
	return reporting(cmd, text, func(ctx context.Context, args []string) (restoreResult, error) {
		return a.restore(ctx, args[0], cmd.ErrOrStderr())
	})
}

func (a *app) restore(ctx context.Context, file string, warnings io.Writer) (result restoreResult, err error) {
	ctx, stop := interruptible(ctx)
	defer stop()
	dir, err := a.sqliteDir("pg_restore")
	if err != nil {
		return result, err
	}
	if _, err := a.ownStateDir(); err != nil {
		return result, err
	}
	live := filepath.Join(dir, store.SQLiteFile)
	if given, err := os.Stat(file); err == nil {
		if current, err := os.Stat(live); err == nil && os.SameFile(given, current) {
			return result, usage("%s is the store itself; name a backup", file)
		}
	}
	backup, err := store.ViewSQLite(ctx, file)
	if err != nil {
		return result, err
	}
	defer backup.Close()
	unlock, err := server.LockState(dir)
	if err != nil {
		return result, err
	}
	defer unlock() //nolint:errcheck // the process is about to end

	var since core.Revocations
	old, err := store.ViewSQLite(ctx, live)
	if err == nil {
		since, err = core.ReadRevocations(ctx, old)
		err = errors.Join(err, old.Close())
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		fmt.Fprintf(warnings, "bot: the old store cannot say all that was revoked since the backup: %v\n", err)
	}
	result.Kept, err = store.Restore(ctx, backup, dir, slog.Default(), func(s *store.Store) (err error) {
		result.Restoration, err = core.CloseRestored(ctx, s, slog.Default(), localActor(), since)
		return err
	})
	return result, err
}
