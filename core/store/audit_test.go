package store_test

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
)

// logged is a SQLite store with a view of it, and a way in for somebody who tampers.
type logged struct {
	*store.Store
	tb   testing.TB
	dir  string
	view *store.View
	raw  *sql.DB
}

func noError(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func openLogged(tb testing.TB, dir string) *logged {
	tb.Helper()
	l := &logged{tb: tb, dir: dir}
	var err error
	l.Store, err = store.OpenSQLite(tb.Context(), dir, slog.New(slog.DiscardHandler))
	noError(tb, err)
	path := filepath.Join(dir, store.SQLiteFile)
	l.view, err = store.ViewSQLite(tb.Context(), path)
	noError(tb, err)
	l.raw, _, err = l.Database(tb.Context())
	noError(tb, err)
	tb.Cleanup(func() { noError(tb, errors.Join(l.view.Close(), l.Close())) })
	return l
}

func newLogged(tb testing.TB, events int) *logged {
	tb.Helper()
	l := openLogged(tb, tb.TempDir())
	noError(tb, l.add(events))
	return l
}

func (l *logged) add(events int) error {
	return l.Write(l.tb.Context(), func(tx *store.Tx) (err error) {
		for i := 0; i < events && err == nil; i++ {
			err = tx.Log(l.tb.Context(), audit.Event{
				Type: audit.Resolved, Approval: "7kq2m9xa", Kind: approval.Exec, Agent: "main", Command: fmt.Sprint("git push origin topic-", i),
				Cwd: "/srv/app", Rule: "git is not on the allowlist", Status: approval.Denied, Decision: approval.Deny, Reason: "user",
				By: &approval.Actor{Channel: "telegram", User: "123456789"},
			}, nil)
		}
		return err
	})
}

func (l *logged) tamper(statements string) {
	l.tb.Helper()
	_, err := l.raw.Exec(statements)
	noError(l.tb, err)
}

func (l *logged) verify() audit.Summary {
	l.tb.Helper()
	summary, err := l.view.Verify(l.tb.Context(), "")
	noError(l.tb, err)
	return summary
}

func (l *logged) column(query string) (text string) {
	l.tb.Helper()
	noError(l.tb, l.raw.QueryRow("SELECT coalesce(group_concat(value, ' '), '') FROM ("+query+")").Scan(&text))
	return text
}

// tick returns a time after all that was written and no later than what comes next.
func tick() time.Time {
	next := time.Now().Truncate(time.Millisecond).Add(time.Millisecond)
	time.Sleep(time.Until(next))
	return next
}

func TestTamperingFailsVerification(t *testing.T) {
	t.Parallel()
	// Each log has the entries 1 to 10, or after a prune 6 to 11.
	for name, statements := range map[string]string{
		"altered":          `UPDATE events SET data = replace(data, 'denied', 'allowed') WHERE seq = 8`,
		"first altered":    `UPDATE events SET data = replace(data, 'denied', 'allowed') WHERE seq = (SELECT min(seq) FROM events)`,
		"last altered":     `UPDATE events SET data = data || ' ' WHERE seq = (SELECT max(seq) FROM events)`,
		"blanked":          `UPDATE events SET data = '' WHERE seq = (SELECT min(seq) FROM events)`,
		"hash altered":     `UPDATE events SET hash = upper(hash) WHERE seq = 8`,
		"backdated":        `UPDATE events SET at = at - 1 WHERE seq = 8`,
		"time made text":   `UPDATE events SET at = 'never' WHERE seq = 8`,
		"renumbered":       `UPDATE events SET seq = seq + 100; UPDATE head SET log_seq = log_seq + 100`,
		"deleted":          `DELETE FROM events WHERE seq = 8`,
		"gap closed":       `DELETE FROM events WHERE seq = 8; UPDATE events SET seq = seq - 1 WHERE seq > 8; UPDATE head SET log_seq = log_seq - 1`,
		"swapped":          `UPDATE events SET seq = -seq WHERE seq IN (7, 8); UPDATE events SET seq = 15 + seq WHERE seq < 0`,
		"oldest deleted":   `DELETE FROM events WHERE seq = (SELECT min(seq) FROM events)`,
		"truncated":        `DELETE FROM events WHERE seq > 9`,
		"emptied":          `DELETE FROM events`,
		"added at the end": `INSERT INTO events (seq, at, data, hash) SELECT max(seq) + 1, at, data, hash FROM events`,
		"added in front":   `INSERT INTO events (seq, at, data, hash) SELECT min(seq) - 1, at, data, hash FROM events`,
		"head altered":     `UPDATE head SET log_hash = ''`,
	} {
		for _, pruned := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " pruned=", pruned), func(t *testing.T) {
				t.Parallel()
				l := newLogged(t, 5)
				cutoff := tick()
				noError(t, l.add(5))
				if pruned {
					noError(t, l.Prune(t.Context(), cutoff))
				}
				l.verify()
				l.tamper(statements)
				if _, err := l.view.Verify(t.Context(), ""); !errors.Is(err, audit.ErrBroken) {
					t.Errorf("got %v", err)
				}
			})
		}
	}
}

func TestAnEarlierHeadExposesARewrittenChain(t *testing.T) {
	t.Parallel()
	l := newLogged(t, 5)
	noted := l.verify().Head
	noError(t, l.add(1))
	_, err := l.view.Verify(t.Context(), noted)
	noError(t, err)

	l.tamper(`DELETE FROM events WHERE seq > 3; UPDATE head SET log_seq = 3, log_hash = (SELECT hash FROM events WHERE seq = 3)`)
	noError(t, l.add(4))
	l.verify()
	if _, err := l.view.Verify(t.Context(), noted); err == nil || !strings.Contains(err.Error(), "rewritten") {
		t.Errorf("got %v", err)
	}
}

func TestAnEmptyLogIsNotCalledVerified(t *testing.T) {
	t.Parallel()
	if _, err := newLogged(t, 0).view.Verify(t.Context(), ""); err == nil {
		t.Error("it was")
	}
}

func TestVerificationHoldsWhileTheLogIsWrittenAndPruned(t *testing.T) {
	t.Parallel()
	l := newLogged(t, 300)
	done := make(chan struct{})
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		defer close(done)
		for range 20 {
			cutoff := tick()
			if err := errors.Join(l.add(300), l.Prune(t.Context(), cutoff)); err != nil {
				t.Error(err)
			}
		}
	})
	for {
		l.verify()
		select {
		case <-done:
			return
		default:
		}
	}
}

func TestPruneKeepsTheChainCheckableAcrossBatches(t *testing.T) {
	t.Parallel()
	l := newLogged(t, 1200)
	noted, cutoff := l.verify().Head, tick()
	noError(t, l.add(2))
	noError(t, l.Prune(t.Context(), cutoff))
	noError(t, l.Prune(t.Context(), cutoff))
	if got, err := l.view.Verify(t.Context(), noted); err != nil || got.Pruned != 1200 || got.Entries != 2+3 {
		t.Errorf("after three batches: %+v, %v", got, err)
	}
	noError(t, l.Prune(t.Context(), tick()))
	if got := l.verify(); got.Pruned != 1205 || got.Entries != 1 {
		t.Errorf("after pruning the prunes: %+v", got)
	}
}

func TestPruneSparesWhatIsPendingOwedOrRecent(t *testing.T) {
	t.Parallel()
	l, ctx := newLogged(t, 0), t.Context()
	cutoff := time.Now().Add(-time.Hour)
	old := cutoff.Add(-time.Hour)
	noError(t, l.Write(ctx, func(tx *store.Tx) error {
		var errs []error
		for _, c := range []struct {
			id                  approval.ID
			created, ended, due time.Time
		}{
			{id: "pending", created: old},
			{id: "gone", created: old, ended: old},
			{id: "owed", created: old, ended: old, due: old},
			{id: "ended-lately", created: old, ended: tx.Now},
			{id: "new", created: tx.Now, ended: tx.Now},
		} {
			a := &store.Approval{Record: approval.Record{ID: c.id, Status: approval.Pending, CreatedAt: c.created}}
			_, err := tx.Insert(ctx, a, "")
			errs = append(errs, err, tx.PutDelivery(ctx, &store.Delivery{Approval: a.Seq, State: approval.Sent, Due: c.due, Secret: string(c.id)}),
				tx.AddFollowUp(ctx, approval.FollowUp{Session: approval.SessionKey(c.id), At: c.created}))
			if !c.ended.IsZero() {
				a.Status, a.ResolvedAt = approval.Denied, c.ended
				errs = append(errs, tx.Advance(ctx, a))
			}
		}
		return errors.Join(errs...)
	}))
	noError(t, l.Prune(ctx, cutoff))
	for query, want := range map[string]string{
		"SELECT id AS value FROM approvals ORDER BY seq":                 "pending owed ended-lately new",
		"SELECT data ->> 'secret' AS value FROM deliveries ORDER BY seq": "pending owed ended-lately new",
		"SELECT session AS value FROM followups":                         "new",
	} {
		if got := l.column(query); got != want {
			t.Errorf("%s: %q, want %q", query, got, want)
		}
	}
}

func TestAReplicaThatMissedPrunedEntriesStopsWriting(t *testing.T) {
	t.Parallel()
	l := newLogged(t, 1)
	l.Subscribe(func(store.Commit) {})
	l.tamper("UPDATE head SET log_seq = log_seq + 1")
	if err := l.add(1); err == nil || !strings.Contains(err.Error(), "restart it") {
		t.Errorf("got %v", err)
	}
}

// BenchmarkMillionEvents times whole passes over a log of a million entries.
func BenchmarkMillionEvents(b *testing.B) {
	l := newLogged(b, 0)
	for range 100 {
		noError(b, l.add(10_000))
	}
	b.Run("verify", func(b *testing.B) {
		for b.Loop() {
			l.verify()
		}
	})
	for name, export := range map[string]func(io.Writer) audit.Exporter{"jsonl": audit.JSONLines, "csv": audit.CSV} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				out := export(io.Discard)
				_, err := l.view.Events(b.Context(), time.Time{}, time.Time{}, out.Write)
				noError(b, errors.Join(err, out.Flush()))
			}
		})
	}
	b.Run("backup", func(b *testing.B) {
		for b.Loop() {
			noError(b, l.view.Backup(b.Context(), filepath.Join(l.dir, "backup")))
		}
	})
	start := time.Now()
	noError(b, l.Prune(b.Context(), start))
	b.Logf("pruning them all took %v", time.Since(start))
	l.verify()
}
