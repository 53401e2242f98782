// Package bulk fills a store with made-up requests, for benchmarks.
package bulk

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/store"
)

// One request in rareEvery is of kind plugin, is from RareAgent and holds RareWord.
const (
	RareAgent = "quarterly-report"
	RareWord  = "zanzibar"
	rareEvery = 100_000
)

// History is how far back the ended requests reach.
const History = 90 * 24 * time.Hour

// Fill adds ended requests and then pending ones, which expire in a day, to a store
// that no gateway has open. It logs no events. Store.Reindex makes searching them quick.
func Fill(ctx context.Context, s *store.Store, ended, pending int) error {
	db, _, err := s.Database(ctx)
	if err != nil {
		return err
	}
	random, now := rand.New(rand.NewPCG(1, 2)), time.Now().UTC().Truncate(time.Millisecond) //nolint:gosec // the same history every time
	const perCommit, perInsert = 20_000, 10
	commit := func(from, to int) error {
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer tx.Rollback() //nolint:errcheck // it has usually been committed
		var seq int64
		if err := tx.QueryRowContext(ctx, "UPDATE head SET row_seq = row_seq + $1 RETURNING row_seq", to-from).Scan(&seq); err != nil {
			return err
		}
		seq -= int64(to - from)
		var args []any
		for i := from; i < to; i++ {
			seq++
			a := request(random, seq, i%rareEvery == 0)
			a.CreatedAt, a.ExpiresAt = now, now.Add(24*time.Hour)
			if i < ended {
				a.CreatedAt = now.Add(-time.Hour - History/time.Duration(ended)*time.Duration(ended-i)).Truncate(time.Millisecond)
				end(random, a)
			}
			data, err := json.Marshal(a)
			if err != nil {
				return err
			}
			var resolved any
			if i < ended {
				resolved = a.ResolvedAt.UnixMilli()
			}
			args = append(args, seq, string(a.ID), string(a.Kind), string(a.Status), string(a.Agent), a.CreatedAt.UnixMilli(), a.ExpiresAt.UnixMilli(), resolved, string(a.Cause), string(data))
			if len(args) == perInsert*columns || i == to-1 {
				if _, err := tx.ExecContext(ctx, insert(len(args)/columns), args...); err != nil {
					return err
				}
				args = args[:0]
			}
		}
		return tx.Commit()
	}
	for from := 0; from < ended+pending && err == nil; from += perCommit {
		err = commit(from, min(from+perCommit, ended+pending))
	}
	return err
}

const columns = 10

func insert(rows int) string {
	var query strings.Builder
	query.WriteString("INSERT INTO approvals (version, seq, id, kind, status, agent, created_at, expires_at, resolved_at, cause, data) VALUES ")
	for row := range rows {
		query.WriteString("(1")
		for column := range columns {
			fmt.Fprintf(&query, ", $%d", row*columns+column+1)
		}
		query.WriteString("),")
	}
	return strings.TrimSuffix(query.String(), ",")
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func request(random *rand.Rand, seq int64, rare bool) *store.Approval {
	a := &store.Approval{Record: approval.Record{
		ID: approval.ID(fmt.Sprintf("b%07x", seq)), Status: approval.Pending, Why: "no allowlist entry covers it",
		AllowedDecisions: []approval.Decision{approval.AllowOnce, approval.Deny},
	}}
	a.Agent = approval.AgentID(fmt.Sprintf("agent-%d", random.IntN(20)))
	a.Cwd, a.Host = "/srv/"+pick(random, "shop", "billing", "website", "mobile", "infra"), pick(random, "laptop", "build-1", "build-2")
	if rare {
		a.Kind, a.Agent, a.Title = approval.Plugin, RareAgent, "Publish the figures for "+RareWord
		return a
	}
	a.Kind, a.Command = approval.Exec, fmt.Sprintf(pick(random,
		"git push origin feature/%x", "npm install left-pad@%d", "rm -rf build/cache-%x && make all",
		"kubectl rollout restart deployment/api-%x --namespace production", "curl -sS https://example.com/items/%d | tee item.json",
		"docker build -t shop:%x . && docker push shop", "psql -c 'UPDATE orders SET paid = true WHERE id = %d'",
	), random.Uint32())
	return a
}

func end(random *rand.Rand, a *store.Approval) {
	a.ExpiresAt = a.CreatedAt.Add(30 * time.Minute)
	switch n := random.IntN(20); {
	case n == 0:
		a.Status, a.Cause, a.ResolvedAt = approval.Expired, approval.Timeout, a.ExpiresAt
	case n < 3:
		a.Status, a.Decision = approval.Denied, approval.Deny
	default:
		a.Status, a.Decision = approval.Allowed, approval.AllowOnce
	}
	a.Cause = cmp.Or(a.Cause, approval.ByUser)
	if a.Cause == approval.ByUser {
		a.ResolvedAt = a.CreatedAt.Add(time.Duration(1+random.ExpFloat64()*40) * time.Second)
		a.ResolvedBy = &approval.Actor{Channel: "console", User: "admin"}
	}
	a.Reason = string(a.Cause)
}
