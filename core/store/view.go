package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5/stdlib"

	"approvalbot/core/store/audit"
)

// View reads a store as it is, beside any gateway. It never creates or migrates one.
type View struct{ db *sql.DB }

// ViewSQLite opens the store or backup in a file.
func ViewSQLite(ctx context.Context, file string) (*View, error) {
	path, err := filepath.Abs(file)
	if err == nil {
		_, err = os.Stat(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no store at %s: %w", path, fs.ErrNotExist)
	} else if err != nil {
		return nil, err
	}
	// A read-only connection would leave its journal files behind.
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path}).String()+"?mode=rw&_pragma=busy_timeout(10000)")
	if err != nil {
		return nil, err
	}
	return view(ctx, db, path)
}

// ViewPostgres opens the store at a URL.
func ViewPostgres(ctx context.Context, address string) (*View, error) {
	config, err := parseURL(address)
	if err != nil {
		return nil, err
	}
	// Not pool: its timeouts would cut off an export that is being read slowly.
	return view(ctx, stdlib.OpenDB(*config), "store.url")
}

// view takes over db, even when it fails.
func view(ctx context.Context, db *sql.DB, name string) (*View, error) {
	var format int64
	err := db.QueryRowContext(ctx, "SELECT max(version_id) FROM goose_db_version, head").Scan(&format)
	if err != nil {
		err = fmt.Errorf("%s holds no approvalbot store that can be read: %w", name, err)
	} else {
		err = checkFormat(format)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &View{db}, nil
}

// Close closes the database.
func (v *View) Close() error { return v.db.Close() }

// Events streams the entries from since up to until, as one moment saw them, and returns
// where the log ended then. A zero time is no bound. A row's Body is valid only during visit.
func (v *View) Events(ctx context.Context, since, until time.Time, visit func(audit.Row) error) (head audit.Mark, err error) {
	var c conditions
	if !since.IsZero() {
		c.add("at >= ?", since.UnixMilli())
	}
	if !until.IsZero() {
		c.add("at < ?", until.UnixMilli())
	}
	tx, err := v.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead})
	if err != nil {
		return head, err
	}
	defer tx.Rollback() //nolint:errcheck // it wrote nothing
	if err := tx.QueryRowContext(ctx, "SELECT log_seq, log_hash FROM head").Scan(&head.Seq, &head.Hash); err != nil {
		return head, fmt.Errorf("read where the log ends: %w", err)
	}
	rows, err := tx.QueryContext(ctx, "SELECT seq, at, data, hash FROM events WHERE "+c.String()+" ORDER BY seq", c.args...)
	if err != nil {
		return head, fmt.Errorf("read the log: %w", err)
	}
	defer rows.Close()
	var row audit.Row
	columns := []any{&row.Seq, &row.At, (*sql.RawBytes)(&row.Body), &row.Hash}
	for rows.Next() {
		if err := rows.Scan(columns...); err != nil {
			return head, fmt.Errorf("%w: entry %d cannot be read: %w", audit.ErrBroken, row.Seq, err)
		}
		if err := visit(row); err != nil {
			return head, err
		}
	}
	return head, rows.Err()
}

// Verify checks the hash chain, and that it passes through known if that is set.
func (v *View) Verify(ctx context.Context, known string) (audit.Summary, error) {
	verifier := audit.Verifier{Known: known}
	head, err := v.Events(ctx, time.Time{}, time.Time{}, verifier.Add)
	if err != nil {
		return audit.Summary{}, err
	}
	return verifier.End(head)
}
