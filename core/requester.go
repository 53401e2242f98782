package core

import (
	"cmp"
	"context"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/fault"
	"approvalbot/core/mask"
	"approvalbot/core/policy/arguments"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
	"approvalbot/core/wire"
)

// maxOutput bounds the stored tail of a run's output.
const maxOutput = 64 << 10

func (r *Router) checkRequester(caller auth.Caller, a *store.Approval) error {
	if r.stored.isRevoked(caller.ID) {
		return errRevoked
	}
	if caller.ID != a.Requester {
		return fault.New(fault.Forbidden, "request %s was made with another token; only its requester can do this", a.ID.Short())
	}
	return nil
}

func cancelCause(cancel wire.Cancel) (approval.Cause, error) {
	cause := cmp.Or(cancel.Cause, approval.Withdrawn)
	if cause != approval.Withdrawn && cause != approval.AtTerminal {
		return "", fault.New(fault.Invalid, "cause must be %s or %s", approval.Withdrawn, approval.AtTerminal)
	}
	return cause, nil
}

// Cancel withdraws a request for its requester or an admin.
func (r *Router) Cancel(ctx context.Context, caller auth.Caller, id approval.ID, cancel wire.Cancel) (wire.Outcome, error) {
	cause, err := cancelCause(cancel)
	if err != nil {
		return wire.Outcome{}, err
	}
	return r.change(ctx, visibleTo(ctx, caller, id), func(tx *store.Tx, a *store.Approval) (bool, error) {
		if err := r.checkRequester(caller, a); err != nil && caller.Scope != auth.Admin {
			return false, err
		}
		if a.Status != approval.Pending {
			return false, nil
		}
		return true, r.end(ctx, tx, a, ending{status: approval.Cancelled, cause: cause, by: new(caller.Actor())})
	})
}

// redeemWithin is how long an allowance lasts at least, so that an answer at the last moment can still be used.
const redeemWithin = time.Minute

// Redeem uses up an allowance. Only a repeat with the same claim, or again with none, succeeds, and is not applied.
func (r *Router) Redeem(ctx context.Context, caller auth.Caller, id approval.ID, redeem wire.Redeem, claim string) (wire.Outcome, error) {
	claim = scopedKey(caller, "", claim)
	argumentsDigest, err := r.digestOf(ctx, redeem.Arguments)
	if err != nil {
		return wire.Outcome{}, err
	}
	outcome, err := r.change(ctx, visibleTo(ctx, caller, id), func(tx *store.Tx, a *store.Approval) (bool, error) {
		if err := cmp.Or(r.checkRequester(caller, a), checkAllowed(a), r.stored.Thawed(), checkBound(a, redeem, argumentsDigest)); err != nil {
			return false, err
		}
		if !a.RedeemedAt.IsZero() {
			if claim == a.Claim {
				return false, nil
			}
			return false, fault.New(fault.Conflict, "request %s has been redeemed; ask again, or repeat the call with its first Idempotency-Key", a.ID.Short())
		}
		if err := cmp.Or(checkNotRestored(ctx, tx, a), checkNotStopped(ctx, tx, a)); err != nil || a.Result != nil && a.Result.Error != "" {
			return false, err
		}
		if tx.Now.After(a.ExpiresAt) && tx.Now.After(a.ResolvedAt.Add(redeemWithin)) {
			return false, fault.New(fault.Expired, "request %s was allowed, but that ended unused when the request expired; ask again", a.ID.Short())
		}
		why, err := r.withdrawnAllowance(a, tx.Now)
		if err != nil {
			return false, err
		}
		a.Evidence = nil
		if why != "" {
			return false, finish(ctx, tx, a, approval.Result{Error: why})
		}
		a.RedeemedAt, a.Claim = tx.Now, claim
		if err := tx.Amend(ctx, a); err != nil {
			return false, err
		}
		return true, tx.Log(ctx, audit.Event{Type: audit.Redeemed, By: new(caller.Actor())}, a)
	})
	// This refusal comes after the write, which would otherwise undo the record of it.
	if record := outcome.Approval; err == nil && record.RedeemedAt.IsZero() {
		return wire.Outcome{}, fault.New(fault.Forbidden, "request %s was allowed, but may not run: %s; ask again", record.ID.Short(), record.Result.Error)
	}
	return outcome, err
}

// digestOf parses a call's arguments within the workload, and apart from the write that checks them.
func (r *Router) digestOf(ctx context.Context, text []byte) (string, error) {
	leave, err := r.workload.enter(ctx, len(text))
	if err != nil {
		return "", err
	}
	defer leave()
	values, err := arguments.Parse(text)
	if err != nil {
		return "", fault.New(fault.Invalid, "%v", err)
	}
	return values.Digest(), nil
}

func checkBound(a *store.Approval, redeem wire.Redeem, argumentsDigest string) error {
	if a.Kind == approval.Plugin && argumentsDigest != a.Binding {
		return fault.New(fault.Conflict, "request %s was allowed for other arguments; send those that it was made with, or ask again", a.ID.Short())
	}
	if cmp.Or(redeem.Binding, argumentsDigest) != a.Binding || (redeem.Cwd != "" && redeem.Cwd != a.Cwd) || (redeem.Command != "" && digest(redeem.Command) != a.CommandDigest) {
		return fault.New(fault.Conflict, "request %s was allowed for a different command, folder or binding; ask again", a.ID.Short())
	}
	return nil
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
	result.Output, result.Error = tail(masker.Listing(result.Output), maxOutput), tail(masker.Secrets(result.Error), maxReason)
	return r.change(ctx, visibleTo(ctx, caller, id), func(tx *store.Tx, a *store.Approval) (bool, error) {
		if err := cmp.Or(r.checkRequester(caller, a), checkAllowed(a)); err != nil {
			return false, err
		}
		if a.Result != nil || (progress.Running && a.Announced) {
			return false, nil
		}
		if !progress.Running {
			return true, finish(ctx, tx, a, result)
		}
		return true, reportRun(ctx, tx, a, audit.Event{Type: audit.Running}, approval.Running)
	})
}

// finish stores how an allowed run ended, or why it never started.
func finish(ctx context.Context, tx *store.Tx, a *store.Approval, result approval.Result) error {
	result.FinishedAt, result.Output = tx.Now, mask.Output(a.Command, result.Output, nil)
	a.Result = &result
	return reportRun(ctx, tx, a, audit.Event{Type: audit.Finished, Reason: result.String()}, approval.Finished)
}

func reportRun(ctx context.Context, tx *store.Tx, a *store.Approval, event audit.Event, kind approval.FollowUpType) error {
	a.Announced = true
	if err := tx.Amend(ctx, a); err != nil {
		return err
	}
	if err := tx.Log(ctx, event, a); err != nil {
		return err
	}
	return followUp(ctx, tx, a, kind)
}

// tail returns the end of text in about limit bytes, marking a cut.
func tail(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return "…" + strings.ToValidUTF8(text[len(text)-limit:], "")
}
