//go:build realservice

package store_test

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"approvalbot/core/store"
	"approvalbot/internal/bulk"
	"approvalbot/internal/pgtest"
)

func openSearchedPostgres(tb testing.TB) *store.Store {
	tb.Helper()
	s, err := store.OpenPostgres(tb.Context(), pgtest.New(tb).Database(), slog.New(slog.DiscardHandler))
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = s.Close() })
	return s
}

func TestSearchMeansTheSameOnPostgres(t *testing.T) {
	t.Parallel()
	exerciseSearch(t, openSearchedPostgres(t))
}

func TestAMovedStoreIsSearchedBeforeAndAfterItIsIndexedAgain(t *testing.T) {
	t.Parallel()
	ctx, dir, url, log := t.Context(), t.TempDir(), pgtest.New(t).Database(), slog.New(slog.DiscardHandler)
	s := &searched{t: t}
	var err error
	s.Store, err = store.OpenSQLite(ctx, dir, log)
	s.must(err)
	s.must(errors.Join(bulk.Fill(ctx, s.Store, 1500, 0), s.Reindex(ctx), s.Close()))
	_, err = store.Move(ctx, dir, url, log, func(*store.Store) error { return nil })
	s.must(err)
	s.Store, err = store.OpenPostgres(ctx, url, log)
	s.must(err)
	defer s.Close()
	for range 2 {
		if page, err := s.Approvals(ctx, store.Filter{Search: bulk.RareWord, Limit: 10}); err != nil || len(page) != 1 {
			t.Errorf("found %d requests: %v", len(page), err)
		}
		s.must(s.Reindex(ctx))
	}
}

func TestAMoveAndABackupHoldEveryTable(t *testing.T) {
	t.Parallel()
	ctx, dir, copyDir, url := t.Context(), t.TempDir(), t.TempDir(), pgtest.New(t).Database()
	s := got(store.OpenSQLite(ctx, dir, quiet))
	fillEveryTable(t, s)
	view := got(store.ViewSQLite(ctx, filepath.Join(dir, store.SQLiteFile)))
	noError(t, errors.Join(view.Backup(ctx, filepath.Join(copyDir, store.SQLiteFile)), view.Close(), s.Close()))
	got(store.Move(ctx, dir, url, quiet, func(*store.Store) error { return nil }))
	for _, o := range []opener{postgresAt(url), func(ctx context.Context) (*store.Store, error) { return store.OpenSQLite(ctx, copyDir, quiet) }} {
		copied := o.open(t)
		for table, want := range map[string]int{"approvals": 2, "sessions": 4, "questions": 4, "deliveries": 7, "messages": 7, "events": 1} {
			equal(t, table, countRows(t, copied, table), want)
		}
	}
}

func TestPostgresSearchesWithOrWithoutItsExtension(t *testing.T) {
	t.Parallel()
	const indexes = "pg_indexes WHERE indexdef LIKE '%gin_trgm_ops%'"
	server := pgtest.New(t)
	s := postgresAt(server.Database()).open(t)
	equal(t, "trigram indexes", countRows(t, s, indexes), 2)

	// This role can create tables but no extension.
	url := server.Database()
	db := got(sql.Open("pgx", url))
	defer db.Close()
	got(db.ExecContext(t.Context(), "CREATE ROLE limited LOGIN PASSWORD '"+pgtest.Password+"'; GRANT ALL ON SCHEMA public TO limited"))
	limited := postgresAt(strings.Replace(url, "//bot:", "//limited:", 1))
	searchedFields(t, limited)
	equal(t, "trigram indexes", countRows(t, limited.open(t), indexes), 0)
}

func BenchmarkPagesOnPostgres(b *testing.B) { benchmarkPages(b, openSearchedPostgres(b)) }
