// Package store keeps the gateway's state in SQLite or PostgreSQL. Nothing is
// acknowledged before it is synced here.
//
// All writes, from every process, are serialized. A write can therefore read,
// decide and change without racing, and the event log has one order. The log
// doubles as the feed that wakes waiters on every replica.
//
// A row's data column holds its whole record as JSON. The other columns repeat
// what queries filter or sort on. The store has no rule of who may see what:
// a caller that lists records passes its own.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"
	"time"

	"github.com/pressly/goose/v3"
)

// dialect is all that differs between the databases.
type dialect struct {
	name  string
	goose goose.Dialect
	// begin opens a write, and readHead then shuts out every other writer.
	begin, readHead string
	// writeHead also tells the other processes, where the database can.
	writeHead string
	// now is the database's clock, in Unix milliseconds.
	now string
	// placeholders lists each {{name}} in the migrations, followed by its text.
	placeholders []string
	// remote means that a result costs a round trip, so that a write does better to guess it. See Tx.guess.
	remote bool
	// poll is how often to look for other processes' writes.
	poll time.Duration
	// timeout, if set, bounds each statement, since a server can go silent.
	timeout time.Duration
	// exclusive keeps two processes from migrating at once.
	exclusive func(ctx context.Context, db *sql.DB, migrate func() error) error
}

// Store is an open database. Its Reader methods see the last commit.
type Store struct {
	Reader
	db      *sql.DB
	dialect dialect
	log     *slog.Logger
	writer  *writer
	pool    *statements
	// checkStorage returns an error once commits no longer reach lasting storage.
	checkStorage func() error
	// shared opens the pool that Database returns.
	shared func() (*sql.DB, error)
	// closers run in reverse order.
	closers []func() error
	mu      sync.Mutex
}

// open migrates db and starts its writer, which gets its connections from connect.
// It takes over db, even when it fails.
func open(ctx context.Context, db *sql.DB, d dialect, log *slog.Logger, connect connector) (*Store, error) {
	s := &Store{db: db, dialect: d, log: log, closers: []func() error{db.Close}, checkStorage: func() error { return nil }}
	s.pool = &statements{on: db, timeout: d.timeout}
	s.Reader = Reader{q: s.pool}
	if err := d.exclusive(ctx, db, func() error { return migrate(ctx, db, d) }); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	w, err := startWriter(ctx, s, connect)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	s.writer = w
	s.onClose(w.stop)
	return s, nil
}

func (s *Store) onClose(f func() error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closers = append(s.closers, f)
}

// Close finishes the write in progress and closes the database.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var errs []error
	for i := len(s.closers) - 1; i >= 0; i-- {
		errs = append(errs, s.closers[i]())
	}
	s.closers = nil
	return errors.Join(errs...)
}

// Ping returns an error unless the database answers and would keep a write.
func (s *Store) Ping(ctx context.Context) error {
	if err := s.checkStorage(); err != nil {
		return err
	}
	_, err := s.head(ctx, selectHead)
	return err
}

// Shared reports whether other gateways can be using the same store.
func (s *Store) Shared() bool { return s.dialect.name == postgres.name }

// Database returns a pool for libraries that keep their own tables, and its dialect.
func (s *Store) Database(context.Context) (*sql.DB, string, error) {
	db, err := s.shared()
	return db, s.dialect.name, err
}

// Reader holds the queries. A Store's sees the last commit, and a Tx's its own changes too.
type Reader struct{ q querier }

// ErrClosed is the answer to a write after Close.
var ErrClosed = fmt.Errorf("store: %w", fs.ErrClosed)
