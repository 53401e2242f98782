package core

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/chat"
	"approvalbot/core/chat/outbox"
	"approvalbot/core/chat/route"
	"approvalbot/core/fault"
	"approvalbot/core/mask"
	"approvalbot/core/store"
)

// The reports that an owner can ask for in chat.
const (
	Diagnostics = "diagnostics"
	Trajectory  = "export-trajectory"
)

// reportAgent is who the record says is asking.
const reportAgent approval.AgentID = "approvalbot"

// trajectoryLength bounds a timeline to what is bearable in a chat.
const trajectoryLength = 100

// AskReport asks an owner, in private, to approve a report. The report then goes to the same private chat.
func (r *Router) AskReport(ctx context.Context, report store.Report, owner approval.Actor) error {
	if err := r.stored.Thawed(); err != nil {
		return err
	}
	set := r.settings.Load()
	places := route.OwnerPlaces(set.Config, report.From.Account, owner.User)
	if len(places) == 0 {
		return fault.New(fault.Invalid, "no owner can be reached in private; check commands.ownerAllowFrom")
	}
	subject := approval.Subject{
		Kind: approval.Plugin, Agent: reportAgent, Severity: approval.Info, Title: "/" + report.Name,
		Description: fmt.Sprintf("%s asked for this report. If you allow it, it is sent to this chat.", wording.Who(owner)),
	}
	d := newDraft(set, subject, 0)
	d.template.Report, d.template.AllowedDecisions = &report, []approval.Decision{approval.AllowOnce, approval.Deny}
	d.template.Digest = subjectDigest(subject, "")
	d.prompts = []route.Prompt{{Place: places[0], Style: approval.Card, Alternates: places[1:]}}
	return r.store.Write(ctx, func(tx *store.Tx) error {
		_, err := r.insert(ctx, tx, d)
		return err
	})
}

// deliverReport runs in the transaction that allows the report, so a crash cannot lose it.
func (r *Router) deliverReport(ctx context.Context, tx *store.Tx, a *store.Approval) error {
	write := r.diagnostics
	if a.Report.Name == Trajectory {
		write = r.trajectory
	}
	text, err := write(ctx, tx, a.Report)
	if err != nil {
		return err
	}
	prompts, err := tx.Deliveries(ctx, a)
	if err != nil {
		return err
	}
	blocks := []chat.Block{{Text: "Result of " + a.Title}, {Text: r.settings.Load().mask.Secrets(text), Code: true}}
	return outbox.Notify(ctx, tx, blocks, append([]chat.Place{prompts[0].Place}, prompts[0].Alternates...)...)
}

func (r *Router) diagnostics(ctx context.Context, tx *store.Tx, _ *store.Report) (string, error) {
	status, err := r.status(ctx, tx.Reader)
	modes := r.Config().Tools.Exec.Modes().Stricter(r.stored.Modes(approval.EveryAgent)).Effective()
	lines := []string{
		fmt.Sprintf("approvalbot %s, up %s", status.Version, tx.Now.Sub(status.StartedAt).Round(time.Second)),
		fmt.Sprintf("pending requests: %d, messages owed: %d", status.Pending, status.Owed),
		fmt.Sprintf("policy: security %s, ask %s, askFallback %s", modes.Security, modes.Ask, modes.AskFallback),
	}
	for _, account := range status.Accounts {
		lines = append(lines, mask.Line(account.String()))
	}
	return strings.Join(lines, "\n"), err
}

func (r *Router) trajectory(ctx context.Context, tx *store.Tx, report *store.Report) (string, error) {
	found, err := tx.ApprovalsIn(ctx, report.From, trajectoryLength)
	var out strings.Builder
	if len(found) == trajectoryLength {
		fmt.Fprintf(&out, "The last %d requests; `bot history` has them all.\n", trajectoryLength)
	}
	for _, a := range slices.Backward(found) {
		step := func(at time.Time, text string) {
			fmt.Fprintf(&out, "%s %s %s\n", at.UTC().Format(time.DateTime), a.ID.Short(), mask.Line(text))
		}
		step(a.CreatedAt, fmt.Sprintf("%s asked: %.200s", a.Agent, a.Summary()))
		for _, vote := range a.Votes {
			step(vote.At, "vote by "+wording.Who(vote.By))
		}
		if Ended(&a.Record) {
			step(a.ResolvedAt, wording.Outcome(&a.Record))
		}
		if !a.RedeemedAt.IsZero() {
			step(a.RedeemedAt, "redeemed for launch")
		}
		if a.Result != nil {
			step(a.Result.FinishedAt, followUpText(a, approval.Finished))
		} else if Ended(&a.Record) && a.Status != approval.Allowed && a.Session != "" {
			step(a.ResolvedAt, "follow-up to the session: it did not run")
		}
	}
	if out.Len() == 0 {
		out.WriteString("That chat has had no requests.")
	}
	return strings.TrimSpace(out.String()), err
}
