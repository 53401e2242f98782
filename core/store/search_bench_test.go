package store_test

import (
	"cmp"
	"flag"
	"log/slog"
	"os"
	"testing"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/store"
	"approvalbot/internal/bulk"
)

var pastRequests = flag.Int("requests", 1_000_000, "how many past requests BenchmarkPages stores, as a multiple of 100,000")

// BenchmarkPages reads pages of 100 from a million past requests and 10,000 pending ones.
// APPROVALBOT_BENCH_DIR names a folder in which to keep that store between runs.
func BenchmarkPages(b *testing.B) {
	s, err := store.OpenSQLite(b.Context(), cmp.Or(os.Getenv("APPROVALBOT_BENCH_DIR"), b.TempDir()), slog.New(slog.DiscardHandler))
	if err != nil {
		b.Fatal(err)
	}
	defer s.Close()
	benchmarkPages(b, s)
}

func benchmarkPages(b *testing.B, s *store.Store) {
	ctx, start := b.Context(), time.Now()
	pending, err := s.CountPending(ctx)
	if err == nil && pending == 0 {
		err = bulk.Fill(ctx, s, *pastRequests, *pastRequests/100)
	}
	filled, rare := time.Now(), *pastRequests/100_000
	if err := cmp.Or(err, s.Reindex(ctx)); err != nil {
		b.Fatal(err)
	}
	b.Logf("filled in %v, indexed in %v", filled.Sub(start), time.Since(filled))
	for _, c := range []struct {
		name   string
		filter store.Filter
		want   int
	}{
		{"pending", store.Filter{Status: approval.Pending}, 100},
		{"ended", store.Filter{Ended: true}, 100},
		{"last-page", store.Filter{Ended: true, Before: 101}, 100},
		{"common-text", store.Filter{Ended: true, Search: "git push"}, 100},
		{"rare-text", store.Filter{Ended: true, Search: bulk.RareWord}, rare},
		{"absent-text", store.Filter{Ended: true, Search: "terraform"}, 0},
		{"absent-letter", store.Filter{Search: "é"}, 0},
		{"absent-phrase-of-common-words", store.Filter{Search: "git push shop"}, 0},
		{"absent-end-of-long-text", store.Filter{Search: "kubectl rollout restart deployment/api-zz"}, 0},
		{"absent-among-pending", store.Filter{Status: approval.Pending, Search: "terraform"}, 0},
		{"rare-agent", store.Filter{Agent: bulk.RareAgent}, rare + 1},
		{"rare-kind", store.Filter{Kind: approval.Plugin}, rare + 1},
		{"absent-status", store.Filter{Status: approval.Cancelled}, 0},
		{"absent-since", store.Filter{Ended: true, Since: time.Now().Add(-30 * time.Minute)}, 0},
		{"every-filter", store.Filter{Limit: 20, Status: approval.Expired, Kind: approval.Exec, Agent: "agent-3", Search: "left-pad@", Since: time.Unix(1, 0)}, 20},
	} {
		b.Run(c.name, func(b *testing.B) {
			c.filter.Limit = cmp.Or(c.filter.Limit, 100)
			for b.Loop() {
				if page, err := s.Approvals(ctx, c.filter); err != nil || len(page) != c.want {
					b.Fatalf("%d requests, want %d: %v", len(page), c.want, err)
				}
			}
		})
	}
	b.Run("chart", func(b *testing.B) {
		for b.Loop() {
			if hours, err := s.Activity(ctx, auth.Caller{Token: auth.Token{Scope: auth.Admin}}, time.Now().Add(-30*24*time.Hour)); err != nil || len(hours) < 700 {
				b.Fatalf("%d hours: %v", len(hours), err)
			}
		}
	})
}
