package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
)

// Hour counts the requests that were made in one hour and have ended.
type Hour struct {
	// Start is in Unix seconds.
	Start   int64 `json:"start"`
	Allowed int64 `json:"allowed,omitempty"`
	Denied  int64 `json:"denied,omitempty"`
	// Lapsed ones expired or were cancelled.
	Lapsed int64 `json:"lapsed,omitempty"`
	// Answered ones were decided by a person, after WaitedMs in all.
	Answered int64 `json:"answered,omitempty"`
	WaitedMs int64 `json:"waitedMs,omitempty"`
}

// tally is the part of an Hour that is aimed at the same devices, and so is seen by the same operators.
type tally struct {
	Hour
	Devices []approval.DeviceID `json:"devices,omitempty"`
}

type tallies map[string]*tally

func (t tallies) add(r *approval.Record) {
	if r.Status == approval.Pending {
		return
	}
	start := r.CreatedAt.Truncate(time.Hour).Unix()
	key := fmt.Sprintf("%d %q", start, r.Devices)
	if t[key] == nil {
		t[key] = &tally{Hour{Start: start}, r.Devices}
	}
	h := t[key]
	switch r.Status {
	case approval.Allowed:
		h.Allowed++
	case approval.Denied:
		h.Denied++
	default:
		h.Lapsed++
	}
	if r.Cause == approval.ByUser {
		h.Answered++
		h.WaitedMs += r.ResolvedAt.Sub(r.CreatedAt).Milliseconds()
	}
}

func (t tallies) list() []*tally { return slices.Collect(maps.Values(t)) }

// Activity returns what an operator may see of each hour that had requests, from the one that holds since.
func (r Reader) Activity(ctx context.Context, operator auth.Caller, since time.Time) ([]Hour, error) {
	f := Filter{Since: since.Truncate(time.Hour), Ended: true, Before: math.MaxInt64}
	var counted []*tally
	// One query, so that the counts are those of the segments as listed.
	segments, err := all(ctx, r, func(rows *sql.Rows) (*segment, error) {
		var data []byte
		var some []*tally
		g, err := scanSegmentAnd(rows, &data)
		err = cmp.Or(err, json.Unmarshal(data, &some))
		counted = append(counted, some...)
		return g, err
	}, "SELECT "+segmentColumns+", CASE WHEN newest >= $1 THEN activity ELSE '[]' END FROM search_segments ORDER BY segment DESC", f.Since.UnixMilli())
	if err != nil {
		return nil, err
	}
	fresh := tallies{}
	visit := func(a *Approval) error {
		fresh.add(&a.Record)
		return nil
	}
	if err := r.scan(ctx, f, indexedThrough(segments), visit); err != nil {
		return nil, err
	}
	for _, g := range segments {
		ended, err := r.endedSince(ctx, g)
		if err = cmp.Or(err, r.fetch(ctx, f, ended.backward(g.number), visit)); err != nil {
			return nil, err
		}
	}
	counted = append(counted, fresh.list()...)
	slices.SortFunc(counted, func(a, b *tally) int { return cmp.Compare(a.Start, b.Start) })
	hours := []Hour{}
	for _, t := range counted {
		if t.Start < f.Since.Unix() || !operator.Sees(&approval.Record{Devices: t.Devices}) {
			continue
		}
		if len(hours) == 0 || hours[len(hours)-1].Start != t.Start {
			hours = append(hours, Hour{Start: t.Start})
		}
		h := &hours[len(hours)-1]
		h.Allowed, h.Denied, h.Lapsed = h.Allowed+t.Allowed, h.Denied+t.Denied, h.Lapsed+t.Lapsed
		h.Answered, h.WaitedMs = h.Answered+t.Answered, h.WaitedMs+t.WaitedMs
	}
	return hours, nil
}
