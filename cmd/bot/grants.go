package main

import (
	"cmp"
	"context"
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
	connected(revoke, a.operator, revokeGrants)
	return group("grants", "List and revoke what Allow always has stored", list, revoke)
}

func (a *app) listGrantsCommand(short string, wanted func(approval.Grant) bool) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: short, Args: takes(0, 0)}
	agent := cmd.Flags().String("agent", "", "only what applies to this agent `id`")
	return calling(cmd, a.reader, printGrants, func(ctx context.Context, gateway *client.Client, _ []string) (wire.Page[approval.Grant], error) {
		grants, err := gateway.Grants(ctx)
		return pageOf(slices.DeleteFunc(grants, func(g approval.Grant) bool {
			return !wanted(g) || (*agent != "" && g.Agent != approval.AgentID(*agent) && g.Agent != approval.EveryAgent)
		})), err
	})
}

// pageOf gives a list the API's form, in which an empty one is [] and not null.
func pageOf[T any](items []T) wire.Page[T] { return wire.Page[T]{Items: append([]T{}, items...)} }

// revokeGrants stops at the first failure, and still prints what it revoked before.
func revokeGrants(ctx context.Context, gateway *client.Client, ids []string, out *output) (failure error) {
	var revoked []approval.Grant
	for _, id := range ids {
		grant, err := gateway.RevokeGrant(ctx, approval.GrantID(id))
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

func printGrants(w io.Writer, grants wire.Page[approval.Grant]) {
	rows := newTable("Nothing is stored.", "ID\tAGENT\tSCOPE\tCOVERS\tLIMITS", func(g approval.Grant) []string {
		return []string{string(g.ID), string(g.Agent), string(g.Scope), card.Covers(g), limits(g)}
	})
	rows.print(w, grants.Items)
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
