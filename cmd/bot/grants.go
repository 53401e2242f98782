package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"approvalbot/core/approval"
	"approvalbot/core/chat/card"
	"approvalbot/core/client"
	"approvalbot/core/mask"
	"approvalbot/core/wire"
)

func (a *app) grantsCommand() *cobra.Command {
	list := a.listGrantsCommand("List what Allow always has stored", func(g approval.Grant) bool { return g.Scope != approval.Pattern })
	revoke := &cobra.Command{
		Use:     "revoke ID...",
		Short:   "Take grants back, so that what they covered asks again",
		Example: "  bot grants revoke g-3fa9c1d07b52",
		Args:    takes(1, anyNumber),
	}
	out := withOutput(revoke)
	revoke.RunE = withClient(a.operator, func(cmd *cobra.Command, args []string, gateway *client.Client) error {
		ids := make([]approval.GrantID, len(args))
		for i, arg := range args {
			ids[i] = approval.GrantID(arg)
		}
		return revokeGrants(cmd, gateway, out, ids)
	})
	return group("grants", "List and revoke what Allow always has stored", list, revoke)
}

func (a *app) listGrantsCommand(short string, wanted func(approval.Grant) bool) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: short, Args: takes(0, 0)}
	out := withOutput(cmd)
	agent := cmd.Flags().String("agent", "", "only what applies to this agent `id`")
	cmd.RunE = withClient(a.reader, func(cmd *cobra.Command, _ []string, gateway *client.Client) error {
		grants, err := gateway.Grants(cmd.Context())
		if err != nil {
			return err
		}
		grants = slices.DeleteFunc(grants, func(g approval.Grant) bool {
			return !wanted(g) || (*agent != "" && g.Agent != approval.AgentID(*agent) && g.Agent != approval.EveryAgent)
		})
		return out.print(pageOf(grants), func(w io.Writer) { printGrants(w, grants) })
	})
	return cmd
}

// pageOf gives a list the API's form, in which an empty one is [] and not null.
func pageOf[T any](items []T) wire.Page[T] { return wire.Page[T]{Items: append([]T{}, items...)} }

// revokeGrants stops at the first failure, and still prints what it revoked before.
func revokeGrants(cmd *cobra.Command, gateway *client.Client, out *output, ids []approval.GrantID) (failure error) {
	var revoked []approval.Grant
	for _, id := range ids {
		grant, err := gateway.RevokeGrant(cmd.Context(), id)
		failure = err
		if err != nil {
			break
		}
		revoked = append(revoked, grant)
	}
	return cmp.Or(failure, out.print(pageOf(revoked), func(w io.Writer) {
		for _, g := range revoked {
			fmt.Fprintln(w, mask.Line(fmt.Sprintf("Revoked %s: %s", g.ID, card.Covers(g))))
		}
	}))
}

func printGrants(w io.Writer, grants []approval.Grant) {
	table(w, "Nothing is stored.", "ID\tAGENT\tSCOPE\tCOVERS\tLIMITS", grants, func(g approval.Grant) []string {
		return []string{string(g.ID), string(g.Agent), string(g.Scope), card.Covers(g), limits(g)}
	})
}

func limits(g approval.Grant) string {
	var parts []string
	if g.Owner != "" {
		parts = append(parts, "for "+string(g.Owner))
	}
	if g.Session != "" {
		parts = append(parts, "session "+string(g.Session))
	}
	if !g.ExpiresAt.IsZero() {
		parts = append(parts, "until "+g.ExpiresAt.Local().Format(time.DateTime))
	}
	if g.Dir != "" {
		parts = append(parts, "in "+g.Dir)
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}
