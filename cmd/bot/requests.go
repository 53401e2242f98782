package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"approvalbot/core/approval"
	"approvalbot/core/chat/card"
	"approvalbot/core/client"
	"approvalbot/core/fault"
	"approvalbot/core/mask"
	"approvalbot/core/wire"
)

func (a *app) pendingCommand() *cobra.Command {
	q := wire.Query{Status: approval.Pending, Limit: wire.MaxPage}
	cmd := &cobra.Command{Use: "pending", Short: "List the requests and questions that are waiting", Example: "  bot pending --agent claude", Args: takes(0, 0)}
	cmd.Flags().StringVar((*string)(&q.Agent), "agent", "", "only this agent's")
	return connected(cmd, a.reader, func(ctx context.Context, c *client.Client, _ []string, out *output) error {
		rows := newTable("Nothing is waiting.", "ID\tAGENT\tAGE\tEXPIRES IN\tREQUEST", func(r *approval.Record) []string {
			age, left := time.Since(r.CreatedAt).Round(time.Second), time.Until(r.ExpiresAt).Round(time.Second)
			return []string{string(r.ID), string(r.Agent), age.String(), left.String(), r.Summary()}
		})
		if !out.json {
			for question, err := range c.OpenQuestions(ctx) {
				if err != nil {
					return err
				}
				if question.Kind != approval.KindTurn && (q.Agent == "" || q.Agent == question.Agent) {
					rows.add(questionRow(question))
				}
			}
		}
		return rows.list(out, c.All(ctx, q), 0)
	})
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
		Use: "show ID", Short: "Show one request or question in full", Example: "  bot show 7kq2",
		Args: requestArgs(1), ValidArgsFunction: a.completeRequest(),
	}
	return connected(cmd, a.reader, func(ctx context.Context, c *client.Client, args []string, out *output) error {
		record, err := c.Get(ctx, approval.ID(args[0]), 0)
		if fault.CodeOf(err) == fault.NotFound {
			if q, err := c.GetQuestion(ctx, approval.QuestionID(args[0]), 0); err == nil {
				return printQuestion(out, q)
			}
		}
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
	})
}
