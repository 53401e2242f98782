package core

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
)

// ending is how a request leaves Pending. It has a decision, or else a status.
type ending struct {
	decision approval.Decision
	status   approval.Status
	cause    approval.Cause
	by       *approval.Actor
	comment  string
	problem  string
	// grants are those that the decision stored, or that allowed it.
	grants []approval.GrantID
}

// end is leavePending for a request that may be allowed, when it can be an owner's command that the router carries out.
func (r *Router) end(ctx context.Context, tx *store.Tx, a *store.Approval, e ending) error {
	if err := leavePending(ctx, tx, a, e); err != nil || a.Status != approval.Allowed || a.Report == nil {
		return err
	}
	return r.deliverReport(ctx, tx, a)
}

// cancelPending cancels, all in one write, the pending requests that are wanted. It needs no running gateway.
func cancelPending(ctx context.Context, tx *store.Tx, wanted func(*store.Approval) bool, e ending) (count int, err error) {
	e.status = approval.Cancelled
	for a, err := range tx.Matching(ctx, store.Filter{Status: approval.Pending}) {
		if err != nil {
			return count, err
		}
		if !wanted(a) {
			continue
		}
		if err := leavePending(ctx, tx, a, e); err != nil {
			return count, err
		}
		count++
	}
	return count, nil
}

// leavePending is the only way out of Pending. It stores the outcome together with its
// log entry and everything that is owed because of it.
func leavePending(ctx context.Context, tx *store.Tx, a *store.Approval, e ending) error {
	switch e.decision {
	case "":
		a.Status = e.status
	case approval.Deny:
		a.Status = approval.Denied
	default:
		a.Status = approval.Allowed
	}
	a.Decision, a.Cause, a.Reason, a.Problem = e.decision, e.cause, cmp.Or(e.comment, string(e.cause)), e.problem
	a.ResolvedBy, a.ResolvedAt, a.Grants = e.by, tx.Now, e.grants
	if a.Status != approval.Allowed {
		a.Evidence = nil
	}
	if err := tx.Advance(ctx, a); err != nil {
		return err
	}
	event := about(audit.Resolved, &a.Record)
	event.By, event.Status, event.Decision, event.Reason, event.Grants = e.by, a.Status, a.Decision, a.Reason, e.grants
	if err := tx.Log(ctx, event, a); err != nil {
		return err
	}
	if a.Status != approval.Allowed && a.Cause != approval.AtTerminal {
		return followUp(ctx, tx, a, approval.NotRun)
	}
	return nil
}

// DeliveryFailed ends a request whose last route has just failed, unless an operator UI can still take it.
func (r *Router) DeliveryFailed(ctx context.Context, tx *store.Tx, a *store.Approval) error {
	if a.Status != approval.Pending {
		return nil
	}
	if surfaces, err := r.surfaces(ctx, tx.Reader, &a.Record); len(surfaces) > 0 || err != nil {
		return err
	}
	if failed, err := tx.AllFailed(ctx, a); !failed || err != nil {
		return err
	}
	problem, err := undelivered(ctx, tx, a)
	if err != nil {
		return err
	}
	return r.end(ctx, tx, a, ending{status: approval.Cancelled, cause: approval.Undeliverable, problem: problem})
}

// undelivered says why no prompt arrived, and returns nothing if one did.
func undelivered(ctx context.Context, tx *store.Tx, a *store.Approval) (string, error) {
	const maxCauses = 3
	prompts, err := tx.Deliveries(ctx, a)
	if err != nil || slices.ContainsFunc(prompts, func(d *store.Delivery) bool { return d.State == approval.Sent }) {
		return "", err
	}
	var causes []string
	for _, d := range prompts {
		if d.State != approval.Held && len(causes) < maxCauses {
			causes = append(causes, fmt.Sprintf("%s: %s", d.Target, cmp.Or(d.Error, "not sent in time")))
		}
	}
	return strings.Join(causes, "; "), nil
}
