package store_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/store"
	"approvalbot/internal/bulk"
)

func openSearched(tb testing.TB) *store.Store {
	tb.Helper()
	s, err := store.OpenSQLite(tb.Context(), tb.TempDir(), slog.New(slog.DiscardHandler))
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = s.Close() })
	return s
}

// searched is a store, and the plain list of requests that its answers must agree with.
type searched struct {
	*store.Store
	t      *testing.T
	random *rand.Rand
	all    []*store.Approval
	now    time.Time
}

func oneOf[T any](s *searched, choices ...T) T { return choices[s.random.IntN(len(choices))] }

func (s *searched) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *searched) sql(query string, args ...any) {
	s.t.Helper()
	db, _, err := s.Database(s.t.Context())
	s.must(err)
	_, err = db.ExecContext(s.t.Context(), query, args...)
	s.must(err)
}

var searchedWords = []string{"git", "push", "a && b", "<x>", `"q"`, "100%", "a_b", `c:\d`, "ÉTÉ", "日本", "x\ny", "status"}

func (s *searched) ask(n int) {
	s.must(s.Write(s.t.Context(), func(tx *store.Tx) error {
		for range n {
			a := &store.Approval{Record: approval.Record{ID: approval.NewID(approval.Exec), Status: approval.Pending}}
			a.Kind, a.Agent = oneOf(s, approval.Kinds...), oneOf[approval.AgentID](s, "ci", "ci", "main")
			a.Command = oneOf(s, searchedWords...) + " " + oneOf(s, searchedWords...)
			if s.random.IntN(300) == 0 {
				a.Command = strings.Repeat("-", 330<<10) + a.Command // too long to be indexed
			}
			a.Devices = oneOf(s, nil, nil, []approval.DeviceID{"phone"}, []approval.DeviceID{"watch", "phone"})
			s.now = s.now.Add(time.Duration(s.random.IntN(20)-5) * time.Minute) // replicas' clocks differ
			a.CreatedAt, a.ExpiresAt = s.now, s.now.Add(time.Hour)
			if _, err := tx.Insert(s.t.Context(), a, ""); err != nil {
				return err
			}
			s.all = append(s.all, a)
		}
		return nil
	}))
}

func (s *searched) answer() {
	s.must(s.Write(s.t.Context(), func(tx *store.Tx) error {
		for _, a := range s.all {
			if a.Status != approval.Pending || s.random.IntN(2) == 0 {
				continue
			}
			a.Status, a.Cause = oneOf(s, approval.Statuses[1:]...), oneOf(s, approval.ByUser, approval.Timeout)
			a.Reason, a.ResolvedAt = oneOf(s, string(a.Cause), "Too risky"), a.CreatedAt.Add(time.Second)
			if err := tx.Advance(s.t.Context(), a); err != nil {
				return err
			}
		}
		return nil
	}))
}

func (s *searched) checkPage(operator auth.Caller) (found int) {
	f := store.Filter{
		For: operator.Token, Limit: oneOf(s, 1, 7, 1000), Ended: s.random.IntN(4) == 0,
		Status: oneOf(s, "", "", approval.Pending, approval.Denied), Kind: oneOf(s, "", "", approval.Plugin),
		Agent: oneOf[approval.AgentID](s, "", "", "", "main", "nobody"), Since: oneOf(s, time.Time{}, oneOf(s, s.all...).CreatedAt),
		Before: oneOf(s, 0, 0, oneOf(s, s.all...).Seq),
		Search: oneOf(s, "", oneOf(s, searchedWords...), oneOf(s, "été", "%", "_", "&&", "T P", "git push", "RISKY", "createdAt", "u0026", "h\x00")),
	}
	var want, got []int64
	for _, a := range slices.Backward(s.all) {
		holds := func(text string) bool { return strings.Contains(strings.ToLower(text), strings.ToLower(f.Search)) }
		if len(want) < f.Limit && operator.Sees(&a.Record) && (!f.Ended || a.Status != approval.Pending) &&
			(f.Status == "" || f.Status == a.Status) && (f.Kind == "" || f.Kind == a.Kind) && (f.Agent == "" || f.Agent == a.Agent) &&
			!a.CreatedAt.Before(f.Since) && (f.Before == 0 || a.Seq < f.Before) && (holds(a.Command) || holds(a.Comment()) || holds(string(a.ID))) {
			want = append(want, a.Seq)
		}
	}
	page, err := s.Approvals(s.t.Context(), f)
	s.must(err)
	for _, a := range page {
		got = append(got, a.Seq)
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("%+v\n got %v\nwant %v", f, got, want)
	}
	return len(got)
}

func (s *searched) checkActivity(operator auth.Caller) {
	since := oneOf(s, s.all...).CreatedAt
	want := map[int64]store.Hour{}
	for _, a := range s.all {
		start := a.CreatedAt.Truncate(time.Hour)
		if a.Status == approval.Pending || !operator.Sees(&a.Record) || start.Before(since.Truncate(time.Hour)) {
			continue
		}
		h := want[start.Unix()]
		h.Start = start.Unix()
		*map[approval.Status]*int64{approval.Allowed: &h.Allowed, approval.Denied: &h.Denied, approval.Expired: &h.Lapsed, approval.Cancelled: &h.Lapsed}[a.Status]++
		if a.Cause == approval.ByUser {
			h.Answered, h.WaitedMs = h.Answered+1, h.WaitedMs+1000
		}
		want[h.Start] = h
	}
	hours, err := s.Activity(s.t.Context(), operator, since)
	s.must(err)
	if len(hours) != len(want) || slices.ContainsFunc(hours, func(h store.Hour) bool { return h != want[h.Start] }) {
		s.t.Fatalf("activity since %v\n got %v\nwant %v", since, hours, want)
	}
}

// exerciseSearch compares pages and charts with a plain reading of the requests, in every state of the index.
func exerciseSearch(t *testing.T, opened *store.Store) {
	s := &searched{Store: opened, t: t, random: rand.New(rand.NewPCG(3, 4)), now: time.Unix(1_800_000_000, 0).UTC()}
	operators := []auth.Token{{Scope: auth.Admin}, {Scope: auth.Approve}, {Scope: auth.Approve, Device: "watch"}}
	found := 0
	check := func(charts bool) {
		for range 15 {
			found += s.checkPage(auth.Caller{Token: oneOf(s, append(operators, auth.Token{Scope: auth.Request, Agent: "ci"})...)})
		}
		if charts {
			s.checkActivity(auth.Caller{Token: oneOf(s, operators...)})
		}
	}
	for round := range 8 {
		s.ask(oneOf(s, 3, 40, 300))
		check(true)
		s.answer()
		check(true)
		if round%3 == 2 {
			cut := len(s.all) / 3
			s.sql("DELETE FROM approvals WHERE seq < $1", s.all[cut].Seq)
			s.all = s.all[cut:]
			check(false) // a chart counts deleted requests until the index is next updated
		}
		s.must(s.Reindex(t.Context()))
		check(true)
		s.sql("UPDATE head SET row_seq = row_seq + $1", oneOf(s, 0, 4000, 8100, 20_000)) // as deliveries do
	}
	if found < 1000 {
		t.Errorf("the filters found only %d requests in all", found)
	}
}

func TestSearchAgreesWithReadingEveryRequest(t *testing.T) {
	t.Parallel()
	exerciseSearch(t, openSearched(t))
}

func TestTheIndexFollowsAQuietStoreAndForgetsWhatIsDeleted(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := &searched{Store: openSearched(t), t: t}
		// Enough for the common terms to be stored as bitmaps.
		s.must(bulk.Fill(t.Context(), s.Store, 1500, 20))
		go s.KeepIndexed(t.Context())
		indexed := func(after time.Duration) string {
			time.Sleep(after)
			synctest.Wait()
			db, _, err := s.Database(t.Context())
			s.must(err)
			var requests, shards int
			s.must(db.QueryRowContext(t.Context(), "SELECT coalesce(sum(size), 0), (SELECT count(*) FROM search_shards) FROM search_segments").Scan(&requests, &shards))
			return fmt.Sprint(requests, shards > 0)
		}
		if got := indexed(2 * time.Second); got != "1520 true" {
			t.Fatalf("the index holds %s", got)
		}
		if page, err := s.Approvals(t.Context(), store.Filter{Kind: approval.Exec, Search: "/SRV/", Limit: 2000}); err != nil || len(page) != 1519 {
			t.Errorf("found %d requests: %v", len(page), err)
		}
		s.sql("DELETE FROM approvals")
		if got := indexed(11 * time.Minute); got != "0 false" {
			t.Errorf("the index still holds %s", got)
		}
	})
}
