package store

import (
	"context"
	"database/sql"
	"math"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// The search index is built from the requests after the fact, so that it costs a
// write nothing. It only narrows down: a reader adds the requests that have come
// or ended since a segment was built, and checks every candidate against its row.

const (
	// indexLag is how many requests may come or end before the index is brought up to date.
	indexLag = 256
	// The store is quiet when its log grows by less than quietEvents in indexEvery.
	indexEvery  = time.Second
	quietEvents = 200
	// recheckEvery notices requests that were deleted with no other activity.
	recheckEvery = 10 * time.Minute
	// A build indexes texts up to longText until it holds buildMemory, and then only those up to shortText.
	longText, shortText     = 320 << 10, 1 << 10
	buildMemory, termMemory = 32 << 20, 64
)

// segment describes the requests in one range of Seqs, as they were when it was built.
type segment struct {
	number, through, size int64
	// oldest and newest bound their creation times.
	oldest, newest int64
	pending        rowSet
}

func (g *segment) first() int64 { return g.number * segmentSpan }

const segmentColumns = "segment, through, size, oldest, newest, pending"

func scanSegmentAnd(rows *sql.Rows, more ...any) (*segment, error) {
	g := new(segment)
	var pending []byte
	err := rows.Scan(append([]any{&g.number, &g.through, &g.size, &g.oldest, &g.newest, &pending}, more...)...)
	g.pending = decodeSet(pending)
	return g, err
}

// segments returns the index, newest first.
func (r Reader) segments(ctx context.Context) ([]*segment, error) {
	scan := func(rows *sql.Rows) (*segment, error) { return scanSegmentAnd(rows) }
	return all(ctx, r, scan, "SELECT "+segmentColumns+" FROM search_segments ORDER BY segment DESC")
}

// indexedThrough is the Seq after which no request is in the index.
func indexedThrough(segments []*segment) int64 {
	if len(segments) == 0 {
		return 0
	}
	return segments[0].through
}

// rowsWhere returns the requests in g that meet a condition, whose parameters start at $3.
func (r Reader) rowsWhere(ctx context.Context, g *segment, condition string, args ...any) (set rowSet, err error) {
	var seq int64
	err = r.q.each(ctx, "SELECT seq FROM approvals WHERE seq >= $1 AND seq <= $2 AND "+condition,
		append([]any{g.first(), g.through}, args...), func(rows *sql.Rows) error {
			err := rows.Scan(&seq)
			set.add(seq)
			return err
		})
	return set, err
}

// endedSince returns the requests that g has as pending, and that no longer are.
func (r Reader) endedSince(ctx context.Context, g *segment) (ended rowSet, err error) {
	was := g.pending.count()
	if was == 0 {
		return ended, nil
	}
	now, err := one(ctx, r, scanValue[int], "SELECT count(*) FROM approvals WHERE status = 'pending' AND seq >= $1 AND seq <= $2", g.first(), g.through)
	if err != nil || now == was {
		return ended, err
	}
	still, err := r.rowsWhere(ctx, g, "status = 'pending'")
	ended = g.pending
	ended.remove(&still)
	return ended, err
}

// KeepIndexed updates the search index whenever the store has changed and gone quiet, until ctx ends.
func (s *Store) KeepIndexed(ctx context.Context) {
	var seen int64
	var busy bool
	quiet := func() bool {
		h, err := s.head(ctx, selectHead)
		seen, busy = h.logSeq, err != nil || h.logSeq-seen >= quietEvents
		return !busy
	}
	for chat.Pause(ctx, indexEvery) == nil {
		if !quiet() {
			continue
		}
		if err := s.reindex(ctx, indexLag, quiet); err != nil && ctx.Err() == nil {
			s.log.Warn("cannot update the search index; searches stay right but may be slow", "err", err)
		}
		if busy { // it was cut short
			continue
		}
		select {
		case <-s.writer.grown:
		case <-time.After(recheckEvery):
		case <-ctx.Done():
		}
	}
}

// Reindex brings the search index up to date now.
func (s *Store) Reindex(ctx context.Context) error {
	return s.reindex(ctx, 1, func() bool { return true })
}

// reindex drops deleted requests from the index, and takes in the others once lag of them have changed.
func (s *Store) reindex(ctx context.Context, lag int, proceed func() bool) error {
	segments, err := s.segments(ctx)
	if err != nil {
		return err
	}
	// Requests are deleted from the old end, so a whole segment of more than a few stragglers ends the search.
	for i := len(segments) - 1; i >= 0 && proceed(); i-- {
		g := segments[i]
		size, err := one(ctx, s.Reader, scanValue[int64], "SELECT count(*) FROM approvals WHERE seq >= $1 AND seq <= $2", g.first(), g.through)
		if err == nil && size != g.size {
			_, err = s.buildSegment(ctx, g.number)
		}
		if err != nil {
			return err
		}
		if size == g.size && size-int64(g.pending.count()) >= indexLag {
			break
		}
	}
	through := indexedThrough(segments)
	changed, err := one(ctx, s.Reader, scanValue[int], "SELECT count(*) FROM (SELECT seq FROM approvals WHERE seq > $1 LIMIT $2) AS tail", through, lag)
	if err != nil {
		return err
	}
	var stale []int64
	for _, g := range segments {
		ended, err := s.endedSince(ctx, g)
		if err != nil {
			return err
		}
		if n := ended.count(); n > 0 {
			changed, stale = changed+n, append(stale, g.number)
		}
	}
	if changed < lag {
		return nil
	}
	for i := 0; i < len(stale) && proceed(); i++ {
		if _, err := s.buildSegment(ctx, stale[i]); err != nil {
			return err
		}
	}
	// Segments are built in order and each once, so only the last is ever short.
	for proceed() {
		next, err := one(ctx, s.Reader, scanValue[int64], "SELECT seq FROM approvals WHERE seq > $1 ORDER BY seq LIMIT 1", through)
		if next == 0 {
			return err
		}
		if through, err = s.buildSegment(ctx, next/segmentSpan); err != nil || (through+1)%segmentSpan != 0 {
			return err
		}
	}
	return nil
}

// buildSegment reads a segment's requests, replaces it, and returns how far it reaches.
func (s *Store) buildSegment(ctx context.Context, number int64) (through int64, err error) {
	h, err := s.head(ctx, selectHead)
	if err != nil {
		return 0, err
	}
	g := segment{number: number, through: min(h.rowSeq, (number+1)*segmentSpan-1), oldest: math.MaxInt64}
	postings, hours := map[term]*posting{}, tallies{}
	var pending posting
	var held int
	err = s.q.each(ctx, selectApproval+"WHERE seq >= $1 AND seq <= $2 ORDER BY seq", []any{g.first(), g.through}, func(rows *sql.Rows) error {
		a, err := scanApproval(rows)
		if err != nil {
			return err
		}
		g.size, g.oldest, g.newest = g.size+1, min(g.oldest, a.CreatedAt.UnixMilli()), max(g.newest, a.CreatedAt.UnixMilli())
		if hours.add(&a.Record); a.Status == approval.Pending {
			pending.add(a.Seq)
		}
		maxText := longText
		if held > buildMemory {
			maxText = shortText
		}
		termsOf(&a.Record, maxText, func(t term) {
			p := postings[t]
			if p == nil {
				p = new(posting)
				postings[t], held = p, held+termMemory
			}
			held -= cap(p.gaps)
			p.add(a.Seq)
			held += cap(p.gaps)
		})
		return ctx.Err()
	})
	if err != nil {
		return 0, err
	}
	var shards [1 << shardBits][]byte
	for t, p := range postings {
		shards[t.shard()] = appendPosting(shards[t.shard()], t, p)
	}
	activity, err := encode(hours.list())
	if err != nil {
		return 0, err
	}
	return g.through, s.Write(ctx, func(tx *Tx) error { return tx.putSegment(ctx, &g, pending.encode(), activity, shards[:]) })
}

func (tx *Tx) putSegment(ctx context.Context, g *segment, pending []byte, activity string, shards [][]byte) error {
	// Another replica may have got further meanwhile, and going back would leave a gap.
	stored, err := one(ctx, tx.Reader, scanValue[int64], "SELECT through FROM search_segments WHERE segment = $1", g.number)
	if err != nil || stored > g.through {
		return err
	}
	if _, err := tx.exec(ctx, "DELETE FROM search_segments WHERE segment = $1", g.number); err != nil {
		return err
	}
	for shard, postings := range shards {
		if len(postings) > 0 {
			_, err = tx.exec(ctx, `INSERT INTO search_shards (shard, segment, postings) VALUES ($1, $2, $3)
				ON CONFLICT (shard, segment) DO UPDATE SET postings = excluded.postings`, shard, g.number, postings)
		} else {
			_, err = tx.exec(ctx, "DELETE FROM search_shards WHERE shard = $1 AND segment = $2", shard, g.number)
		}
		if err != nil {
			return err
		}
	}
	if g.size > 0 {
		_, err = tx.exec(ctx, "INSERT INTO search_segments ("+segmentColumns+", activity) VALUES ($1, $2, $3, $4, $5, $6, $7)",
			g.number, g.through, g.size, g.oldest, g.newest, pending, activity)
	}
	return err
}
