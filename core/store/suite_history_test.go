package store_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
)

// countRows counts what follows FROM.
func countRows(t *testing.T, s *store.Store, from string) (n int) {
	t.Helper()
	db, _, err := s.Database(t.Context())
	noError(t, err)
	noError(t, db.QueryRowContext(t.Context(), "SELECT count(*) FROM "+from).Scan(&n))
	return n
}

func searchedFields(t *testing.T, o opener) {
	ctx, s, a := t.Context(), o.open(t), newRequest("id")
	a.Command = "git push"
	a.Votes = []approval.Vote{{By: approval.Actor{Channel: "telegram", User: "42", Name: "Алиса", Person: "alice"}}}
	a.ResolvedBy = &approval.Actor{Channel: "slack", User: "U7", Name: "Bob"}
	a.Grants = []approval.GrantID{"g-7kq2m9xa"}
	noError(t, errors.Join(insert(ctx, s, newRequest("other")), insert(ctx, s, a), deny(ctx, s, *a), deny(ctx, s, *got(s.Approval(ctx, "other")))))
	for _, indexed := range []int{0, 2} {
		equal(t, "indexed", countRows(t, s, "search_approvals"), indexed)
		for search, want := range map[string]int{
			"alice": 1, "АЛИСА": 1, "ал": 1, "alice (telegram:42)": 1, "telegram:42": 1, "Bob (slack:U7)": 1, "g-7kq2m9xa": 1,
			"git push ": 1, "\tgit push\n": 1, " ": 2, "git_push": 0, "git%": 0, strings.Repeat("git push", 9000): 0,
		} {
			equal(t, fmt.Sprintf("%.30q", search), len(got(s.Approvals(ctx, store.Filter{Search: search, Limit: 5}))), want)
		}
		noError(t, s.Reindex(ctx))
	}
}

func unaskedCalls(t *testing.T, o opener) {
	ctx, s := t.Context(), o.open(t)
	log := func(events ...audit.Event) {
		noError(t, s.Write(ctx, func(tx *store.Tx) (err error) {
			for _, event := range events {
				err = errors.Join(err, tx.Log(ctx, event, nil))
			}
			return err
		}))
	}
	log(audit.Event{Type: audit.PolicyAllowed, Kind: approval.Exec, Agent: "claude", Owner: "alice", Session: "s1", Command: "ls src", Grants: []approval.GrantID{"g-1"}},
		audit.Event{Type: audit.Requested, Kind: approval.Exec, Agent: "claude", Command: "ls asked"},
		audit.Event{Type: audit.PolicyDenied, Kind: approval.Exec, Agent: "claude", Owner: "bob", Command: "rm -r src", Rule: "on the denylist"})
	noError(t, s.Reindex(ctx))
	log(audit.Event{Type: audit.PolicyAllowed, Kind: approval.Plugin, Agent: "codex", Command: "Read src"})
	bob := auth.Caller{Token: auth.Token{Scope: auth.Request, Agent: "claude", Person: "bob"}}
	for name, c := range map[string]struct {
		store.Filter
		want string
	}{
		"all":            {store.Filter{}, "431"},
		"the next page":  {store.Filter{Before: 3, Search: "src"}, "1"},
		"refused":        {store.Filter{Status: approval.Denied}, "3"},
		"by text":        {store.Filter{Search: "SRC "}, "431"},
		"by rule":        {store.Filter{Search: "denylist"}, "3"},
		"by grant":       {store.Filter{Search: "g-1"}, "1"},
		"of a session":   {store.Filter{Session: "s1"}, "1"},
		"of a kind":      {store.Filter{Kind: approval.Plugin}, "4"},
		"of nobody":      {store.Filter{Owner: new(approval.Person)}, "4"},
		"seen by bob":    {store.Filter{Visible: bob.Sees}, "3"},
		"in the future":  {store.Filter{Since: time.Now().Add(time.Hour)}, ""},
		"that was asked": {store.Filter{Search: "asked"}, ""},
	} {
		var seqs string
		for event, err := range s.Unasked(ctx, c.Filter) {
			noError(t, err)
			seqs += fmt.Sprint(event.Seq)
		}
		equal(t, name, seqs, c.want)
	}
}

// fillEveryTable adds rows of which those with an even seq must outlast a prune of what is
// older than 100: they are open, owed, recent, or needed by one that is.
func fillEveryTable(t *testing.T, s *store.Store) {
	db, _, err := s.Database(t.Context())
	noError(t, err)
	for _, statement := range []string{
		`INSERT INTO approvals (seq, id, kind, status, version, agent, session, created_at, expires_at, resolved_at, data) VALUES
			(1, 'a1', 'exec', 'denied', 2, 'a', 'over', 1, 9, 2, '{}'), (2, 'a2', 'exec', 'pending', 1, 'a', 'asking', 1, 999, NULL, '{}')`,
		`INSERT INTO sessions (seq, id, owner, agent, session_key, updated_at, data) VALUES (10, 's10', '', 'a', 'recent', 200, '{}'),
			(11, 's11', '', 'a', 'over', 1, '{}'), (12, 's12', '', 'a', 'asking', 1, '{}'), (14, 's14', '', 'a', 'open', 1, '{}')`,
		`INSERT INTO questions (seq, id, owner, agent, session, version, due, created_at, data) VALUES (21, 'q21', '', 'main', 11, 2, NULL, 1, '{}'),
			(22, 'q22', '', 'main', 14, 1, 999, 1, '{}'), (24, 'q24', '', 'main', NULL, 2, NULL, 1, '{}'), (26, 'q26', '', 'main', NULL, 2, NULL, 200, '{}')`,
		`INSERT INTO deliveries (seq, approval, question, state, due, place, created_at, data) VALUES
			(31, 1, NULL, 'sent', NULL, 'p', 1, '{}'), (32, 2, NULL, 'sent', NULL, 'p', 1, '{}'),
			(33, NULL, 21, 'sent', NULL, 'p', 1, '{}'), (34, NULL, 24, 'sent', 5, 'p', 1, '{}'),
			(35, NULL, NULL, 'sent', NULL, 'p', 1, '{}'), (36, NULL, NULL, 'queued', 5, 'p', 1, '{}'), (38, NULL, NULL, 'sent', NULL, 'p', 200, '{}')`,
		`INSERT INTO messages (ref, delivery) SELECT 'ref' || seq, seq FROM deliveries`,
		`INSERT INTO events (seq, at, data, hash, unasked) VALUES (1, 1, '{"seq":1}', 'hash', 'allowed')`,
		`UPDATE head SET log_seq = 1`,
		`INSERT INTO search_approvals (rowid, text) VALUES (1, 'gone')`,
		`INSERT INTO search_events (rowid, text) VALUES (1, 'gone')`,
	} {
		got(db.ExecContext(t.Context(), statement))
	}
}

func pruneEveryTable(t *testing.T, o opener) {
	ctx, s := t.Context(), o.open(t)
	fillEveryTable(t, s)
	noError(t, s.Prune(ctx, time.UnixMilli(100)))
	for rows, want := range map[string]int{
		"approvals WHERE seq": 1, "sessions WHERE seq": 3, "questions WHERE seq": 3, "deliveries WHERE seq": 4, "messages WHERE delivery": 4,
		"events WHERE seq": 1, "search_approvals WHERE rowid": 0, "search_events WHERE rowid": 0,
	} {
		equal(t, rows+" is even", countRows(t, s, rows+" % 2 = 0"), want)
		equal(t, rows+" is odd", countRows(t, s, rows+" % 2 = 1"), 0)
	}
}
