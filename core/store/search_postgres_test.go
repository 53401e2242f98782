//go:build realservice

package store_test

import (
	"errors"
	"log/slog"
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

func BenchmarkPagesOnPostgres(b *testing.B) { benchmarkPages(b, openSearchedPostgres(b)) }
