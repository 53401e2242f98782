package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"approvalbot/core/auth"
	"approvalbot/core/wire"
)

func (a *app) tokenCreateCommand() *cobra.Command {
	var token auth.Token
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Print a new token. It is shown once, logged, and announced to the owners",
		Example: "  export APPROVALBOT_OPERATOR_TOKEN=$(bot token create --scope admin)\n" +
			"  bot token create --scope request --agent ci --name github-actions",
		Args: takes(0, 0),
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&token.Scope), "scope", "", "request, approve or admin (default request with --agent, approve with --device, else admin)")
	flags.StringVar((*string)(&token.Agent), "agent", "", "the only agent that a request token can ask as (default main)")
	flags.StringVar(&token.Name, "name", "", "what records and the log call its holder")
	flags.StringVar((*string)(&token.Person), "person", "", "the person who holds it: they own what it asks, and its answers are theirs")
	flags.StringVar((*string)(&token.Device), "device", "", "the device whose requests alone an approve token sees")
	completeWith(cmd, "scope", auth.Request, auth.Approve, auth.Admin)
	text := func(w io.Writer, issued wire.NewToken) { fmt.Fprintln(w, issued.Secret) }
	return administering(a, cmd, text, func(ctx context.Context, admin administrator, _ []string) (wire.NewToken, error) {
		switch {
		case token.Scope != "":
		case token.Agent != "":
			token.Scope = auth.Request
		case token.Device != "":
			token.Scope = auth.Approve
		default:
			token.Scope = auth.Admin
		}
		return admin.CreateToken(ctx, token)
	})
}

func (a *app) tokenListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the tokens, without their secrets", Args: takes(0, 0)}
	rows := newTable("No tokens.", "ID\tNAME\tSCOPE\tFOR\tCREATED", func(t auth.Token) []string {
		holder := strings.Fields(fmt.Sprint(t.Agent, " ", t.Person, " ", t.Device))
		return []string{string(t.ID), t.Name, string(t.Scope), strings.Join(holder, ", "), t.CreatedAt.Local().Format(time.DateTime)}
	})
	return administering(a, cmd, rows.print, func(ctx context.Context, admin administrator, _ []string) ([]auth.Token, error) {
		return admin.Tokens(ctx)
	})
}

func (a *app) tokenRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "revoke ID|NAME", Short: "Revoke a token, and end its connections and waiting requests", Args: takes(1, 1)}
	text := func(w io.Writer, token auth.Token) { fmt.Fprintf(w, "Revoked %s.\n", token.ID) }
	return administering(a, cmd, text, func(ctx context.Context, admin administrator, args []string) (auth.Token, error) {
		return admin.RevokeToken(ctx, args[0])
	})
}
