package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"approvalbot/core/chat"
)

var postgres = dialect{
	name:      "postgres",
	goose:     goose.DialectPostgres,
	begin:     "BEGIN ISOLATION LEVEL READ COMMITTED",
	readHead:  selectHead + " FOR UPDATE",
	writeHead: updateHead + " RETURNING pg_notify('approvalbot', log_seq::text)",
	now:       "(extract(epoch FROM clock_timestamp()) * 1000)::bigint",
	placeholders: []string{
		"{{key}}", "BIGINT PRIMARY KEY", "{{bytewise}}", `TEXT COLLATE "C"`, "{{line feed}}", "chr(10)",
		"{{json}}", `replace(data, '\u0000', '\u0001')::json`, // its JSON functions refuse a NUL
		"{{search tables}}", `
			CREATE TABLE search_approvals (rowid BIGINT PRIMARY KEY, text TEXT NOT NULL);
			CREATE TABLE search_events (rowid BIGINT PRIMARY KEY, text TEXT NOT NULL);
			DO $$ BEGIN
				CREATE EXTENSION IF NOT EXISTS pg_trgm;
				CREATE INDEX ON search_approvals USING gin (text gin_trgm_ops);
				CREATE INDEX ON search_events USING gin (text gin_trgm_ops);
			EXCEPTION WHEN OTHERS THEN
				RAISE WARNING 'approvalbot will search without pg_trgm: %', SQLERRM;
			END $$;`,
	},
	remote:    true,
	poll:      500 * time.Millisecond,
	timeout:   statementTimeout,
	exclusive: advisoryLock,
}

const (
	postgresConnections = 10
	connectTimeout      = 5 * time.Second
	statementTimeout    = 10 * time.Second
	// stallLimit is how long a replica that stops in mid-write can hold up the others.
	stallLimit = 3 * time.Second
	// libraryStallLimit is the same for Database's users, who hold up only their own account.
	libraryStallLimit = 30 * time.Second
	// migrationWait is how long to wait for another replica's migration.
	migrationWait = 5 * time.Minute
)

// ErrBadURL does not quote the URL, which holds a password.
var ErrBadURL = errors.New("store.url is not a usable PostgreSQL URL; write postgres://USER:PASSWORD@HOST:PORT/DATABASE, " +
	"percent-encode any @ / ? # % in the password, and check its options and the files that they name")

// OpenPostgres opens the store in a PostgreSQL database, creating its tables if need be.
func OpenPostgres(ctx context.Context, url string, log *slog.Logger) (*Store, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	s, err := open(ctx, pool(config, stallLimit), postgres, log, func(ctx context.Context) (connection, error) {
		return connectPipeline(ctx, config)
	})
	if err != nil {
		return nil, fmt.Errorf("open the database in store.url: %w", err)
	}
	s.shared = sync.OnceValues(func() (*sql.DB, error) {
		db := pool(config, libraryStallLimit)
		s.onClose(db.Close)
		return db, nil
	})
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var listening sync.WaitGroup
	listening.Go(func() {
		for failures := 0; ; failures++ {
			err := listen(ctx, config, func(logSeq int64) {
				failures = 0
				s.writer.announce(logSeq)
			})
			if chat.Pause(ctx, chat.Backoff(failures)) != nil {
				return
			}
			log.Debug("polling the database until its notifications are back", "err", err)
		}
	})
	s.onClose(func() error {
		cancel()
		listening.Wait()
		return nil
	})
	return s, nil
}

func parseURL(url string) (*pgx.ConnConfig, error) {
	scheme, rest, _ := strings.Cut(url, "://")
	// With one of these in it, a part of the password would be taken for a name that errors quote.
	credentials := rest[:max(0, strings.LastIndexByte(rest, '@'))]
	if (scheme != "postgres" && scheme != "postgresql") || strings.ContainsAny(credentials, "@/?#") {
		return nil, ErrBadURL
	}
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, ErrBadURL
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "approvalbot"
	}
	return config, nil
}

// configure makes a session's commits durable, and bounds how long it can stall in a transaction.
func configure(ctx context.Context, conn *pgx.Conn, stall time.Duration) error {
	// The second timeout covers a client that stops while it is being sent rows.
	_, err := conn.Exec(ctx, fmt.Sprintf(`SET idle_in_transaction_session_timeout = %[1]d; SET tcp_user_timeout = %[1]d;
		SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') <> 'remote_apply'`,
		stall.Milliseconds()))
	return err
}

func pool(config *pgx.ConnConfig, stall time.Duration) *sql.DB {
	db := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		return configure(ctx, conn, stall)
	}))
	db.SetMaxOpenConns(postgresConnections)
	db.SetMaxIdleConns(postgresConnections)
	return db
}

// dropped reports whether err means that the server had closed the connection, as a restart does.
func dropped(err error) bool {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code == "57P01" || refusal.Code == "57P02" // admin_shutdown, crash_shutdown
	}
	return errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
}

// advisoryLock runs f while no other replica does.
func advisoryLock(ctx context.Context, db *sql.DB, f func() error) error {
	const key = 0x617070726f76616c // "approval"
	waiting, cancel := context.WithTimeout(ctx, migrationWait)
	defer cancel()
	conn, err := db.Conn(waiting)
	if err != nil {
		return err
	}
	defer discard(conn) // the lock ends with the session
	if _, err := conn.ExecContext(waiting, "SELECT pg_advisory_lock($1)", int64(key)); err != nil {
		return fmt.Errorf("wait for another replica's migration: %w", err)
	}
	return f()
}

// listen reports how far each commit took the log, until its connection fails.
func listen(ctx context.Context, config *pgx.ConnConfig, heard func(logSeq int64)) error {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, "LISTEN approvalbot"); err != nil {
		return err
	}
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		if logSeq, err := strconv.ParseInt(notification.Payload, 10, 64); err == nil {
			heard(logSeq)
		}
	}
}
