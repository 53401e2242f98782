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
	"approvalbot/core/approval/wording"
	"approvalbot/core/chat/card"
	"approvalbot/core/chat/inbox"
	"approvalbot/core/client"
)

func (a *app) answerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "answer [ID [NUMBER...|WORDS...]]", Short: "List the open questions, show one, or answer it",
		Long: `Answer an agent's question or plan with the numbers of its options or in words, or
continue a session whose turn has ended. It exits 1 if the question was no longer open.`,
		Example: "  bot answer\n  bot answer q7d2m9xa 2\n  bot answer q7d2m9xa 'use the staging database'", Args: takes(0, anyNumber),
	}
	return printing(cmd, func(ctx context.Context, args []string, out *output) error {
		connect := a.reader
		if len(args) > 1 {
			connect = a.operator
		}
		c, err := connect()
		if err != nil {
			return err
		}
		if len(args) == 0 {
			return newTable("No question is open.", "ID\tAGENT\tAGE\tEXPIRES IN\tQUESTION", questionRow).list(out, c.OpenQuestions(ctx), 0)
		}
		q, err := c.GetQuestion(ctx, approval.QuestionID(args[0]), 0)
		if err != nil {
			return err
		}
		if len(args) == 1 {
			return printQuestion(out, q)
		}
		return answerQuestion(ctx, c, out, q, strings.Join(args[1:], " "))
	})
}

func questionRow(q *approval.Question) []string {
	age, left := time.Since(q.CreatedAt).Round(time.Second), time.Until(q.ExpiresAt).Round(time.Second)
	return []string{string(q.ID), string(q.Agent), age.String(), left.String(), string(q.Kind) + ": " + card.Gist(q, maxCell)}
}

func printQuestion(out *output, q *approval.Question) error {
	return out.print(q, func(w io.Writer) { fmt.Fprintln(w, card.QuestionText(q)) })
}

func answerQuestion(ctx context.Context, c *client.Client, out *output, q *approval.Question, typed string) error {
	reply, err := inbox.ParseReply(q, typed)
	if err != nil {
		return err
	}
	outcome, err := c.Reply(ctx, q.ID, reply)
	if err != nil {
		return err
	}
	if err := out.line(outcome, "%s: %s", q.ID, wording.QuestionOutcome(outcome.Question)); err != nil || outcome.Applied {
		return err
	}
	return errors.New("your answer changed nothing: the question was no longer open")
}
