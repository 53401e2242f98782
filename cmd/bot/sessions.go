package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/chat/card"
	"approvalbot/core/client"
	"approvalbot/core/mask"
	"approvalbot/core/wire"
)

func (a *app) sessionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "sessions [ID]", Short: "List the agents' sessions, or show what one ran unasked",
		Example: "  bot sessions\n  bot sessions x4m2k9pa\n  bot sessions stop x4m2k9pa", Args: takes(0, 1),
	}
	stop := a.changeSession("stop", "Refuse a session's calls until it is resumed", (*client.Client).StopSession)
	stop.Long = `Refuse a session's calls until its next prompt or bot sessions resume.
A sandboxed session's prompt does not lift a stop, since code in the sandbox could make one up.`
	cmd.AddCommand(stop, a.changeSession("resume", "Let a stopped session go on", (*client.Client).ResumeSession))
	limit := cmd.Flags().Int("limit", 20, "the most sessions to list; 0 lists all")
	return printing(cmd, func(ctx context.Context, args []string, out *output) error {
		if *limit < 0 {
			return usage("--limit cannot be negative; 0 lists all")
		}
		c, err := a.reader()
		if err != nil {
			return err
		}
		if len(args) == 0 {
			rows := newTable("No sessions.", "ID\tAGENT\tSTATE\tLAST HEARD\tPROJECT\tABOUT", sessionRow)
			return rows.list(out, c.AllSessions(ctx), *limit)
		}
		detail, err := c.Session(ctx, approval.SessionID(args[0]))
		if err != nil {
			return err
		}
		return out.print(detail, func(w io.Writer) { printSession(w, detail) })
	})
}

func sessionRow(s *approval.Session) []string {
	state := string(s.State)
	if s.Stopped != nil && s.State != approval.SessionEnded {
		state = "stopped"
	}
	about := wording.Brief(cmp.Or(s.Title, s.Task, string(s.Key)), maxCell/2)
	return []string{string(s.ID), string(s.Agent), state, wording.Roughly(time.Since(s.UpdatedAt)) + " ago", s.Project, about}
}

func printSession(w io.Writer, detail wire.SessionDetail) {
	fmt.Fprintf(w, "%s\nKey: %s\n%s\n\n", card.Session(detail.Session), mask.Line(string(detail.Session.Key)), card.SessionState(detail.Session))
	newTable("It has run nothing unasked.", "AT\tUNASKED\tCALL", func(call wire.UnaskedCall) []string {
		verdict := "refused"
		if call.Allowed {
			verdict = "allowed"
		}
		return []string{call.At.Local().Format(time.DateTime), verdict, call.Command}
	}).print(w, detail.Unasked)
}

func (a *app) changeSession(name, short string, change func(*client.Client, context.Context, approval.SessionID) (*approval.Session, error)) *cobra.Command {
	cmd := &cobra.Command{Use: name + " ID", Short: short, Args: takes(1, 1)}
	text := func(w io.Writer, s *approval.Session) { fmt.Fprintf(w, "%s: %s\n", s.ID, card.SessionState(s)) }
	return calling(cmd, a.operator, text, func(ctx context.Context, c *client.Client, args []string) (*approval.Session, error) {
		return change(c, ctx, approval.SessionID(args[0]))
	})
}
