package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/mask"
	"approvalbot/core/wire"
)

func (a *app) inviteCommand() *cobra.Command {
	var invite wire.Invite
	cmd := &cobra.Command{
		Use:   "invite NAME",
		Short: "Print a code that brings a person onto this gateway",
		Long: "Print a code for one person. They send it to the bot to link their chat identity, and give it to\n" +
			"`bot join` to set up their machine. It does each once. A new code replaces their earlier one.",
		Example: "  bot invite alice\n  bot invite bob --for 1d",
		Args:    takes(1, 1),
	}
	cmd.Flags().Var(&invite.For, "for", "how long the code works (default 1h, at most 7d)")
	cmd.PreRunE = refuseZeroFor(&invite.For)
	text := func(w io.Writer, issued wire.Invitation) {
		fmt.Fprintln(w, issued.Code)
		explainInvitation(cmd.ErrOrStderr(), issued, cmp.Or(issued.URL, a.remoteURL(), "URL"))
	}
	return administering(a, cmd, text, func(ctx context.Context, admin administrator, args []string) (wire.Invitation, error) {
		invite.Name = approval.Person(args[0])
		return admin.Invite(ctx, invite)
	})
}

func explainInvitation(w io.Writer, issued wire.Invitation, address string) {
	name := mask.Line(string(issued.Name))
	fmt.Fprintf(w, "Give that code to %s in private. Within %s, they\n", name, wording.Roughly(time.Until(issued.ExpiresAt)))
	fmt.Fprintln(w, "  1. send it to the bot in a direct chat, and")
	fmt.Fprintf(w, "  2. run this on their machine: bot join %s %s\n", mask.Line(address), issued.Code)
	if !issued.Asked {
		fmt.Fprintf(w, "No list of approvers names %s. For people to answer their own agents, set approvals.defaultApprovers to [\"requester\"].\n", name)
	}
}

func (a *app) peopleListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the people, with their chat identities, groups and tokens", Args: takes(0, 0)}
	rows := newTable("Nobody yet; `bot invite NAME` adds a person.", "NAME\tCHAT\tGROUPS\tTOKENS\tSTATE", func(p wire.Person) []string {
		state := "member"
		switch {
		case p.Removed:
			state = "removed"
		case p.Invited && len(p.Identities)+p.Tokens > 0:
			state = "member, with an open invitation"
		case p.Invited:
			state = "invited"
		}
		return []string{string(p.Name), strings.Join(p.Identities, ", "), approval.Names(p.Groups), strconv.Itoa(p.Tokens), state}
	})
	return administering(a, cmd, rows.print, func(ctx context.Context, admin administrator, _ []string) ([]wire.Person, error) {
		return admin.People(ctx)
	})
}

func (a *app) peopleRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove NAME",
		Short: "Remove a person, with their tokens, console sessions, votes, grants and waiting requests",
		Long: "Remove a person. Their tokens, console sessions, votes, grants and waiting requests end at once, and\n" +
			"their chat identities count in no list of the config. `bot invite` brings them back.",
		Args: takes(1, 1),
	}
	text := func(w io.Writer, removal wire.Removal) {
		fmt.Fprintf(w, "Removed %s, with %d token(s), %d grant(s) and %d waiting request(s).\n",
			mask.Line(string(removal.Name)), removal.Tokens, removal.Grants, removal.Requests)
		if removal.InConfig {
			fmt.Fprintln(w, "The config still names them, to no effect. Take them out of it when you next edit it.")
		}
	}
	return administering(a, cmd, text, func(ctx context.Context, admin administrator, args []string) (wire.Removal, error) {
		return admin.RemovePerson(ctx, approval.Person(args[0]))
	})
}
