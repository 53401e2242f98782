package core

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/store"
	"approvalbot/internal/alarm"
)

const (
	presenceEvery = time.Second
	// presenceTTL is long because erring that way only makes a request wait,
	// while a UI that is overlooked lets askFallback settle it.
	presenceTTL = 15 * time.Second
	// reconnectWithin is how long after a start the UIs that were attached before it still count.
	reconnectWithin = presenceTTL + 5*time.Second
	// linger is how long a UI must have been gone before a lone gateway forgets it.
	// It is longer than a stop takes, so that the UIs which a stop cuts off are remembered.
	linger = 6 * time.Second
)

// lastAttached holds, for the next start, the operator UIs of a gateway that has its store to itself.
const lastAttached store.Bucket[[]auth.Caller] = "attached"

// presence is what other replicas, or the next start, have been told of this gateway's operator UIs.
type presence struct {
	replica store.ReplicaID
	// mu keeps an older list from overwriting a newer one.
	mu sync.Mutex
	// told is the list that the store may hold.
	told []auth.Caller
	// expected are the UIs of the last run, until reconnectWithin has passed.
	expected atomic.Pointer[[]auth.Caller]
	// left is poked when a UI detaches.
	left chan struct{}
}

// surfaces names the kinds of operator UI that may answer a request: here, on another replica, or about to reconnect.
func (r *Router) surfaces(ctx context.Context, reader store.Reader, record *approval.Record) ([]approval.Channel, error) {
	operators := r.hub.operators()
	if expected := r.presence.expected.Load(); expected != nil {
		operators = append(operators, *expected...)
	}
	if r.store.Shared() {
		elsewhere, err := reader.OperatorsElsewhere(ctx, r.presence.replica)
		if err != nil {
			return nil, err
		}
		operators = append(operators, elsewhere...)
	}
	return answering(operators, record), nil
}

// answering names the kinds of UI whose operators may answer a request, if only as backups.
func answering(operators []auth.Caller, record *approval.Record) []approval.Channel {
	var names []approval.Channel
	for _, operator := range operators {
		if operator.Sees(record) && (!record.Terms.Named() || record.Terms.Names(operator.Person)) {
			names = append(names, operator.Via)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// onlyExpected reports whether the gateway has just started, and has none of the UIs that a request counts on attached yet.
func (r *Router) onlyExpected(record *approval.Record) bool {
	return time.Since(r.started) < reconnectWithin && len(answering(r.hub.operators(), record)) == 0
}

// loadPresence reads which UIs the last run left attached. On a shared store its list counts like any replica's.
func (r *Router) loadPresence(ctx context.Context) error {
	if r.store.Shared() {
		return nil
	}
	last, err := lastAttached.Get(ctx, r.store.Reader, onlyEntry)
	if last != nil {
		r.presence.told = *last
		r.presence.expected.Store(last)
	}
	return err
}

// sharePresence stores which operator UIs this gateway has. On a shared store that holds for another presenceTTL.
func (r *Router) sharePresence(ctx context.Context) error {
	p := &r.presence
	p.mu.Lock()
	defer p.mu.Unlock()
	operators := r.hub.operators()
	if r.store.Shared() {
		if len(operators)+len(p.told) == 0 {
			return nil
		}
		err := r.store.SetPresence(ctx, p.replica, operators, presenceTTL)
		if err == nil || len(operators) > 0 {
			p.told = operators
		}
		return err
	}
	if expected := p.expected.Load(); expected != nil {
		operators = append(operators, *expected...)
	}
	// A terminal belongs to its process, and does not reconnect.
	operators = slices.DeleteFunc(operators, func(c auth.Caller) bool { return c.ID == auth.TerminalID })
	order := func(a, b auth.Caller) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Via, b.Via), cmp.Compare(a.Only, b.Only))
	}
	slices.SortFunc(operators, order)
	operators = slices.CompactFunc(operators, func(a, b auth.Caller) bool { return order(a, b) == 0 })
	if slices.EqualFunc(operators, p.told, func(a, b auth.Caller) bool { return order(a, b) == 0 }) {
		return nil
	}
	err := r.store.Write(ctx, func(tx *store.Tx) error { return lastAttached.Put(ctx, tx, onlyEntry, operators) })
	if err == nil {
		p.told = operators
	}
	return err
}

// presenceLoop keeps the stored list current. It leaves the list behind at a stop, since those UIs are about to reconnect.
func (r *Router) presenceLoop(ctx context.Context) {
	if r.store.Shared() {
		r.heartbeat(ctx)
		return
	}
	for {
		select {
		case <-r.presence.left:
		case <-ctx.Done():
		}
		if chat.Pause(ctx, linger) != nil {
			return
		}
		if err := r.sharePresence(ctx); err != nil {
			r.Log.Debug("cannot store which operator UIs are attached", "err", err)
		}
	}
}

// heartbeat renews this replica's list, and drops the lists of replicas that have gone silent.
func (r *Router) heartbeat(ctx context.Context) {
	reachableSince := time.Now()
	for last := reachableSince; chat.Pause(ctx, presenceEvery) == nil; last = time.Now() {
		err := r.sharePresence(ctx)
		if err == nil {
			err = r.store.Ping(ctx)
		}
		// After an outage of the database every replica has been silent, so each first gets time to speak.
		if err != nil || time.Since(last) > presenceTTL/2 {
			reachableSince = time.Now()
		} else if time.Since(reachableSince) > presenceTTL/2 {
			err = r.store.DropSilent(ctx)
		}
		if err != nil {
			r.Log.Debug("cannot share which operator UIs are attached", "err", err)
		}
	}
}

// stopExpecting waits for reconnectWithin, and then settles the requests that counted on a UI which has not come back.
func (r *Router) stopExpecting(ctx context.Context) {
	if chat.Pause(ctx, reconnectWithin) != nil {
		return
	}
	r.presence.expected.Store(nil)
	alarm.Poke(r.presence.left)
	provisional := func(a *store.Approval) bool { return a.IfNobody != "" }
	_, err := r.editPending(ctx, store.Filter{}, provisional, func(tx *store.Tx, a *store.Approval) (bool, error) {
		fallback := exchange.Deny
		if a.IfNobody == approval.AllowOnce && r.stored.Freeze() == nil && !r.outdated(r.settings.Load(), a) {
			fallback = exchange.Allow
		}
		surfaces, err := r.surfaces(ctx, tx.Reader, &a.Record)
		if err != nil {
			return false, err
		}
		if a.Prompted || len(surfaces) > 0 {
			a.IfNobody = ""
			return false, tx.Amend(ctx, a)
		}
		return true, r.end(ctx, tx, a, r.settings.Load().nobodyToAsk(&a.Record, fallback))
	})
	if err != nil && ctx.Err() == nil {
		r.Log.Warn("requests that nobody can answer will wait until they expire", "err", err)
	}
}
