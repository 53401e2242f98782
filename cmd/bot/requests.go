package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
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

// printList prints up to limit records, or with zero all, as a table or a JSON array. JSON is written as it arrives.
func printList[T any](out *output, records iter.Seq2[T, error], limit int, rows *grid, row func(T) []string) error {
	w := bufio.NewWriter(out.cmd.OutOrStdout())
	var item bytes.Buffer
	encoder := jsonLines(&item)
	encoder.SetIndent("  ", "  ")
	listed, separator := 0, "["
	for record, err := range records {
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
		listed++
		separator = ","
		if listed == limit {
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
	q := wire.Query{Status: approval.Pending, Limit: wire.MaxPage}
	cmd := &cobra.Command{Use: "pending", Short: "List the requests and questions that are waiting", Example: "  bot pending --agent claude", Args: takes(0, 0)}
	cmd.Flags().StringVar((*string)(&q.Agent), "agent", "", "only this agent's")
	out := withOutput(cmd)
	cmd.RunE = withClient(a.reader, func(cmd *cobra.Command, _ []string, c *client.Client) error {
		rows := newGrid("Nothing is waiting.", "ID\tAGENT\tAGE\tEXPIRES IN\tREQUEST")
		if !out.json {
			if err := addQuestions(cmd.Context(), c, rows, q.Agent); err != nil {
				return err
			}
		}
		return printList(out, c.All(cmd.Context(), q), 0, rows, func(r *approval.Record) []string {
			age, left := time.Since(r.CreatedAt).Round(time.Second), time.Until(r.ExpiresAt).Round(time.Second)
			return []string{string(r.ID), string(r.Agent), age.String(), left.String(), r.Summary()}
		})
	})
	return cmd
}

// addQuestions adds a row for each question or plan that one agent, or any, is waiting on.
func addQuestions(ctx context.Context, c *client.Client, rows *grid, agent approval.AgentID) error {
	for q, err := range c.OpenQuestions(ctx) {
		if err != nil {
			return err
		}
		if q.Kind != approval.KindTurn && (agent == "" || agent == q.Agent) {
			rows.add(questionRow(q))
		}
	}
	return nil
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
	out := withOutput(cmd)
	cmd.RunE = withClient(a.reader, func(cmd *cobra.Command, args []string, c *client.Client) error {
		record, err := c.Get(cmd.Context(), approval.ID(args[0]), 0)
		if fault.CodeOf(err) == fault.NotFound {
			if q, err := c.GetQuestion(cmd.Context(), approval.QuestionID(args[0]), 0); err == nil {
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
	return cmd
}
