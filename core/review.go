package core

import (
	"context"
	"slices"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat/route"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
)

// outdated reports whether policy, people or tokens have changed under a request since it was last judged.
func (r *Router) outdated(set *settings, a *store.Approval) bool {
	revoked := func(vote approval.Vote) bool { return r.stored.isRevoked(auth.TokenID(vote.Token)) }
	return a.Report == nil && (a.Basis != r.basis(set, a.Agent) || slices.ContainsFunc(a.Votes, revoked))
}

// refresh judges a request again. Unless the verdict denies, it gives the request today's terms,
// and drops the votes that no longer count. It stores nothing.
func (r *Router) refresh(set *settings, a *store.Approval, now time.Time) (exchange.Verdict, error) {
	v, masked, err := r.judgeAgain(set, a)
	if err != nil || v.Outcome == exchange.Deny {
		return v, err
	}
	if masked {
		// A rule may have matched the part that is hidden.
		v.Rules = slices.Compact(slices.Sorted(slices.Values(slices.Concat(v.Rules, a.Rules))))
	}
	a.Basis, a.Rules, a.Terms = r.basis(set, a.Agent), v.Rules, route.Terms(set.Config, v.Rules, &a.Record, v.Elsewhere...)
	if v.TeamRule || a.Terms.Strict() {
		a.Offers, a.Suggested = nil, nil
		a.AllowedDecisions = slices.DeleteFunc(slices.Clone(a.AllowedDecisions), func(d approval.Decision) bool { return d == approval.AllowAlways })
	}
	cast := a.Votes
	a.Votes = nil
	for _, vote := range cast {
		vote, counts := r.recount(set, a, vote, now)
		if counts && checkVote(a, vote) == nil && !hasVoted(a, vote) {
			a.Votes = append(a.Votes, vote)
		}
	}
	return v, nil
}

// recount reports whether a vote's caster could still answer the request.
func (r *Router) recount(set *settings, a *store.Approval, vote approval.Vote, now time.Time) (approval.Vote, bool) {
	if inChat(vote) {
		return route.Recount(set.Config, &a.Record, vote, now)
	}
	person := vote.By.Person
	gone := r.stored.isRevoked(auth.TokenID(vote.Token)) || person != "" && !set.Persons[person]
	return vote, !gone && (!a.Terms.Named() || a.Terms.Admits(person, now))
}

// revise brings a pending request up to date: it denies one that policy now refuses or that too few people may allow,
// and otherwise stores its new terms and asks the people whom it now needs.
func (r *Router) revise(ctx context.Context, tx *store.Tx, a *store.Approval) error {
	set := r.settings.Load()
	if a.Status != approval.Pending || !r.outdated(set, a) {
		return nil
	}
	shown := func() string { return string(audit.Snapshot([]any{a.Terms, a.Votes, a.AllowedDecisions})) }
	before := shown()
	v, err := r.refresh(set, a, tx.Now)
	if err != nil {
		return err
	}
	if v.Outcome == exchange.Deny {
		return r.end(ctx, tx, a, ending{decision: approval.Deny, cause: approval.ByPolicy, comment: v.Reason})
	}
	if denial := set.unmeetable(&a.Record); denial != nil {
		return r.end(ctx, tx, a, *denial)
	}
	rerouted, err := r.reroute(ctx, tx, set, a)
	if err != nil {
		return err
	}
	changed := shown() != before
	if changed {
		err = tx.Advance(ctx, a)
	} else {
		err = tx.Amend(ctx, a)
	}
	if err != nil || !changed && !rerouted {
		return err
	}
	event := about(audit.Revised, &a.Record)
	event.After = audit.Snapshot(a.Terms)
	return tx.Log(ctx, event, a)
}

// reroute drops the prompts that are still owed to chats which would not be asked now, and adds those that would be.
func (r *Router) reroute(ctx context.Context, tx *store.Tx, set *settings, a *store.Approval) (changed bool, err error) {
	if a.Silent || a.NoChats {
		return false, nil
	}
	deliveries, err := tx.Deliveries(ctx, a)
	if err != nil {
		return false, err
	}
	prompts := route.Prompts(set.Config, &a.Record, r.running).Prompts
	var changes []*store.Delivery
	for _, d := range deliveries {
		// A held prompt is replaced as well when its chat is now to be asked at another time.
		planned := slices.ContainsFunc(prompts, func(p route.Prompt) bool {
			onTime := d.State != approval.Held || d.Style == approval.Fallback || d.Due.Equal(p.NotBefore)
			return onTime && route.SameChat(set.Config, p.Place, d.Place)
		})
		if !planned && (d.State == approval.Queued || d.State == approval.Held) {
			d.State, d.Due = approval.Skipped, time.Time{}
			changes = append(changes, d)
		}
	}
	for _, prompt := range prompts {
		served := slices.ContainsFunc(deliveries, func(d *store.Delivery) bool {
			return d.State != approval.Skipped && route.SameChat(set.Config, prompt.Place, d.Place)
		})
		if !served {
			changes, a.Prompted = append(changes, set.delivery(tx, a, prompt)), true
		}
	}
	for _, d := range changes {
		if err := tx.PutDelivery(ctx, d); err != nil {
			return false, err
		}
	}
	return len(changes) > 0, nil
}

// review revises every request that is outdated. An answer does not depend on it, since it revises its own request first.
func (r *Router) review(ctx context.Context) error {
	// This write comes first, so that a request which was being stored under the old policy is there to be found.
	if err := r.rerouteQuestions(ctx); err != nil {
		return err
	}
	set := r.settings.Load()
	_, err := r.editPending(ctx, store.Filter{}, func(a *store.Approval) bool { return r.outdated(set, a) },
		func(tx *store.Tx, a *store.Approval) (bool, error) { return true, r.revise(ctx, tx, a) })
	return err
}

// editPending edits, a handful in each write, the pending requests that a filter selects and that are wanted.
// It counts those that the edit changed.
func (r *Router) editPending(ctx context.Context, filter store.Filter, wanted func(*store.Approval) bool, edit editor) (count int, err error) {
	filter.Status = approval.Pending
	var seqs []int64
	for a, err := range r.store.Matching(ctx, filter) {
		if err != nil {
			return 0, err
		}
		if wanted(a) {
			seqs = append(seqs, a.Seq)
		}
	}
	slices.Reverse(seqs)
	for batch := range slices.Chunk(seqs, store.Handful) {
		var edited int
		err := r.store.Write(ctx, func(tx *store.Tx) error {
			edited = 0
			for _, seq := range batch {
				a, err := tx.ApprovalAt(ctx, seq)
				if err != nil {
					return err
				}
				if a == nil || a.Status != approval.Pending || !tx.Now.Before(a.ExpiresAt) {
					continue
				}
				applied, err := edit(tx, a)
				if err != nil {
					return err
				}
				if applied {
					edited++
				}
			}
			return nil
		})
		if err != nil {
			return count, err
		}
		count += edited
	}
	return count, nil
}

// withdrawnAllowance says why an allowed request would not be allowed now, or returns "".
func (r *Router) withdrawnAllowance(allowed *store.Approval, now time.Time) (string, error) {
	set, a := r.settings.Load(), *allowed
	byPerson := a.Cause == approval.ByUser
	if byPerson && len(a.Votes) == 0 && a.ResolvedBy != nil {
		a.Votes = []approval.Vote{{By: *a.ResolvedBy, Token: string(a.DecidedWith)}}
	}
	if !byPerson && slices.ContainsFunc(a.Grants, func(id approval.GrantID) bool { return r.stored.grant(id, now) == nil }) {
		return "the grant that allowed it has ended", nil
	}
	if !r.outdated(set, &a) {
		return "", nil
	}
	v, err := r.refresh(set, &a, now)
	switch {
	case err != nil:
		return "", err
	case v.Outcome == exchange.Deny:
		return "policy now refuses it: " + v.Reason, nil
	case byPerson && !a.Terms.MetBy(a.Votes):
		return "those who allowed it are no longer enough, or may no longer allow it", nil
	case byPerson, v.Outcome == exchange.Allow, a.Cause == approval.NoRoute && set.nobodyToAsk(&a.Record, v.Fallback).decision == approval.AllowOnce:
		return "", nil
	}
	return "policy now wants a person to allow it", nil
}
