package store

import (
	"context"
	"time"

	"approvalbot/core/store/audit"
)

// pruneBatch bounds the rows of one write, and so how long a request waits behind it.
const pruneBatch = 500

// span is the rows of one table with a seq above after and up to through. They were made before cutoff.
type span struct{ after, through, cutoff int64 }

// Prune removes the events and follow-ups from before a time, and the requests, questions, sessions
// and notices that were over by then, with their messages. It keeps whatever a chat is still owed.
func (s *Store) Prune(ctx context.Context, before time.Time) error {
	for _, table := range []struct {
		// dated selects each row's seq and time.
		dated  string
		remove func(*Tx, context.Context, span) error
	}{
		{"SELECT seq, created_at FROM approvals", (*Tx).pruneApprovals},
		{"SELECT seq, created_at FROM questions", (*Tx).pruneQuestions},
		// A session's time changes, so all of them are visited.
		{"SELECT seq, 0 FROM sessions", (*Tx).pruneSessions},
		{"SELECT seq, created_at FROM deliveries", (*Tx).pruneNotices},
		{"SELECT seq, at FROM followups", (*Tx).pruneFollowUps},
		{"SELECT seq, at FROM events", (*Tx).pruneEvents},
	} {
		old := span{cutoff: before.UnixMilli()}
		for {
			var err error
			old, err = s.nextSpan(ctx, table.dated, old)
			if err != nil {
				return err
			}
			if old.through == old.after {
				break
			}
			if err := s.Write(ctx, func(tx *Tx) error { return table.remove(tx, ctx, old) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// nextSpan returns the batch of old rows that follows last. Rows are numbered in
// the order of time, so it needs no index and stops at the first newer one.
func (r Reader) nextSpan(ctx context.Context, dated string, last span) (span, error) {
	next := span{after: last.through, through: last.through, cutoff: last.cutoff}
	old := true
	err := r.q.each(ctx, dated+" WHERE seq > $1 ORDER BY seq LIMIT $2", []any{next.after, pruneBatch}, func(rows row) error {
		var seq, at int64
		err := rows.Scan(&seq, &at)
		old = old && at < next.cutoff
		if old {
			next.through = seq
		}
		return err
	})
	return next, err
}

// deleteAll runs each DELETE statement with the span as $1, $2 and $3.
func (tx *Tx) deleteAll(ctx context.Context, old span, targets ...string) error {
	for _, target := range targets {
		if err := tx.exec(ctx, "DELETE FROM "+target, old.after, old.through, old.cutoff); err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) pruneApprovals(ctx context.Context, old span) error {
	const over = `(SELECT seq FROM approvals WHERE seq > $1 AND seq <= $2 AND resolved_at < $3
		AND NOT EXISTS (SELECT 1 FROM deliveries WHERE approval = approvals.seq AND due IS NOT NULL))`
	return tx.deleteAll(ctx, old,
		"messages WHERE delivery IN (SELECT seq FROM deliveries WHERE approval IN "+over+")",
		"deliveries WHERE approval IN "+over,
		"search_approvals WHERE rowid IN "+over,
		"approvals WHERE seq IN "+over)
}

func (tx *Tx) pruneQuestions(ctx context.Context, old span) error {
	const over = `(SELECT seq FROM questions WHERE seq > $1 AND seq <= $2 AND created_at < $3 AND due IS NULL
		AND NOT EXISTS (SELECT 1 FROM deliveries WHERE question = questions.seq AND deliveries.due IS NOT NULL))`
	return tx.deleteAll(ctx, old,
		"messages WHERE delivery IN (SELECT seq FROM deliveries WHERE question IN "+over+")",
		"deliveries WHERE question IN "+over,
		"questions WHERE seq IN "+over)
}

func (tx *Tx) pruneSessions(ctx context.Context, old span) error {
	return tx.deleteAll(ctx, old, `sessions WHERE seq > $1 AND seq <= $2 AND updated_at < $3
		AND NOT EXISTS (SELECT 1 FROM questions WHERE questions.session = sessions.seq)
		AND NOT EXISTS (SELECT 1 FROM approvals WHERE approvals.session = sessions.session_key
			AND approvals.owner = sessions.owner AND approvals.agent = sessions.agent)
		AND NOT EXISTS (SELECT 1 FROM deliveries WHERE deliveries.session = sessions.seq AND due IS NOT NULL)`)
}

func (tx *Tx) pruneNotices(ctx context.Context, old span) error {
	const over = `(SELECT seq FROM deliveries WHERE seq > $1 AND seq <= $2 AND created_at < $3
		AND approval IS NULL AND question IS NULL AND due IS NULL)`
	return tx.deleteAll(ctx, old, "messages WHERE delivery IN "+over, "deliveries WHERE seq IN "+over)
}

func (tx *Tx) pruneFollowUps(ctx context.Context, old span) error {
	return tx.exec(ctx, "DELETE FROM followups WHERE seq <= $1", old.through)
}

// pruneEvents logs where the chain now starts, which tells a prune from a deletion by hand.
func (tx *Tx) pruneEvents(ctx context.Context, old span) error {
	hash, err := one(ctx, tx.Reader, scanValue[string], "SELECT hash FROM events WHERE seq = $1", old.through)
	if hash == "" { // another replica was first
		return err
	}
	for _, remove := range []string{"DELETE FROM search_events WHERE rowid <= $1", "DELETE FROM events WHERE seq <= $1"} {
		if err := tx.exec(ctx, remove, old.through); err != nil {
			return err
		}
	}
	return tx.Log(ctx, audit.Event{Type: audit.Pruned, After: audit.Snapshot(audit.Mark{Seq: old.through, Hash: hash})}, nil)
}
