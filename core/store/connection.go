package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"
	"time"
)

// row is the current row of a query's result.
type row interface{ Scan(columns ...any) error }

// querier runs queries.
type querier interface {
	// each calls visit on every row. Visit must not run another statement.
	each(ctx context.Context, query string, args []any, visit func(row) error) error
}

// connection is the writer's own. Its statements take effect in the order of the calls.
type connection interface {
	querier
	// send runs a statement now or later. A later call may be the one to return its error.
	send(ctx context.Context, s statement) error
	// flush returns once every statement that was sent has run.
	flush(ctx context.Context) error
	// execCount runs a statement, and returns how many rows it changed.
	execCount(ctx context.Context, query string, args ...any) (int64, error)
	// rollback drops what has not been sent, and undoes the open transaction.
	rollback(ctx context.Context) error
	// close undoes the open transaction, if there is one.
	close()
}

type connector func(context.Context) (connection, error)

// statement is one whose result nobody waits for.
type statement struct {
	query string
	args  []any
	// counted makes it an error to change or select any other number of rows than rows.
	counted bool
	rows    int64
}

var errChanged = errors.New("the record has changed since it was read")

func (s statement) checkCount(rows int64) error {
	if s.counted && rows != s.rows {
		return errChanged
	}
	return nil
}

func wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("store: %w", err)
}

// statements prepares each query once, on a pool or on one connection.
type statements struct {
	on interface {
		PrepareContext(context.Context, string) (*sql.Stmt, error)
	}
	cache   sync.Map
	timeout time.Duration
}

// bound returns the context for one statement. The caller's cancellation is left
// out: it would cost two goroutines a query, and queries are short.
func (s *statements) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx = context.WithoutCancel(ctx)
	if s.timeout == 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, s.timeout)
}

func (s *statements) prepare(ctx context.Context, query string) (*sql.Stmt, error) {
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

// run calls use with the prepared query. A pool finds out that the server has closed an idle
// connection only by using it, and then throws it away, so a call that meets one is made again.
// The statements that run on a pool can all be repeated safely.
func (s *statements) run(ctx context.Context, query string, use func(*sql.Stmt) error) error {
	for tries := 0; ; tries++ {
		stmt, err := s.prepare(ctx, query)
		if err == nil {
			err = use(stmt)
		}
		if err == nil || tries == postgresConnections || !dropped(err) {
			return wrap(err)
		}
	}
}

func (s *statements) execCount(ctx context.Context, query string, args ...any) (changed int64, err error) {
	ctx, cancel := s.bound(ctx)
	defer cancel()
	err = s.run(ctx, query, func(stmt *sql.Stmt) error {
		result, err := stmt.ExecContext(ctx, escapeArgs(args)...)
		if err == nil {
			changed, err = result.RowsAffected()
		}
		return err
	})
	return changed, err
}

func (s *statements) each(ctx context.Context, query string, args []any, visit func(row) error) error {
	ctx, cancel := s.bound(ctx)
	defer cancel()
	var rows *sql.Rows
	err := s.run(ctx, query, func(stmt *sql.Stmt) (err error) {
		rows, err = stmt.QueryContext(ctx, escapeArgs(args)...) //nolint:rowserrcheck // it is checked below
		return err
	})
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return wrap(err)
		}
	}
	return wrap(rows.Err())
}

// discard closes a connection instead of returning it to the pool.
func discard(conn *sql.Conn) {
	_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // that error is the request
}
