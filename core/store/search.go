package store

import (
	"context"
	"database/sql"
	"slices"

	"approvalbot/core/auth"
)

const (
	// A search takes segments in windows that double in size, since most pages are filled by the first.
	firstWindow, maxWindow = 1, 64
	// fewCandidates are quicker to read than to narrow down further.
	fewCandidates = 8
	// maxGrams bounds the work for a long text. The rest of it is checked against the rows.
	maxGrams = 128
)

// terms returns the facets and grams that every request that f selects has.
func (f Filter) terms() (terms []term) {
	add := func(t term, wanted bool) {
		if wanted && !slices.Contains(terms, t) {
			terms = append(terms, t)
		}
	}
	add(facet("agent", f.For.Agent), f.For.Agent != "")
	add(facet("device", f.For.Device), f.For.Scope == auth.Approve)
	add(facet("agent", f.Agent), f.Agent != "")
	add(facet("kind", f.Kind), f.Kind != "")
	add(facet("status", f.Status), f.Status != "")
	add(facet("status", "ended"), f.Ended)
	length := min(len(f.Search), gramLength)
	for i := 0; length > 0 && i+length <= len(f.Search) && i < maxGrams; i++ {
		add(gram(f.Search[i:i+length]), true)
	}
	return terms
}

// search is scan by way of the index.
func (r Reader) search(ctx context.Context, f Filter, visit func(*Approval) error) error {
	segments, err := r.segments(ctx)
	if err != nil {
		return err
	}
	if err := r.scan(ctx, f, indexedThrough(segments), visit); err != nil {
		return err
	}
	segments = slices.DeleteFunc(segments, func(g *segment) bool { return g.first() >= f.Before || g.newest < f.Since.UnixMilli() })
	terms := f.terms()
	for size := firstWindow; len(segments) > 0; size = min(2*size, maxWindow) {
		window := segments[:min(size, len(segments))]
		segments = segments[len(window):]
		sets, err := r.candidates(ctx, f, window, terms)
		if err != nil {
			return err
		}
		seqs := func(yield func(int64) bool) {
			for i, g := range window {
				for seq := range sets[i].backward(g.number) {
					// A segment may have grown since it was listed, into what the scan has seen.
					if seq <= g.through && !yield(seq) {
						return
					}
				}
			}
		}
		if err := r.fetch(ctx, f, seqs, visit); err != nil {
			return err
		}
	}
	return nil
}

// candidates returns, for each segment, a superset of the requests that f selects.
// It moves the terms that narrow down most to the front, for the next window.
func (r Reader) candidates(ctx context.Context, f Filter, window []*segment, terms []term) (sets []rowSet, err error) {
	// The index cannot rule out a request that has changed, nor one whose text it does not have.
	unknown := make([]rowSet, len(window))
	if f.Search != "" {
		if unknown, err = r.postings(ctx, window, tooLong()); err != nil {
			return nil, err
		}
	}
	sets = make([]rowSet, len(window))
	for i, g := range window {
		ended, err := r.endedSince(ctx, g)
		if err != nil {
			return nil, err
		}
		unknown[i].or(&ended)
		if since := f.Since.UnixMilli(); g.oldest >= since {
			for word := range sets[i] {
				sets[i][word] = ^uint64(0)
			}
		} else if sets[i], err = r.rowsWhere(ctx, g, "created_at >= $3", since); err != nil {
			return nil, err
		}
	}
	left := total(sets)
	for n := 0; n < len(terms) && left > fewCandidates; n++ {
		t, before := terms[n], left
		having, err := r.postings(ctx, window, t)
		if err != nil {
			return nil, err
		}
		for i := range sets {
			sets[i].and(&having[i])
		}
		if left = total(sets); left < before/2 {
			copy(terms[1:], terms[:n])
			terms[0] = t
		}
	}
	for i := range sets {
		sets[i].or(&unknown[i])
	}
	return sets, nil
}

func total(sets []rowSet) (n int) {
	for i := range sets {
		n += sets[i].count()
	}
	return n
}

// postings returns the requests that have t, for each segment of a window.
func (r Reader) postings(ctx context.Context, window []*segment, t term) ([]rowSet, error) {
	sets := make([]rowSet, len(window))
	err := r.q.each(ctx, "SELECT segment, postings FROM search_shards WHERE shard = $1 AND segment >= $2 AND segment <= $3",
		[]any{t.shard(), window[len(window)-1].number, window[0].number}, func(rows *sql.Rows) error {
			var number int64
			var shard sql.RawBytes
			err := rows.Scan(&number, &shard)
			if i := slices.IndexFunc(window, func(g *segment) bool { return g.number == number }); i >= 0 {
				sets[i] = findPosting(shard, t)
			}
			return err
		})
	return sets, err
}
