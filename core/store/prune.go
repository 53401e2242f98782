package store

import (
	"context"
	"database/sql"
	"time"

	"approvalbot/core/store/audit"
)

// pruneBatch bounds the rows of one write, and so how long a request waits behind it.
const pruneBatch = 500

// Prune removes the events and follow-ups from before a time, and the requests that
// had ended by then, unless a chat is still owed something about them.
func (s *Store) Prune(ctx context.Context, before time.Time) error {
	cutoff := before.UnixMilli()
	for _, table := range []struct {
		// dated selects each row's number and time.
		dated  string
		remove func(tx *Tx, after, through int64) error
	}{
		{"SELECT seq, created_at FROM approvals", func(tx *Tx, after, through int64) error {
			return tx.pruneApprovals(ctx, after, through, cutoff)
		}},
		{"SELECT seq, at FROM followups", func(tx *Tx, _, through int64) error {
			_, err := tx.exec(ctx, "DELETE FROM followups WHERE seq <= $1", through)
			return err
		}},
		{"SELECT seq, at FROM events", func(tx *Tx, _, through int64) error { return tx.pruneEvents(ctx, through) }},
	} {
		for after := int64(0); ; {
			through, err := s.oldRun(ctx, table.dated, after, cutoff)
			if err != nil {
				return err
			}
			if through == after {
				break
			}
			if err := s.Write(ctx, func(tx *Tx) error { return table.remove(tx, after, through) }); err != nil {
				return err
			}
			after = through
		}
	}
	return nil
}

// oldRun returns where the next batch of rows from before cutoff ends. Rows are
// numbered in the order of time, so it needs no index and stops at the first newer one.
func (r Reader) oldRun(ctx context.Context, dated string, after, cutoff int64) (through int64, err error) {
	through = after
	old := true
	err = r.q.each(ctx, dated+" WHERE seq > $1 ORDER BY seq LIMIT $2", []any{after, pruneBatch}, func(rows *sql.Rows) error {
		var seq, at int64
		err := rows.Scan(&seq, &at)
		if old = old && at < cutoff; old {
			through = seq
		}
		return err
	})
	return through, err
}

func (tx *Tx) pruneApprovals(ctx context.Context, after, through, cutoff int64) error {
	const done = `SELECT seq FROM approvals WHERE seq > $1 AND seq <= $2 AND resolved_at < $3
		AND NOT EXISTS (SELECT 1 FROM deliveries WHERE approval = approvals.seq AND due IS NOT NULL)`
	tx.recent.forget()
	for _, remove := range []string{"DELETE FROM deliveries WHERE approval", "DELETE FROM approvals WHERE seq"} {
		if _, err := tx.exec(ctx, remove+" IN ("+done+")", after, through, cutoff); err != nil {
			return err
		}
	}
	return nil
}

// pruneEvents logs where the chain now starts, which tells a prune from a deletion by hand.
func (tx *Tx) pruneEvents(ctx context.Context, through int64) error {
	hash, err := one(ctx, tx.Reader, scanValue[string], "SELECT hash FROM events WHERE seq = $1", through)
	if hash == "" { // another replica was first
		return err
	}
	if _, err := tx.exec(ctx, "DELETE FROM events WHERE seq <= $1", through); err != nil {
		return err
	}
	return tx.Log(ctx, audit.Event{Type: audit.Pruned, After: audit.Snapshot(audit.Mark{Seq: through, Hash: hash})}, nil)
}
