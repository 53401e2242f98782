package store

import (
	"context"
	"iter"

	"approvalbot/core/approval"
	"approvalbot/core/store/audit"
)

// A call that policy allows or refuses without asking leaves no request, only an entry in the log.

// unaskedColumns returns an event's values for the columns unasked, kind, owner, agent and session.
func unaskedColumns(e *audit.Event) []any {
	status := e.Unasked()
	if status == "" {
		return make([]any, 5)
	}
	return []any{string(status), string(e.Kind), string(e.Owner), string(e.Agent), orNull(string(e.Session))}
}

func unaskedConditions(f Filter) *conditions {
	c := f.subject()
	c.add("unasked IS NOT NULL")
	c.equal("unasked", string(f.Status))
	if !f.Since.IsZero() {
		c.add("at >= ?", f.Since.UnixMilli())
	}
	return c
}

// unaskedText is where a search looks in an unasked call.
func unaskedText(e *audit.Event) string {
	return searchText([]string{e.Command, e.Cwd, e.Rule, string(e.Owner), string(e.Agent), string(e.Session)}, e.Grants)
}

func unaskedHistory() history[*audit.Event] {
	return history[*audit.Event]{
		table: "events", columns: "data", index: "search_events",
		scan: scanData[audit.Event], where: unaskedConditions, text: unaskedText,
		seq: func(e *audit.Event) int64 { return e.Seq },
		record: func(e *audit.Event) *approval.Record {
			subject := approval.Subject{Kind: e.Kind, Agent: e.Agent, Command: e.Command, Cwd: e.Cwd, Project: e.Project}
			return &approval.Record{Subject: subject, Owner: e.Owner}
		},
	}
}

// Unasked yields the log entry of every unasked call that f selects, newest first, whatever its Limit.
func (r Reader) Unasked(ctx context.Context, f Filter) iter.Seq2[*audit.Event, error] {
	return unaskedHistory().newestFirst(ctx, r, f, 0)
}
