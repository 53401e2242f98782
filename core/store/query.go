package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"time"
	"unicode/utf8"

	"approvalbot/core/mask"
)

// all collects what scan makes of each row.
func all[T any](ctx context.Context, r Reader, scan func(row) (T, error), query string, args ...any) ([]T, error) {
	var items []T
	err := r.q.each(ctx, query, args, func(rows row) error {
		item, err := scan(rows)
		items = append(items, item)
		return err
	})
	return items, err
}

// one returns the first row, or the zero value when there is none.
func one[T any](ctx context.Context, r Reader, scan func(row) (T, error), query string, args ...any) (item T, err error) {
	items, err := all(ctx, r, scan, query, args...)
	if err == nil && len(items) > 0 {
		item = items[0]
	}
	return item, err
}

// seldom is like one, for a query that hardly ever finds a row. A write may guess that it finds none, and save a round trip.
func seldom[T any](ctx context.Context, r Reader, scan func(row) (T, error), query string, args ...any) (item T, err error) {
	if tx, ok := r.q.(*Tx); ok && tx.mayGuess {
		return item, tx.guess(ctx, 0, query, args...)
	}
	return one(ctx, r, scan, query, args...)
}

// Handful is how many records to hold in memory at once, since each can take a megabyte.
const Handful = 50

// inBatches yields what read returns, which is up to a Handful from each cursor on.
// It holds no connection while the caller has a row.
func inBatches[T, Cursor any](ctx context.Context, from Cursor, after func(T) Cursor, read func(Cursor) ([]T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		cursor := from
		for {
			batch, err := read(cursor)
			if err := cmp.Or(err, ctx.Err()); err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, item := range batch {
				if !yield(item, nil) {
					return
				}
				cursor = after(item)
			}
			if len(batch) < Handful {
				return
			}
		}
	}
}

func scanValue[T any](rows row) (value T, err error) {
	err = rows.Scan(&value)
	return value, err
}

func scanTime(rows row) (time.Time, error) {
	at, err := scanValue[int64](rows)
	return time.UnixMilli(at), err
}

// scanJSON decodes the last column into value, after scanning the others into before.
func scanJSON[T any](rows row, value *T, before ...any) (*T, error) {
	var data []byte
	if err := rows.Scan(append(before, &data)...); err != nil {
		return nil, err
	}
	return value, json.Unmarshal(data, value)
}

func scanData[T any](rows row) (*T, error) { return scanJSON(rows, new(T)) }

// encode returns the JSON of a data column. It is safe to print as it is, which the log's export relies on.
func encode(value any) (string, error) {
	data, err := json.Marshal(value)
	if !utf8.Valid(data) { // only a json.RawMessage can bring that about
		data = bytes.ToValidUTF8(data, []byte("\uFFFD"))
	}
	return string(mask.JSON(data)), err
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

// conditions builds a WHERE clause with numbered parameters.
type conditions struct {
	clauses []string
	args    []any
}

// add takes a clause with a ? for each argument.
func (c *conditions) add(clause string, args ...any) {
	for _, arg := range args {
		c.args = append(c.args, arg)
		clause = strings.Replace(clause, "?", fmt.Sprintf("$%d", len(c.args)), 1)
	}
	c.clauses = append(c.clauses, clause)
}

// equal requires a column to have a value, unless that is empty.
func (c *conditions) equal(column, value string) {
	if value != "" {
		c.add(column+" = ?", value)
	}
}

func (c *conditions) String() string { return cmp.Or(strings.Join(c.clauses, " AND "), "TRUE") }
