package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"database/sql/driver"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// Moved says what Move did.
type Moved struct {
	Tables int   `json:"tables"`
	Rows   int64 `json:"rows"`
	// Kept is the folder that now holds the SQLite store.
	Kept string `json:"kept"`
}

// Move copies the SQLite store in dir, which the caller must hold alone, into an empty PostgreSQL
// database: all of it, read back and compared, or nothing. Prepare sees each store first, to bring
// the tables of Database's users to one version in both.
func Move(ctx context.Context, dir, url string, log *slog.Logger, prepare func(*Store) error) (moved Moved, err error) {
	to, err := OpenPostgres(ctx, url, log)
	if err != nil {
		return moved, err
	}
	defer to.Close()
	from, err := OpenSQLite(ctx, dir, log)
	if err != nil {
		return moved, err
	}
	err = errors.Join(prepare(from), prepare(to))
	if err == nil {
		moved, err = copyStore(ctx, from, to)
	}
	if err := errors.Join(err, from.Close()); err != nil {
		return moved, err
	}
	// Left in place, it would offer its allowances again to a gateway that lost its store.url.
	moved.Kept, err = keepAside(dir, "moved")
	if err == nil {
		err = os.Remove(filepath.Join(dir, SQLiteFile))
	}
	if err != nil {
		return moved, fmt.Errorf("the store was copied, but %s could not be put aside; do that by hand: %w", SQLiteFile, err)
	}
	return moved, nil
}

func copyStore(ctx context.Context, from, to *Store) (moved Moved, err error) {
	conn, err := to.db.Conn(ctx)
	if err != nil {
		return moved, err
	}
	defer discard(conn)
	// The write lock keeps `bot token` from adding to a store that is being left.
	source, err := from.db.BeginTx(ctx, nil)
	if err != nil {
		return moved, err
	}
	defer source.Rollback() //nolint:errcheck // it wrote nothing
	// Tables were created after those that they refer to. Each database keeps its own schema
	// versions: ours, and the chat libraries', whose tables for that have a compat column.
	// Each also builds its own text indexes.
	tables, err := all(ctx, from.Reader, scanValue[string], `SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*' AND name NOT GLOB 'search_*'
		AND name <> 'goose_db_version' AND NOT EXISTS (SELECT 1 FROM pragma_table_info(sqlite_schema.name) AS c WHERE c.name = 'compat') ORDER BY rowid`)
	if err != nil {
		return moved, err
	}
	err = conn.Raw(func(raw any) error {
		return pgx.BeginFunc(ctx, raw.(*stdlib.Conn).Conn(), func(target pgx.Tx) error {
			if _, err := target.Exec(ctx, "SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL tcp_user_timeout = 0; "+
				"LOCK head; DELETE FROM head WHERE log_seq = 0 AND row_seq = 0"); err != nil {
				return err
			}
			for _, table := range tables {
				rows, err := copyTable(ctx, source, target, pgx.Identifier{table})
				if err != nil {
					return fmt.Errorf("nothing was moved: table %s: %w", table, err)
				}
				moved.Tables, moved.Rows = moved.Tables+1, moved.Rows+rows
			}
			return nil
		})
	})
	return moved, err
}

func copyTable(ctx context.Context, source *sql.Tx, target pgx.Tx, table pgx.Identifier) (int64, error) {
	var used bool
	if err := target.QueryRow(ctx, "SELECT EXISTS (SELECT 1 FROM "+table.Sanitize()+")").Scan(&used); err != nil {
		return 0, err
	} else if used {
		return 0, errors.New("the database in store.url is in use; name an empty one")
	}
	var names, types []string
	if err := target.QueryRow(ctx, `SELECT array_agg(attname::text ORDER BY attnum), array_agg(atttypid::regtype::text ORDER BY attnum)
		FROM pg_attribute WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped`, table.Sanitize()).Scan(&names, &types); err != nil {
		return 0, err
	}
	query := `SELECT "` + strings.Join(names, `", "`) + `" FROM ` + table.Sanitize()

	rows, err := source.QueryContext(ctx, query) //nolint:rowserrcheck // next does
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	sent := newRowReader(types)
	if _, err := target.CopyFrom(ctx, table, names, pgx.CopyFromFunc(func() ([]any, error) { return sent.next(rows) })); err != nil {
		return 0, err
	}

	copied, err := target.Query(ctx, query)
	if err != nil {
		return 0, err
	}
	defer copied.Close()
	stored := newRowReader(types)
	for {
		values, err := stored.next(copied)
		if err != nil {
			return 0, err
		}
		if values == nil {
			break
		}
	}
	if stored.fingerprint != sent.fingerprint {
		return 0, errors.New("the copy differs from the original")
	}
	return stored.rows, nil
}

// fingerprint sums the hashes of rows, so it does not depend on their order.
type fingerprint struct {
	rows int64
	sum  uint64
}

// rowReader reads either database's rows as the same Go values, chosen by PostgreSQL's column types.
type rowReader struct {
	fingerprint
	types []string
	cells []any
}

func newRowReader(types []string) *rowReader {
	r := &rowReader{types: types}
	for _, name := range types {
		var cell any
		switch name {
		case "boolean":
			cell = new(sql.NullBool)
		case "smallint", "integer", "bigint":
			cell = new(sql.NullInt64)
		case "timestamp without time zone":
			cell = new(sql.NullTime)
		default:
			cell = new(sql.NullString)
		}
		r.cells = append(r.cells, cell)
	}
	return r
}

// next returns nil after the last row.
func (r *rowReader) next(rows interface {
	Next() bool
	Scan(...any) error
	Err() error
}) ([]any, error) {
	if !rows.Next() {
		return nil, rows.Err()
	}
	if err := rows.Scan(r.cells...); err != nil {
		return nil, err
	}
	values, hash := make([]any, len(r.cells)), sha256.New()
	for i, cell := range r.cells {
		var err error
		values[i], err = portable(cell.(driver.Valuer), r.types[i])
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(hash, "%#v,", values[i])
	}
	r.rows, r.sum = r.rows+1, r.sum+binary.BigEndian.Uint64(hash.Sum(nil))
	return values, nil
}

// portable returns a cell's value in the one form that a column of that type gives back.
func portable(cell driver.Valuer, columnType string) (any, error) {
	value, err := cell.Value()
	switch value := value.(type) {
	case time.Time:
		return value.UTC().Truncate(time.Microsecond), err
	case string:
		switch columnType {
		case "bytea":
			return []byte(value), err
		case "character":
			return strings.TrimRight(value, " "), err
		case "jsonb":
			var decoded any
			if err := json.Unmarshal([]byte(value), &decoded); err != nil {
				return nil, err
			}
			return encode(decoded)
		}
	}
	return value, err
}
