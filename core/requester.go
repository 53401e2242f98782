package core

import (
	"cmp"
	"context"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/fault"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
	"approvalbot/core/wire"
)

// maxOutput bounds the stored tail of a run's output.
const maxOutput = 64 << 10

func checkRequester(caller auth.Caller, a *store.Approval) error {
	if caller.ID != a.Requester {
		return fault.New(fault.Forbidden, "request %s was made with another token; only its requester can do this", a.ID.Short())
	}
	return nil
}

// Cancel withdraws a request for its requester or an admin.
func (r *Router) Cancel(ctx context.Context, caller auth.Caller, id approval.ID, cancel wire.Cancel) (wire.Outcome, error) {
	cause := cmp.Or(cancel.Cause, approval.Withdrawn)
	if cause != approval.Withdrawn && cause != approval.AtTerminal {
		return wire.Outcome{}, fault.New(fault.Invalid, "cause must be %s or %s", approval.Withdrawn, approval.AtTerminal)
	}
	return r.change(ctx, visibleTo(ctx, caller, id), func(tx *store.Tx, a *store.Approval) (bool, error) {
		if err := checkRequester(caller, a); err != nil && caller.Scope != auth.Admin {
			return false, err
		}
		if a.Status != approval.Pending {
			return false, nil
		}
		return true, r.end(ctx, tx, a, ending{status: approval.Cancelled, cause: cause, by: new(caller.Actor())})
	})
}

// Redeem uses up an allowance. Only a repeat with the same claim, or again with none, succeeds, and is not applied.
func (r *Router) Redeem(ctx context.Context, caller auth.Caller, id approval.ID, redeem wire.Redeem, claim string) (wire.Outcome, error) {
	claim = scopedKey(caller, "", claim)
	return r.change(ctx, visibleTo(ctx, caller, id), func(tx *store.Tx, a *store.Approval) (bool, error) {
		if err := cmp.Or(checkRequester(caller, a), checkAllowed(a), r.stored.Thawed()); err != nil {
			return false, err
		}
		if redeem.Binding != a.Binding || (redeem.Cwd != "" && redeem.Cwd != a.Cwd) ||
			(redeem.Command != "" && digest(redeem.Command) != a.CommandDigest) {
			return false, fault.New(fault.Conflict, "request %s was allowed for a different command, folder or binding; ask again", a.ID.Short())
		}
		if !a.RedeemedAt.IsZero() {
			if claim == a.Claim {
				return false, nil
			}
			return false, fault.New(fault.Conflict, "request %s has been redeemed; ask again, or repeat the call with its first Idempotency-Key", a.ID.Short())
		}
		if err := cmp.Or(checkNotRestored(ctx, tx, a), checkNotStopped(ctx, tx, a)); err != nil {
			return false, err
		}
		a.RedeemedAt, a.Claim = tx.Now, claim
		if err := tx.Amend(ctx, a); err != nil {
			return false, err
		}
		return true, tx.Log(ctx, audit.Event{Type: audit.Redeemed, By: new(caller.Actor())}, a)
	})
}

func checkAllowed(a *store.Approval) error {
	if a.Status != approval.Allowed {
		return fault.New(fault.Conflict, "request %s is %s, not allowed", a.ID.Short(), a.Status)
	}
	return nil
}

// Report stores how an allowed run is going. A repeat is not applied.
func (r *Router) Report(ctx context.Context, caller auth.Caller, id approval.ID, progress wire.Progress) (wire.Outcome, error) {
	masker, result := r.settings.Load().mask, progress.Result
	// Masking comes first, since a secret that was cut in two would not be recognised.
	result.Output, result.Error = tail(masker.Secrets(result.Output), maxOutput), tail(masker.Secrets(result.Error), maxReason)
	return r.change(ctx, visibleTo(ctx, caller, id), func(tx *store.Tx, a *store.Approval) (bool, error) {
		if err := cmp.Or(checkRequester(caller, a), checkAllowed(a)); err != nil {
			return false, err
		}
		if a.Result != nil || (progress.Running && a.Announced) {
			return false, nil
		}
		event, kind := audit.Event{Type: audit.Running}, approval.Running
		a.Announced = true
		if !progress.Running {
			result.FinishedAt = tx.Now
			a.Result = &result
			event, kind = audit.Event{Type: audit.Finished, Reason: result.String()}, approval.Finished
		}
		if err := tx.Amend(ctx, a); err != nil {
			return false, err
		}
		if err := tx.Log(ctx, event, a); err != nil {
			return false, err
		}
		return true, followUp(ctx, tx, a, kind)
	})
}

// tail returns the end of text in about limit bytes, marking a cut.
func tail(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return "…" + strings.ToValidUTF8(text[len(text)-limit:], "")
}
