package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"approvalbot/core/approval"
	"approvalbot/core/client"
	"approvalbot/core/mask"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/wire"
	"approvalbot/internal/allowlist"
)

// suggestion is a rule and the command lines that store it.
type suggestion struct {
	allowlist.Suggestion
	Add []string `json:"add"`
}

func (a *app) allowlistSuggestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "suggest",
		Short: "Propose rules for the commands that people keep allowing",
		Long: `Read the history and propose prefix and program rules, with how many prompts each
would have saved. It proposes routine jobs, such as npm test, and a whole program only
if that can do no more than print or check. It never proposes a rule that could cover
a denied command. Nothing is stored until you run the line under a rule.`,
		Args: takes(0, 0),
	}
	agent := cmd.Flags().String("agent", "", "only for this agent `id`")
	atLeast := cmd.Flags().Int("min", 2, "the fewest `prompts` that a rule must save")
	var since approval.Duration
	cmd.Flags().Var(&since, "since", "count only the prompts of this last stretch of time, such as 7d (default: all)")

	return connected(cmd, a.reader, func(ctx context.Context, gateway *client.Client, _ []string, out *output) error {
		allowed := wire.Query{Status: approval.Allowed, Kind: approval.Exec, Agent: approval.AgentID(*agent), Limit: wire.MaxPage}
		if since > 0 {
			allowed.Since = time.Now().Add(-time.Duration(since))
		}
		// A denial counts however old it is, and whichever agent got it.
		denied := wire.Query{Status: approval.Denied, Kind: approval.Exec, Limit: wire.MaxPage}
		var history allowlist.History
		for _, query := range []wire.Query{allowed, denied} {
			for record, err := range gateway.All(ctx, query) {
				if err != nil {
					return err
				}
				history.Add(record)
			}
		}
		stored, err := gateway.Grants(ctx)
		if err != nil {
			return err
		}
		var found []suggestion
		for _, s := range history.Suggest(stored, *atLeast) {
			found = append(found, suggestion{s, addLines(s.Grants)})
		}
		return out.print(pageOf(found), func(w io.Writer) { printSuggestions(w, found, *atLeast) })
	})
}

func addLines(grants []approval.Grant) (lines []string) {
	for _, g := range grants {
		argv := []string{"bot", "allowlist", "add", "--agent", string(g.Agent), "--scope", string(g.Scope)}
		if g.Dir != "" {
			argv = append(argv, "--dir", g.Dir)
		}
		lines = append(lines, exchange.Command{Argv: append(append(argv, "--", g.Pattern), g.Args...)}.Display())
	}
	return lines
}

func printSuggestions(w io.Writer, found []suggestion, atLeast int) {
	if len(found) == 0 {
		fmt.Fprintf(w, "No rule would have saved %d or more prompts.\n", atLeast)
	}
	for _, s := range found {
		fmt.Fprintln(w, mask.Line(fmt.Sprintf("Prompts saved: %d, for agent %s, by %s", s.Saved, s.Agent, s.Summary)))
		for _, line := range s.Add {
			fmt.Fprintln(w, " ", mask.Line(line))
		}
	}
}
