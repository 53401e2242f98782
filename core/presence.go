package core

import (
	"context"
	"slices"
	"sync"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/store"
)

const (
	presenceEvery = time.Second
	// presenceTTL is long because erring that way only makes a request wait,
	// while a UI that is overlooked lets askFallback settle it.
	presenceTTL = 15 * time.Second
)

// presence is what the other replicas have been told of this one's operator UIs.
type presence struct {
	replica store.ReplicaID
	// mu keeps an older list from overwriting a newer one.
	mu sync.Mutex
	// listed means that the store may hold a list.
	listed bool
}

// surfaces names the kinds of operator UI, on any replica, that may answer a request.
func (r *Router) surfaces(ctx context.Context, reader store.Reader, record *approval.Record) ([]approval.Channel, error) {
	operators := r.hub.operators()
	if r.store.Shared() {
		elsewhere, err := reader.OperatorsElsewhere(ctx, r.presence.replica)
		if err != nil {
			return nil, err
		}
		operators = append(operators, elsewhere...)
	}
	var names []approval.Channel
	for _, operator := range operators {
		if operator.MayAnswer(record) == nil || operator.Sees(record) && record.Terms.Names(operator.Person) {
			names = append(names, operator.Via)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// sharePresence tells the other replicas which operator UIs this one has, for another presenceTTL.
func (r *Router) sharePresence(ctx context.Context) error {
	p := &r.presence
	p.mu.Lock()
	defer p.mu.Unlock()
	operators := r.hub.operators()
	if !r.store.Shared() || (len(operators) == 0 && !p.listed) {
		return nil
	}
	err := r.store.SetPresence(ctx, p.replica, operators, presenceTTL)
	p.listed = len(operators) > 0 || err != nil
	return err
}

func (r *Router) presenceLoop(ctx context.Context) {
	if !r.store.Shared() {
		return
	}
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
	_ = r.store.SetPresence(ctx, r.presence.replica, nil, 0) // or else it runs out
}
