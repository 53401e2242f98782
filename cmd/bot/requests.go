package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"approvalbot/core/approval"
	"approvalbot/core/chat/card"
	"approvalbot/core/mask"
	"approvalbot/core/wire"
)

// list prints the requests that q selects, newest first, and holds only a page of them at a time. A limit of zero is all.
func (a *app) list(out *output, q wire.Query, limit int, rows *grid, row func(*approval.Record) []string) error {
	c, err := a.reader()
	if err != nil {
		return err
	}
	w := bufio.NewWriter(out.cmd.OutOrStdout())
	var item bytes.Buffer
	encoder := jsonLines(&item)
	encoder.SetIndent("  ", "  ")
	listed, separator := 0, "["
	q.Limit = min(cmp.Or(limit, wire.MaxPage), wire.MaxPage)
	for record, err := range c.All(out.cmd.Context(), q) {
		if err != nil {
			return err
		}
		if out.json {
			item.Reset()
			if err := encoder.Encode(record); err != nil {
				return err
			}
			fmt.Fprintf(w, "%s\n  %s", separator, bytes.TrimSpace(item.Bytes()))
		} else {
			rows.add(row(record))
		}
		if listed, separator = listed+1, ","; listed == limit {
			break
		}
	}
	switch {
	case !out.json:
		rows.print(w)
	case listed == 0:
		fmt.Fprintln(w, "[]")
	default:
		fmt.Fprintln(w, "\n]")
	}
	return w.Flush()
}

func (a *app) pendingCommand() *cobra.Command {
	q := wire.Query{Status: approval.Pending}
	cmd := &cobra.Command{Use: "pending", Short: "List the requests that are waiting", Example: "  bot pending --agent claude", Args: takes(0, 0)}
	cmd.Flags().StringVar((*string)(&q.Agent), "agent", "", "only this agent's")
	out := withOutput(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		return a.list(out, q, 0, newGrid("Nothing is waiting.", "ID\tAGENT\tAGE\tEXPIRES IN\tREQUEST"), func(r *approval.Record) []string {
			age, left := time.Since(r.CreatedAt).Round(time.Second), time.Until(r.ExpiresAt).Round(time.Second)
			return []string{string(r.ID), string(r.Agent), age.String(), left.String(), r.Summary()}
		})
	}
	return cmd
}

func (a *app) historyCommand() *cobra.Command {
	var q wire.Query
	var since approval.Duration
	var limit int
	cmd := &cobra.Command{
		Use: "history", Short: "List the requests that have ended, newest first", Args: takes(0, 0),
		Example: "  bot history --status denied --search 'git push'\n  bot history --since 7d --json",
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&q.Status), "status", "", "only allowed, denied, expired or cancelled ones")
	flags.StringVar((*string)(&q.Agent), "agent", "", "only this agent's")
	flags.StringVar(&q.Search, "search", "", "only those that hold this `text`")
	flags.Var(&since, "since", "only those from this long ago or later, such as 7d")
	flags.IntVar(&limit, "limit", 50, "the most to list; 0, or --since alone, lists all")
	completeWith(cmd, "status", approval.Statuses[1:]...)
	out := withOutput(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		switch {
		case q.Status == approval.Pending:
			return usage("a pending request has not ended; list those with: bot pending")
		case limit < 0:
			return usage("--limit cannot be negative; 0 lists all")
		}
		if q.Status = cmp.Or(q.Status, wire.Ended); since > 0 {
			q.Since = time.Now().Add(-time.Duration(since))
			if !flags.Changed("limit") {
				limit = 0
			}
		}
		return a.list(out, q, limit, newGrid("No requests.", "ID\tENDED\tAGENT\tSTATUS\tBY\tREQUEST"), func(r *approval.Record) []string {
			by := string(r.Cause)
			if r.Cause == approval.ByUser {
				by = card.Who(*r.ResolvedBy)
			}
			return []string{string(r.ID), r.ResolvedAt.Local().Format(time.DateTime), string(r.Agent), string(r.Status), by, r.Summary()}
		})
	}
	return cmd
}

// requestArgs accepts a request's id first. An empty one is what a script passes after a failed bot run --detach.
func requestArgs(most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || args[0] == "" {
			return errors.New("the id is empty; give one that bot pending lists, or that bot run --detach printed")
		}
		return takes(1, most)(cmd, args)
	}
}

func (a *app) showCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "show ID", Short: "Show one request in full, and who was asked", Example: "  bot show 7kq2",
		Args: requestArgs(1), ValidArgsFunction: a.completeRequest(),
	}
	out := withOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := a.reader()
		if err != nil {
			return err
		}
		record, err := c.Get(cmd.Context(), approval.ID(args[0]), 0)
		if err != nil {
			return err
		}
		return out.print(record, func(w io.Writer) {
			fmt.Fprintln(w, card.Text(record))
			for _, offer := range record.Offers {
				if record.Status == approval.Pending {
					fmt.Fprintf(w, "--scope %s covers %s\n", offer.Scope, mask.Line(offer.Summary))
				}
			}
			for _, d := range record.Deliveries {
				fmt.Fprintln(w, mask.Line(strings.TrimSpace(fmt.Sprintf("%s to %s: %s %s", d.Style, d.Origin, d.State, d.Error))))
			}
			if record.Result != nil {
				fmt.Fprintln(w, "Run:", mask.Line(record.Result.String()))
			}
		})
	}
	return cmd
}
