package store

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/pressly/goose/v3"
	modernc "modernc.org/sqlite"
)

// SQLiteFile is the database's name in the state folder.
const SQLiteFile = "approvalbot.db"

var sqlite = dialect{
	name:      "sqlite",
	goose:     goose.DialectSQLite3,
	begin:     "BEGIN IMMEDIATE",
	readHead:  selectHead,
	writeHead: updateHead,
	version:   dataVersion,
	now:       "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
	types:     []string{"{{key}}", "INTEGER PRIMARY KEY", "{{bytewise}}", "TEXT"},
	poll:      time.Second,
	exclusive: func(_ context.Context, _ *sql.DB, migrate func() error) error { return migrate() },
}

func dataVersion(conn *sql.Conn) (version uint32, known bool) {
	err := conn.Raw(func(raw any) (err error) {
		version, err = raw.(modernc.FileControl).FileControlDataVersion("main")
		return err
	})
	return version, err == nil
}

// sqliteConnections bounds the page caches, and so memory: the writer and a few readers.
const sqliteConnections = 5

// OpenSQLite opens the store in the state folder, creating both if need be.
func OpenSQLite(ctx context.Context, dir string, log *slog.Logger) (*Store, error) {
	path, err := filepath.Abs(filepath.Join(dir, SQLiteFile))
	if err != nil {
		return nil, err
	}
	if err := createPrivate(path); err != nil {
		return nil, fmt.Errorf("create the store: %w; choose another folder with --state-dir", err)
	}
	// As durable as fsync, without a write of the file's times. A system that lacks it keeps fsync.
	_, _ = modernc.Fdatasync(true)
	// A commit touches a few rows in each of several trees, so small pages halve what it writes. A short
	// journal is soon written over instead of extended, which syncs faster. Only a new file takes the page size.
	dsn := (&url.URL{Scheme: "file", Path: path}).String() + "?_txlock=immediate&_pragma=busy_timeout(10000)" +
		"&_pragma=page_size(2048)&_journal_mode=WAL&_pragma=wal_autocheckpoint(1000)" +
		"&_pragma=synchronous(FULL)&_pragma=fullfsync(1)&_pragma=foreign_keys(1)"
	db, err := sql.Open("sqlite", dsn)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(sqliteConnections)
	db.SetMaxIdleConns(sqliteConnections)
	s, err := open(ctx, db, sqlite, log)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	s.shared = sync.OnceValues(func() (*sql.DB, error) {
		db, err := sql.Open("sqlite", dsn)
		if err == nil {
			s.onClose(db.Close)
		}
		return db, err
	})
	return s, nil
}

// createPrivate makes the file before SQLite does, which gives its journals the same mode.
// It never opens an existing one: closing it would drop this process's locks on it.
func createPrivate(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if os.IsExist(err) {
		return nil
	}
	if err != nil {
		return err
	}
	return f.Close()
}
