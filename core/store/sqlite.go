package store

import (
	"context"
	"database/sql"
	"errors"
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
	now:       "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
	placeholders: []string{
		"{{key}}", "INTEGER PRIMARY KEY", "{{bytewise}}", "TEXT", "{{json}}", "data", "{{line feed}}", "char(10)",
		"{{search tables}}", `
			CREATE VIRTUAL TABLE search_approvals USING fts5(text, tokenize = 'trigram', detail = none, columnsize = 0);
			CREATE VIRTUAL TABLE search_events USING fts5(text, tokenize = 'trigram', detail = none, columnsize = 0);`,
	},
	poll:      time.Second,
	exclusive: func(_ context.Context, _ *sql.DB, migrate func() error) error { return migrate() },
}

// sqliteConnections bounds the page caches, and so memory: the writer, watchFiles and a few readers.
const sqliteConnections = 6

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
	s, err := open(ctx, db, sqlite, log, func(ctx context.Context) (connection, error) {
		conn, err := db.Conn(ctx)
		return &sqliteConnection{statements{on: conn}, conn}, err
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if err := s.watchFiles(ctx, path, path+"-wal"); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), s.Close())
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

// watchFiles makes writes fail once one of the files has been deleted or replaced.
// SQLite would go on writing to the nameless file, and lose it all at the next start.
func (s *Store) watchFiles(ctx context.Context, paths ...string) error {
	// SQLite itself deletes the journal when its last connection closes, so one stays open.
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	s.onClose(conn.Close)
	if _, err := conn.ExecContext(ctx, selectHead); err != nil {
		return err
	}
	opened := make([]os.FileInfo, len(paths))
	for i, path := range paths {
		opened[i], err = os.Stat(path)
		if err != nil {
			return err
		}
	}
	s.checkStorage = func() error {
		for i, path := range paths {
			current, err := os.Stat(path)
			if err != nil || !os.SameFile(current, opened[i]) {
				return fmt.Errorf("store: %s has been deleted, moved or replaced; put it back, or restart the gateway", path)
			}
		}
		return nil
	}
	return nil
}

// sqliteConnection runs each statement at once, since that costs no round trip.
type sqliteConnection struct {
	statements
	conn *sql.Conn
}

func (c *sqliteConnection) send(ctx context.Context, s statement) error {
	n, err := c.execCount(ctx, s.query, s.args...)
	if err != nil {
		return err
	}
	return wrap(s.checkCount(n))
}

func (c *sqliteConnection) flush(context.Context) error { return nil }

func (c *sqliteConnection) rollback(ctx context.Context) error {
	_, err := c.execCount(ctx, "ROLLBACK")
	return err
}

func (c *sqliteConnection) close() {
	for _, stmt := range c.cache.Range {
		_ = stmt.(*sql.Stmt).Close() // its connection is being dropped
	}
	discard(c.conn)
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
