package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"approvalbot/core/auth"
)

func (a *app) tokenCommand() *cobra.Command {
	return group("token", "Create, list and revoke tokens", a.tokenCreateCommand(), a.tokenListCommand(), a.tokenRevokeCommand())
}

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
	out := withOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case token.Scope != "":
		case token.Agent != "":
			token.Scope = auth.Request
		case token.Device != "":
			token.Scope = auth.Approve
		default:
			token.Scope = auth.Admin
		}
		return a.withAdmin(cmd.Context(), func(admin administrator) error {
			issued, err := admin.CreateToken(cmd.Context(), token)
			if err != nil {
				return err
			}
			return out.line(issued, "%s", issued.Secret)
		})
	}
	return cmd
}

func (a *app) tokenListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the tokens, without their secrets", Args: takes(0, 0)}
	out := withOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return a.withAdmin(cmd.Context(), func(admin administrator) error {
			tokens, err := admin.Tokens(cmd.Context())
			if err != nil {
				return err
			}
			return out.print(tokens, func(w io.Writer) {
				table(w, "No tokens.", "ID\tNAME\tSCOPE\tFOR\tCREATED", tokens, func(t auth.Token) []string {
					holder := strings.Fields(fmt.Sprint(t.Agent, " ", t.Person, " ", t.Device))
					return []string{string(t.ID), t.Name, string(t.Scope), strings.Join(holder, ", "), t.CreatedAt.Local().Format(time.DateTime)}
				})
			})
		})
	}
	return cmd
}

func (a *app) tokenRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "revoke ID|NAME", Short: "Revoke a token, and end its connections and waiting requests", Args: takes(1, 1)}
	out := withOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.withAdmin(cmd.Context(), func(admin administrator) error {
			token, err := admin.RevokeToken(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return out.line(token, "Revoked %s.", token.ID)
		})
	}
	return cmd
}
