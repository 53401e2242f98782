package main

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"approvalbot/core/approval"
	"approvalbot/core/config"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
)

func (a *app) auditCommand() *cobra.Command {
	return group("audit", "Export and verify the event log, where the gateway's store is", a.auditExportCommand(), a.auditVerifyCommand())
}

// storePlace returns the config's store.url, which is empty for SQLite, and the state folder.
func (a *app) storePlace() (url, dir string, err error) {
	cfg, err := a.loadConfig(config.Env{PolicyOnly: true, WithStore: true})
	if err != nil {
		return "", "", err
	}
	dir, err = a.stateDir()
	return string(cfg.Store.URL), dir, err
}

// withView is withStore for a command that only reads, and to which no store is an error.
func withView(ctx context.Context, url, dir string, use func(*store.View) error) (err error) {
	var view *store.View
	if url != "" {
		view, err = store.ViewPostgres(ctx, url)
		if errors.Is(err, store.ErrBadURL) {
			err = &exitError{exitConfig, err}
		}
	} else {
		view, err = store.ViewSQLite(ctx, filepath.Join(dir, store.SQLiteFile))
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%w; run this as the gateway's user, with its --state-dir and --config", err)
		}
	}
	if err != nil {
		return err
	}
	defer view.Close()
	return use(view)
}

func (a *app) withLog(ctx context.Context, use func(*store.View) error) error {
	url, dir, err := a.storePlace()
	if err != nil {
		return err
	}
	return withView(ctx, url, dir, use)
}

// moment is a flag that holds a point in time.
type moment struct{ at time.Time }

func (m *moment) Set(text string) error {
	var ago approval.Duration
	if ago.Set(text) == nil {
		m.at = time.Now().Add(-time.Duration(ago))
	} else if day, err := time.ParseInLocation(time.DateOnly, text, time.Local); err == nil {
		m.at = day
	} else if m.at.UnmarshalText([]byte(text)) != nil {
		return errors.New("write how long ago (7d), a day (2027-01-02) or a time with its zone (2027-01-02T15:04:05Z)")
	}
	return nil
}

func (*moment) String() string { return "" }
func (*moment) Type() string   { return "time" }

func (a *app) auditExportCommand() *cobra.Command {
	var since, until moment
	var format string
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Print the log, oldest first, as JSON Lines or CSV",
		Example: "  bot audit export --since 7d\n  bot audit export --format csv --since 2027-01-01 --until 2027-02-01 > january.csv",
		Args:    takes(0, 0),
	}
	flags := cmd.Flags()
	flags.Var(&since, "since", "only from then on: how long ago (7d), a day's start (2027-01-02) or a time (2027-01-02T15:04:05Z)")
	flags.Var(&until, "until", "only before then")
	flags.StringVar(&format, "format", "jsonl", "jsonl or csv")
	flags.Bool("json", false, "the same as --format jsonl")
	cmd.MarkFlagsMutuallyExclusive("format", "json")
	completeWith(cmd, "format", "jsonl", "csv")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		export := map[string]func(io.Writer) audit.Exporter{"jsonl": audit.JSONLines, "csv": audit.CSV}[strings.ToLower(format)]
		if export == nil {
			return usage("--format must be jsonl or csv")
		}
		if !until.at.IsZero() && !since.at.Before(until.at) {
			return usage("--since must be earlier than --until")
		}
		return a.withLog(cmd.Context(), func(log *store.View) error {
			out := export(cmd.OutOrStdout())
			_, err := log.Events(cmd.Context(), since.at, until.at, out.Write)
			return cmp.Or(err, out.Flush())
		})
	}
	return cmd
}

func (a *app) auditVerifyCommand() *cobra.Command {
	var known string
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check that no entry was altered, removed or moved",
		Long: "Check that no entry of the log was altered, removed or moved, and print the hash at its head.\n" +
			"Whoever can write the store can also compute every hash anew. To catch that, keep the head elsewhere and pass it next time.",
		Example: "  bot audit verify\n  bot audit verify --head \"$(cat last-head)\"",
		Args:    takes(0, 0),
	}
	cmd.Flags().StringVar(&known, "head", "", "an earlier head `hash` that the log must still hold")
	out := withOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		const hashBytes = 32
		hash, err := hex.DecodeString(strings.TrimSpace(known))
		if cmd.Flags().Changed("head") && (err != nil || len(hash) != hashBytes) {
			return usage("--head must be the 64 hex digits that an earlier verify printed")
		}
		return a.withLog(cmd.Context(), func(log *store.View) error {
			summary, err := log.Verify(cmd.Context(), hex.EncodeToString(hash))
			if err != nil {
				return err
			}
			return out.line(summary, "The log is intact. Entries: %d, pruned: %d.\nHead: %s", summary.Entries, summary.Pruned, summary.Head)
		})
	}
	return cmd
}
