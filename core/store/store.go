// Package store keeps the gateway's state. It is the truth: nothing is
// acknowledged before it is synced here.
//
// All writes, from every process, are serialized. A write can therefore read,
// decide and change without racing, and the event log has one order, which
// doubles as the feed that wakes waiters on every replica.
package store

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/pressly/goose/v3"
	"github.com/segmentio/encoding/json"
)

// dialect is all that differs between the databases.
type dialect struct {
	name  string
	goose goose.Dialect
	// begin opens a write, and readHead then shuts out every other writer.
	begin, readHead string
	// writeHead also tells the other processes, where the database can.
	writeHead string
	// version, where the database has one at no cost, changes with each commit that a connection has seen.
	version func(*sql.Conn) (_ uint32, known bool)
	// now is the database's clock, in Unix milliseconds.
	now string
	// types fills the placeholders in the migrations.
	types []string
	// poll is how often to look for other processes' writes.
	poll time.Duration
	// patience, if set, bounds each statement, since a server can go silent.
	patience time.Duration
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
	// shared opens the pool that Database returns.
	shared func() (*sql.DB, error)
	// closers run in reverse order.
	closers []func() error
	mu      sync.Mutex
}

// open migrates db and starts its writer. It takes over db, even when it fails.
func open(ctx context.Context, db *sql.DB, d dialect, log *slog.Logger) (*Store, error) {
	s := &Store{db: db, dialect: d, log: log, closers: []func() error{db.Close}}
	s.Reader = Reader{q: &statements{on: db, patience: d.patience}, recent: new(recent)}
	if err := d.exclusive(ctx, db, func() error { return migrate(ctx, db, d) }); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	w, err := startWriter(ctx, s)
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

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error {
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
type Reader struct {
	q      *statements
	recent *recent
	inTx   bool
}

// statements prepares each query once, on a pool or on the writer's connection.
type statements struct {
	on interface {
		PrepareContext(context.Context, string) (*sql.Stmt, error)
	}
	cache    sync.Map
	patience time.Duration
	// failed, if set, hears of every error, since one spoils an open transaction.
	failed func(error)
}

// bound returns the context for one statement. The caller's cancellation is left
// out: it would cost two goroutines a query, and queries are short.
func (s *statements) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if ctx = context.WithoutCancel(ctx); s.patience == 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, s.patience)
}

func (s *statements) get(ctx context.Context, query string) (*sql.Stmt, error) {
	if stmt, ok := s.cache.Load(query); ok {
		return stmt.(*sql.Stmt), nil
	}
	stmt, err := s.on.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	if first, raced := s.cache.LoadOrStore(query, stmt); raced {
		return first.(*sql.Stmt), stmt.Close()
	}
	return stmt, nil
}

func (s *statements) close() {
	for _, stmt := range s.cache.Range {
		_ = stmt.(*sql.Stmt).Close() // its connection is being dropped
	}
}

func (s *statements) wrap(err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("store: %w", err)
	if s.failed != nil {
		s.failed(err)
	}
	return err
}

// exec returns how many rows the statement changed.
func (s *statements) exec(ctx context.Context, query string, args ...any) (int64, error) {
	ctx, cancel := s.bound(ctx)
	defer cancel()
	stmt, err := s.get(ctx, query)
	if err != nil {
		return 0, s.wrap(err)
	}
	result, err := stmt.ExecContext(ctx, escapeArgs(args)...)
	if err != nil {
		return 0, s.wrap(err)
	}
	n, err := result.RowsAffected()
	return n, s.wrap(err)
}

// each calls visit on every row.
func (s *statements) each(ctx context.Context, query string, args []any, visit func(*sql.Rows) error) error {
	ctx, cancel := s.bound(ctx)
	defer cancel()
	stmt, err := s.get(ctx, query)
	if err != nil {
		return s.wrap(err)
	}
	rows, err := stmt.QueryContext(ctx, escapeArgs(args)...)
	if err != nil {
		return s.wrap(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return s.wrap(err)
		}
	}
	return s.wrap(rows.Err())
}

// all collects what scan makes of each row.
func all[T any](ctx context.Context, r Reader, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	var items []T
	err := r.q.each(ctx, query, args, func(rows *sql.Rows) error {
		item, err := scan(rows)
		items = append(items, item)
		return err
	})
	return items, err
}

// one returns the first row, or the zero value when there is none.
func one[T any](ctx context.Context, r Reader, scan func(*sql.Rows) (T, error), query string, args ...any) (item T, err error) {
	items, err := all(ctx, r, scan, query, args...)
	if err == nil && len(items) > 0 {
		item = items[0]
	}
	return item, err
}

func scanValue[T any](rows *sql.Rows) (value T, err error) {
	err = rows.Scan(&value)
	return value, err
}

func scanTime(rows *sql.Rows) (time.Time, error) {
	at, err := scanValue[int64](rows)
	return time.UnixMilli(at), err
}

// scanJSON decodes the last column into a new T, after scanning the others into before.
func scanJSON[T any](rows *sql.Rows, value *T, before ...any) (*T, error) {
	var data sql.RawBytes
	if err := rows.Scan(append(before, &data)...); err != nil {
		return nil, err
	}
	return value, json.Unmarshal(data, value)
}

func scanData[T any](rows *sql.Rows) (*T, error) { return scanJSON(rows, new(T)) }

func encode(value any) (string, error) {
	data, err := json.Marshal(value)
	if !utf8.Valid(data) { // only a json.RawMessage can bring that about
		data = bytes.ToValidUTF8(data, []byte("\uFFFD"))
	}
	return string(data), err
}

// orNull stores the zero value as NULL, which keeps the row out of partial indexes.
func orNull[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

func millis(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UnixMilli()
}

// ErrClosed is the answer to a write after Close.
var ErrClosed = fmt.Errorf("store: %w", fs.ErrClosed)
