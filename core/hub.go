package core

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
	"approvalbot/internal/alarm"
)

// hub fans commits out to this replica's waiters and watchers, and never waits for one.
type hub struct {
	mu       sync.Mutex
	waiters  map[topic]map[*waiter]bool
	watchers map[*watcher]bool
	// connections are apart from the watchers, since there can be thousands and no commit concerns them.
	connections map[*connection]bool
}

func newHub() *hub {
	return &hub{waiters: map[topic]map[*waiter]bool{}, watchers: map[*watcher]bool{}, connections: map[*connection]bool{}}
}

// topic is one request, one question, or one session.
type topic struct {
	id       approval.ID
	question approval.QuestionID
	owner    approval.Person
	agent    approval.AgentID
	session  approval.SessionKey
}

type waiter struct {
	hub    *hub
	topic  topic
	woken  chan struct{}
	latest atomic.Pointer[store.Approval]
}

// await must be called before the store is read, so that no change falls between the two.
func (h *hub) await(t topic) *waiter {
	w := &waiter{hub: h, topic: t, woken: make(chan struct{}, 1)}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.waiters[t] == nil {
		h.waiters[t] = map[*waiter]bool{}
	}
	h.waiters[t][w] = true
	return w
}

func (w *waiter) close() {
	w.hub.mu.Lock()
	defer w.hub.mu.Unlock()
	others := w.hub.waiters[w.topic]
	delete(others, w)
	if len(others) == 0 {
		delete(w.hub.waiters, w.topic)
	}
}

// Update is one change that an operator UI hears of.
type Update struct {
	Type audit.Type `json:"type"`
	// Approval has no deliveries and is read-only. It is nil unless a request has changed.
	Approval *approval.Record `json:"approval,omitempty"`
	// Question is read-only, and nil unless a question has changed.
	Question *approval.Question `json:"question,omitempty"`
}

// watcherBacklog is how far a watcher may fall behind before it is dropped.
const watcherBacklog = 4096

// watcher is an operator UI.
type watcher struct {
	caller  auth.Caller
	updates chan Update
}

// connection is anything else that must end with its token.
type connection struct {
	token auth.TokenID
	end   context.CancelCauseFunc
}

// Watch attaches an operator UI until ctx ends, which makes it a route for the
// requests that it sees. The channel also closes when its reader falls behind or
// its token is revoked; list the pending requests after each call.
func (r *Router) Watch(ctx context.Context, caller auth.Caller) (<-chan Update, error) {
	if err := caller.Need(auth.Approve); err != nil {
		return nil, err
	}
	h, w := r.hub, &watcher{caller: caller, updates: make(chan Update, watcherBacklog)}
	h.during(ctx, func() { h.watchers[w] = true }, func() {
		h.drop(w)
		alarm.Poke(r.presence.left)
	})
	if r.stored.isRevoked(caller.ID) {
		h.evict(caller.ID)
	}
	if err := r.sharePresence(ctx); err != nil {
		r.Log.Warn("cannot store that an operator UI is attached", "err", err)
	}
	return w.updates, nil
}

// WhileValid returns a context for a long-lived call. It also ends when the caller's token is revoked, with an Unauthorized cause.
func (r *Router) WhileValid(ctx context.Context, caller auth.Caller) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	h, c := r.hub, &connection{token: caller.ID, end: cancel}
	h.during(ctx, func() { h.connections[c] = true }, func() { delete(h.connections, c) })
	if r.stored.isRevoked(caller.ID) {
		cancel(errRevoked)
	}
	return ctx, func() { cancel(nil) }
}

// during calls join now and leave once ctx ends, both under h.mu.
func (h *hub) during(ctx context.Context, join, leave func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	join()
	context.AfterFunc(ctx, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		leave()
	})
}

// drop needs h.mu.
func (h *hub) drop(w *watcher) {
	if h.watchers[w] {
		delete(h.watchers, w)
		close(w.updates)
	}
}

func (h *hub) evict(token auth.TokenID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for w := range h.watchers {
		if w.caller.ID == token {
			h.drop(w)
		}
	}
	for c := range h.connections {
		if c.token == token {
			c.end(errRevoked)
		}
	}
}

// operators returns who is behind each operator UI that is attached to this replica.
func (h *hub) operators() []auth.Caller {
	h.mu.Lock()
	defer h.mu.Unlock()
	var callers []auth.Caller
	for w := range h.watchers {
		callers = append(callers, w.caller)
	}
	return callers
}

// publish passes a change on. One about a session or a question goes only to those who see its audience.
func (h *hub) publish(change store.Change, of audience) {
	h.mu.Lock()
	defer h.mu.Unlock()
	a, update := change.Approval, Update{Type: change.Type}
	switch change.Type {
	case audit.Requested, audit.Voted, audit.Revised, audit.Resolved, audit.Running, audit.Finished:
		if a == nil {
			return
		}
		for _, t := range [...]topic{{id: a.ID}, {owner: a.Owner, agent: a.Agent, session: a.Session}} {
			for w := range h.waiters[t] {
				w.latest.Store(a)
				alarm.Poke(w.woken)
			}
		}
		update.Approval = &a.Record
		if a.Silent && change.Type == audit.Requested {
			return
		}
	case audit.GrantAdded, audit.GrantRevoked, audit.PolicyChanged, audit.ConfigChanged, audit.Frozen, audit.Unfrozen:
	default:
		if of == nil {
			return
		}
	}
	if q := change.Question; q != nil {
		update.Question = &q.Question
		for w := range h.waiters[topic{question: q.ID}] {
			alarm.Poke(w.woken)
		}
	}
	for w := range h.watchers {
		if update.Approval != nil && !w.caller.Sees(update.Approval) || of != nil && !slices.ContainsFunc(of, w.caller.Sees) {
			continue
		}
		select {
		case w.updates <- update:
		default:
			h.drop(w)
		}
	}
}
