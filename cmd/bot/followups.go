package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"approvalbot/core/approval"
	"approvalbot/core/client"
	"approvalbot/core/mask"
	"approvalbot/core/wire"
)

const (
	followPoll = 30 * time.Second
	// followTimeout is how long --follow waits for a gateway that has gone away.
	followTimeout = time.Hour
)

func (a *app) followUpsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "followups --session KEY",
		Short: "Print what became of a session's requests",
		Long: `Print a session's follow-ups, oldest first: which commands are running, which
finished and which did not run. Each starts with its cursor; pass the last one
that you saw to --cursor to get only newer ones. --json prints one object a line.`,
		Example: `  bot followups --session build
  bot followups --session build --cursor 42 --follow --json`,
		Args: takes(0, 0),
	}
	var query wire.FollowUpQuery
	withAgent(cmd, &query.Agent)
	withSession(cmd, &query.Session)
	cmd.Flags().Int64Var(&query.After, "cursor", 0, "print only follow-ups after this `number`")
	follow := cmd.Flags().BoolP("follow", "f", false, "keep printing new ones, through restarts of the gateway")

	return printing(cmd, func(ctx context.Context, _ []string, out *output) error {
		if query.Session == "" {
			return usage("name the session, as in: bot followups --session build")
		}
		gateway, err := a.ownReader()
		if err != nil {
			return err
		}
		for timeout := time.Duration(0); ; {
			page, err := client.Persist(ctx, time.Now().Add(timeout), func() ([]*approval.FollowUp, error) {
				return gateway.FollowUps(ctx, query)
			})
			if err != nil || (len(page) == 0 && !*follow) {
				return err
			}
			for _, followUp := range page {
				if err := printFollowUp(cmd.OutOrStdout(), followUp, out.json); err != nil {
					return err
				}
				query.After = followUp.Cursor
			}
			if *follow {
				timeout, query.Wait = followTimeout, followPoll
			}
		}
	})
}

func printFollowUp(w io.Writer, f *approval.FollowUp, asJSON bool) error {
	if asJSON {
		return jsonLines(w).Encode(f)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%d  %s  %s\n", f.Cursor, f.At.Local().Format(time.DateTime), mask.Line(f.Text))
	if f.Result != nil {
		for line := range strings.Lines(f.Result.Output) {
			fmt.Fprintf(&text, "    %s\n", mask.Line(strings.TrimRight(line, "\r\n")))
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}
