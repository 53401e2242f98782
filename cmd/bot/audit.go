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
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
)

// viewSQLite opens the store of a state folder for a command that only reads, and to which no store is an error.
func viewSQLite(ctx context.Context, dir string) (*store.View, error) {
	view, err := store.ViewSQLite(ctx, filepath.Join(dir, store.SQLiteFile))
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w; run this as the gateway's user, with its --state-dir and --config", err)
	}
	return view, err
}

// viewStore is viewSQLite for whichever store the config selects.
func (a *app) viewStore(ctx context.Context) (*store.View, error) {
	cfg, dir, err := a.installation(forStore)
	if err != nil {
		return nil, err
	}
	if cfg.Store.URL == "" {
		return viewSQLite(ctx, dir)
	}
	view, err := store.ViewPostgres(ctx, string(cfg.Store.URL))
	if errors.Is(err, store.ErrBadURL) {
		err = &exitError{exitConfig, err}
	}
	return view, err
}

// timeFlag is a flag that holds a point in time.
type timeFlag struct{ at time.Time }

func (m *timeFlag) Set(text string) error {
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

func (*timeFlag) String() string { return "" }
func (*timeFlag) Type() string   { return "time" }

func (a *app) auditExportCommand() *cobra.Command {
	var since, until timeFlag
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Print the log, oldest first, as JSON Lines or CSV",
		Example: "  bot audit export --since 7d\n  bot audit export --format csv --since 2027-01-01 --until 2027-02-01 > january.csv",
		Args:    takes(0, 0),
	}
	flags := cmd.Flags()
	flags.Var(&since, "since", "only from then on: how long ago (7d), a day's start (2027-01-02) or a time (2027-01-02T15:04:05Z)")
	flags.Var(&until, "until", "only before then")
	format := flags.String("format", "jsonl", "jsonl or csv")
	flags.Bool("json", false, "the same as --format jsonl")
	cmd.MarkFlagsMutuallyExclusive("format", "json")
	completeWith(cmd, "format", "jsonl", "csv")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		export := map[string]func(io.Writer) audit.Exporter{"jsonl": audit.JSONLines, "csv": audit.CSV}[strings.ToLower(*format)]
		if export == nil {
			return usage("--format must be jsonl or csv")
		}
		if !until.at.IsZero() && !since.at.Before(until.at) {
			return usage("--since must be earlier than --until")
		}
		log, err := a.viewStore(cmd.Context())
		if err != nil {
			return err
		}
		defer log.Close()
		out := export(cmd.OutOrStdout())
		_, err = log.Events(cmd.Context(), since.at, until.at, out.Write)
		return cmp.Or(err, out.Flush())
	}
	return cmd
}

func (a *app) auditVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check that no entry was altered, removed or moved",
		Long: "Check that no entry of the log was altered, removed or moved, and print the hash at its head.\n" +
			"Whoever can write the store can also compute every hash anew. To catch that, keep the head elsewhere and pass it next time.",
		Example: "  bot audit verify\n  bot audit verify --head \"$(cat last-head)\"",
		Args:    takes(0, 0),
	}
	known := cmd.Flags().String("head", "", "an earlier head `hash` that the log must still hold")
	text := func(w io.Writer, summary audit.Summary) {
		fmt.Fprintf(w, "The log is intact. Entries: %d, pruned: %d.\nHead: %s\n", summary.Entries, summary.Pruned, summary.Head)
	}
	return reporting(cmd, text, func(ctx context.Context, _ []string) (none audit.Summary, _ error) {
		const hashBytes = 32
		hash, err := hex.DecodeString(strings.TrimSpace(*known))
		if cmd.Flags().Changed("head") && (err != nil || len(hash) != hashBytes) {
			return none, usage("--head must be the 64 hex digits that an earlier verify printed")
		}
		log, err := a.viewStore(ctx)
		if err != nil {
			return none, err
		}
		defer log.Close()
		return log.Verify(ctx, hex.EncodeToString(hash))
	})
}
