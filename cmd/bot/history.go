package main

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/wire"
)

func (a *app) historyCommand() *cobra.Command {
	var q wire.Query
	var since approval.Duration
	var limit int
	cmd := &cobra.Command{
		Use: "history", Short: "List the requests that have ended, newest first", Args: takes(0, 0),
		Example: "  bot history --status denied --search 'git push'\n  bot history --since 7d --json\n  bot history --unasked --agent claude",
	}
	flags := cmd.Flags()
	unasked := flags.Bool("unasked", false, "list instead the calls that policy allowed or refused without asking")
	flags.StringVar((*string)(&q.Status), "status", "", "only allowed, denied, expired or cancelled ones")
	flags.StringVar((*string)(&q.Agent), "agent", "", "only this agent's")
	flags.StringVar((*string)(&q.Session), "session", "", "only those of the session with this `id`, from bot sessions")
	flags.StringVar(&q.Search, "search", "", "only those that hold this `text`")
	flags.Var(&since, "since", "only those from this long ago or later, such as 7d")
	flags.IntVar(&limit, "limit", 50, "the most to list; 0, or --since alone, lists all")
	completeWith(cmd, "status", approval.Statuses[1:]...)
	return printing(cmd, func(ctx context.Context, _ []string, out *output) error {
		switch {
		case q.Status == approval.Pending:
			return usage("a pending request has not ended; list those with: bot pending")
		case limit < 0:
			return usage("--limit cannot be negative; 0 lists all")
		}
		if since > 0 {
			q.Since = time.Now().Add(-time.Duration(since))
			if !flags.Changed("limit") {
				limit = 0
			}
		}
		c, err := a.reader()
		if err != nil {
			return err
		}
		q.Limit = min(cmp.Or(limit, wire.MaxPage), wire.MaxPage)
		if *unasked {
			rows := newTable("No unasked calls.", "TIME\tAGENT\tSTATUS\tCALL\tWHY", unaskedRow)
			return rows.list(out, c.Unasked(ctx, q), limit)
		}
		q.Status = cmp.Or(q.Status, wire.Ended)
		rows := newTable("No requests. For the calls that policy settled without asking, add --unasked.", "ID\tENDED\tAGENT\tSTATUS\tBY\tREQUEST", historyRow)
		return rows.list(out, c.All(ctx, q), limit)
	})
}

func historyRow(r *approval.Record) []string {
	by := string(r.Cause)
	if r.Cause == approval.ByUser {
		by = wording.Who(*r.ResolvedBy)
	}
	return []string{string(r.ID), r.ResolvedAt.Local().Format(time.DateTime), string(r.Agent), string(r.Status), by, r.Summary()}
}

func unaskedRow(call wire.UnaskedCall) []string {
	status := approval.Denied
	if call.Allowed {
		status = approval.Allowed
	}
	return []string{call.At.Local().Format(time.DateTime), string(call.Agent), string(status), call.Command, call.Rule}
}
