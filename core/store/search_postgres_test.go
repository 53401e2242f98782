//go:build realservice

package store_test

import (
	"log/slog"
	"testing"

	"approvalbot/core/store"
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

func BenchmarkPagesOnPostgres(b *testing.B) { benchmarkPages(b, openSearchedPostgres(b)) }
