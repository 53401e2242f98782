package store

import (
	"context"
	"time"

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

// viewers is all that decides who sees a request. Requests that agree in it are seen by the same callers.
type viewers struct{ kind, owner, agent, audience string }

// hourGroup is the part of an Hour that has the same viewers. Sample is the Seq of one of its requests.
type hourGroup struct {
	Hour
	viewers
	sample int64
}

const selectHours = `SELECT created_at / 3600000 * 3600 AS start, kind, owner, agent, coalesce(audience, ''), max(seq),
		count(*) FILTER (WHERE status = 'allowed'),
		count(*) FILTER (WHERE status = 'denied'),
		count(*) FILTER (WHERE status IN ('expired', 'cancelled')),
		count(*) FILTER (WHERE cause = 'user'),
		CAST(coalesce(sum(resolved_at - created_at) FILTER (WHERE cause = 'user'), 0) AS BIGINT)
	FROM approvals WHERE created_at >= $1 AND resolved_at IS NOT NULL
	GROUP BY 1, 2, 3, 4, 5 ORDER BY 1`

func scanHourGroup(rows row) (g hourGroup, err error) {
	err = rows.Scan(&g.Start, &g.kind, &g.owner, &g.agent, &g.audience, &g.sample, &g.Allowed, &g.Denied, &g.Lapsed, &g.Answered, &g.WaitedMs)
	return g, err
}

// Activity counts, by the hour, the ended requests that an operator sees and that were made at since or later.
// They are the ones that Matching lists for the same operator and time.
func (r Reader) Activity(ctx context.Context, operator auth.Caller, since time.Time) ([]Hour, error) {
	groups, err := all(ctx, r, scanHourGroup, selectHours, since.UnixMilli())
	if err != nil {
		return nil, err
	}
	hours, seen := []Hour{}, map[viewers]bool{}
	for _, g := range groups {
		if _, judged := seen[g.viewers]; !judged {
			sample, err := r.ApprovalAt(ctx, g.sample)
			if err != nil {
				return nil, err
			}
			if sample == nil { // pruned meanwhile
				continue
			}
			seen[g.viewers] = operator.Sees(&sample.Record)
		}
		if !seen[g.viewers] {
			continue
		}
		if len(hours) == 0 || hours[len(hours)-1].Start != g.Start {
			hours = append(hours, Hour{Start: g.Start})
		}
		h := &hours[len(hours)-1]
		h.Allowed += g.Allowed
		h.Denied += g.Denied
		h.Lapsed += g.Lapsed
		h.Answered += g.Answered
		h.WaitedMs += g.WaitedMs
	}
	return hours, nil
}
