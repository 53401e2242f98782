package store_test

import (
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/store"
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
				a.Command = strings.Repeat("-", 40<<10) + a.Command // more than one write of the index takes
			}
			a.Owner, a.Session = oneOf[approval.Person](s, "", "", "olga"), oneOf[approval.SessionKey](s, "", "k1", "k2")
			a.Terms = oneOf(s, nil, nil, &approval.Terms{Demands: []approval.Demand{{People: []approval.Person{"sam"}}}})
			a.Devices = oneOf(s, nil, nil, []approval.DeviceID{"phone"}, []approval.DeviceID{"watch", "phone"})
			s.now = s.now.Add(time.Duration(s.random.IntN(20)-5) * time.Minute) // replicas' clocks differ
			a.CreatedAt, a.ExpiresAt = s.now, s.now.Add(oneOf(s, time.Hour, 9*time.Hour))
			if _, err := tx.Insert(s.t.Context(), a, ""); err != nil {
				return err
			}
			s.all = append(s.all, a)
		}
		return nil
	}))
}

func (s *searched) answer(onlyHalf bool) {
	s.must(s.Write(s.t.Context(), func(tx *store.Tx) error {
		for _, a := range s.all {
			if a.Status != approval.Pending || (onlyHalf && s.random.IntN(2) == 0) {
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
		Visible: operator.Sees, Limit: oneOf(s, 1, 7, 1000), Ended: s.random.IntN(4) == 0,
		Status: oneOf(s, "", "", approval.Pending, approval.Denied), Kind: oneOf(s, "", "", approval.Plugin),
		Agent: oneOf[approval.AgentID](s, "", "", "", "main", "nobody"), Since: oneOf(s, time.Time{}, oneOf(s, s.all...).CreatedAt),
		Before:  oneOf(s, 0, 0, oneOf(s, s.all...).Seq),
		Search:  oneOf(s, "", oneOf(s, searchedWords...), oneOf(s, "été", "%", "_", "&&", "T P", "git push", "RISKY", "createdAt", "u0026", "h\x00", " push ", "é", "日本 g")),
		Session: oneOf(s, "", "", "", "k1"),
	}
	var want, got []int64
	for _, a := range slices.Backward(s.all) {
		holds := func(text string) bool {
			return strings.Contains(strings.ToLower(text), strings.ToLower(strings.TrimSpace(f.Search)))
		}
		if len(want) < f.Limit && operator.Sees(&a.Record) && (!f.Ended || a.Status != approval.Pending) &&
			(f.Status == "" || f.Status == a.Status) && (f.Kind == "" || f.Kind == a.Kind) && (f.Agent == "" || f.Agent == a.Agent) &&
			(f.Session == "" || f.Session == string(a.Session)) &&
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
		if a.Status == approval.Pending || !operator.Sees(&a.Record) || a.CreatedAt.Before(since) {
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

// checkExpiryOrder reads the pending requests in pages of seven.
func (s *searched) checkExpiryOrder() {
	want := slices.DeleteFunc(slices.Clone(s.all), func(a *store.Approval) bool { return a.Status != approval.Pending })
	slices.SortStableFunc(want, func(a, b *store.Approval) int { return a.ExpiresAt.Compare(b.ExpiresAt) })
	f := store.Filter{ByExpiry: true, Limit: 7}
	for wantPage := range slices.Chunk(want, f.Limit) {
		page, err := s.Approvals(s.t.Context(), f)
		s.must(err)
		if !slices.EqualFunc(page, wantPage, func(a, b *store.Approval) bool { return a.Seq == b.Seq }) {
			s.t.Fatalf("the page after %d is not the next to expire", f.Before)
		}
		f.Before = page[len(page)-1].Seq
	}
}

// exerciseSearch compares pages and charts with a plain reading of the requests, in every state of the index.
func exerciseSearch(t *testing.T, opened *store.Store) {
	s := &searched{Store: opened, t: t, random: rand.New(rand.NewPCG(3, 4)), now: time.Unix(1_800_000_000, 0).UTC()}
	operators := []auth.Token{{Scope: auth.Admin}, {Scope: auth.Approve}, {Scope: auth.Approve, Device: "watch"}, {Scope: auth.Approve, Person: "sam"}, {Scope: auth.Approve, Person: "olga"}}
	found := 0
	check := func() {
		for range 20 {
			found += s.checkPage(auth.Caller{Token: oneOf(s, append(operators, auth.Token{Scope: auth.Request, Agent: "ci"})...)})
		}
		s.checkActivity(auth.Caller{Token: oneOf(s, operators...)})
		s.checkExpiryOrder()
	}
	for round := range 6 {
		s.ask(oneOf(s, 40, 200))
		check()
		s.answer(round%2 == 1)
		s.must(s.Reindex(t.Context()))
		check()
		if round%3 == 2 {
			cut := len(s.all) / 3
			s.sql("DELETE FROM approvals WHERE seq < $1", s.all[cut].Seq)
			s.all = s.all[cut:]
			check()
		}
	}
	if found < 500 {
		t.Errorf("the filters found only %d requests in all", found)
	}
}

func TestSearchAgreesWithReadingEveryRequest(t *testing.T) {
	t.Parallel()
	exerciseSearch(t, openSearched(t))
}
