package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"strings"

	"approvalbot/core/approval"
)

// history is a table that is listed a page at a time, and searched through a text index.
//
// The index is filled in the background, in the order of seq, so that it costs a write nothing.
// A search reads the rows that are newer than the index, and then asks the index for the rest.
// The index only narrows down: every candidate is checked against its row.
type history[T any] struct {
	table, columns, index string

	scan  func(row) (T, error)
	where func(Filter) *conditions
	seq   func(T) int64
	text  func(T) string
	// record returns what Filter.Visible judges a row by.
	record func(T) *approval.Record
}

// searchText joins fields so that no search can span two.
func searchText(fields []string, grants []approval.GrantID) string {
	for _, id := range grants {
		fields = append(fields, string(id))
	}
	return strings.ToLower(strings.Join(fields, "\x00"))
}

// term is the search in the form that searchText has.
func (f Filter) term() string { return strings.ToLower(strings.TrimSpace(f.Search)) }

// likePattern matches at least every text that holds term. It has no escapes, since
// FTS5 cannot use its index with them, and it leaves the end of a long term out.
func likePattern(term string) string {
	return "%" + strings.NewReplacer("%", "_", `\`, "_").Replace(fmt.Sprintf("%.100s", term)) + "%"
}

// listing returns the query for the rows that follow the one with the seq last, in the order to list them.
type listing func(last int64) (query string, args []any)

// rows yields all that a listing selects after the row with the seq from.
func (h history[T]) rows(ctx context.Context, r Reader, from int64, rest listing) iter.Seq2[T, error] {
	return inBatches(ctx, from, h.seq, func(last int64) ([]T, error) {
		query, args := rest(last)
		return all(ctx, r, h.scan, fmt.Sprint(query, " LIMIT ", Handful), args...)
	})
}

// selected yields, from each list of candidates in turn, those that the caller may see and that hold the search term.
func (h history[T]) selected(f Filter, candidates ...iter.Seq2[T, error]) iter.Seq2[T, error] {
	term := f.term()
	wanted := func(item T) bool {
		return f.sees(h.record(item)) && (term == "" || strings.Contains(h.text(item), term))
	}
	return func(yield func(T, error) bool) {
		if strings.Contains(term, "\x00") {
			return
		}
		for _, list := range candidates {
			for item, err := range list {
				if err != nil {
					yield(item, err)
					return
				}
				if wanted(item) && !yield(item, nil) {
					return
				}
			}
		}
	}
}

// newestFirst yields the rows that f selects and whose seq is first or more.
func (h history[T]) newestFirst(ctx context.Context, r Reader, f Filter, first int64) iter.Seq2[T, error] {
	var indexed int64
	if f.term() != "" && f.Status != approval.Pending {
		var err error
		indexed, err = h.indexedThrough(ctx, r)
		if err != nil {
			return failed[T](err)
		}
	}
	before := cmp.Or(f.Before, math.MaxInt64)
	newer := h.rows(ctx, r, before, func(last int64) (string, []any) {
		c := h.where(f)
		c.add("seq >= ? AND seq < ?", max(first, indexed+1), last)
		return fmt.Sprintf("SELECT %s FROM %s WHERE %s ORDER BY seq DESC", h.columns, h.table, c), c.args
	})
	if indexed == 0 {
		return h.selected(f, newer)
	}
	return h.selected(f, newer, h.rows(ctx, r, min(before, indexed+1), func(last int64) (string, []any) {
		c := h.where(f)
		c.add("seq = found.rowid AND found.rowid >= ? AND found.rowid < ? AND found.text LIKE ?", first, last, likePattern(f.term()))
		return fmt.Sprintf("SELECT %s FROM %s AS found CROSS JOIN %s WHERE %s ORDER BY found.rowid DESC", h.columns, h.index, h.table, c), c.args
	}))
}

func failed[T any](err error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		yield(none, err)
	}
}

// indexedThrough returns the seq of the newest row in the index.
func (h history[T]) indexedThrough(ctx context.Context, r Reader) (int64, error) {
	return one(ctx, r, scanValue[int64], "SELECT rowid FROM "+h.index+" ORDER BY rowid DESC LIMIT 1")
}

// Reindex brings the text indexes up to date.
func (s *Store) Reindex(ctx context.Context) error {
	return errors.Join(requestHistory().reindex(ctx, s), unaskedHistory().reindex(ctx, s))
}

// indexBatch bounds the text that one write indexes, and so how long a request waits behind it.
const indexBatch = 32 << 10

func (h history[T]) reindex(ctx context.Context, s *Store) error {
	for {
		indexed, err := h.indexedThrough(ctx, s.Reader)
		if err != nil {
			return err
		}
		batch, err := h.unindexed(ctx, s.Reader, indexed)
		if len(batch) == 0 || err != nil {
			return err
		}
		err = s.Write(ctx, func(tx *Tx) error {
			// Another replica may have been first, and a row may have been pruned since it was read.
			current, err := h.indexedThrough(ctx, tx.Reader)
			if current != indexed || err != nil {
				return err
			}
			insert := fmt.Sprintf("INSERT INTO %s (rowid, text) SELECT seq, $2 FROM %s WHERE seq = $1", h.index, h.table)
			for _, entry := range batch {
				if err := tx.exec(ctx, insert, entry.seq, entry.text); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
}

type indexEntry struct {
	seq  int64
	text string
}

// unindexed returns the next batch for the index. It stops at a pending request, whose text will still change.
func (h history[T]) unindexed(ctx context.Context, r Reader, indexed int64) (batch []indexEntry, _ error) {
	oldestFirst := h.rows(ctx, r, indexed, func(last int64) (string, []any) {
		c := h.where(Filter{})
		c.add("seq > ?", last)
		return fmt.Sprintf("SELECT %s FROM %s WHERE %s ORDER BY seq", h.columns, h.table, c), c.args
	})
	size := 0
	for item, err := range oldestFirst {
		if err != nil || size >= indexBatch || h.record(item).Status == approval.Pending {
			return batch, err
		}
		text := h.text(item)
		batch = append(batch, indexEntry{h.seq(item), text})
		size += len(text)
	}
	return batch, nil
}
