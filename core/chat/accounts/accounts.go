// Package accounts keeps the configured chat accounts running, each on its own,
// so that one that is down never delays another.
//
// An account listens and sends only while this replica holds it. A reload keeps
// the connection of an account whose settings have not changed, and a config that
// cannot be applied changes nothing. Every replica serves every webhook.
package accounts

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"approvalbot/core/chat"
	"approvalbot/core/config"
	"approvalbot/core/store/lease"
	"approvalbot/core/wire"
)

// Options connect a Set to the rest of the gateway.
type Options struct {
	// Sink returns where an account's events go.
	Sink func(chat.Account) chat.Sink
	// Deliver sends what an account is owed until ctx ends.
	Deliver func(ctx context.Context, account config.Account, held *lease.Lease)
	// Hold calls run whenever this replica may use the account, until ctx ends.
	Hold func(ctx context.Context, account chat.Account, run func(context.Context, *lease.Lease))
	Log  *slog.Logger
}

// Set is the running accounts.
type Set struct {
	Options
	mu       sync.RWMutex
	running  []*runner
	webhooks map[string]http.Handler
}

type runner struct {
	config.Account
	path    string
	webhook http.Handler
	stop    func()

	mu     sync.Mutex
	health wire.AccountHealth
}

// Apply starts, keeps and stops accounts to match a config. After an error
// nothing has changed. Calls must not overlap.
func (s *Set) Apply(ctx context.Context, accounts []config.Account) error {
	retiring := map[chat.Account]*runner{}
	for _, r := range s.running {
		retiring[r.Account.Account] = r
	}
	var next []*runner
	webhooks := map[string]http.Handler{}
	for _, account := range accounts {
		r := retiring[account.Account]
		// One that was refused starts afresh, since it may have been mended outside the config.
		if r != nil && r.Connection == account.Connection && r.snapshot().State != wire.Refused {
			delete(retiring, account.Account)
		} else {
			r = s.newRunner(account)
		}
		if r.webhook != nil {
			if webhooks[r.path] != nil {
				return fmt.Errorf("%s shares the webhook path %s with another account; give each its own", account.Account, r.path)
			}
			webhooks[r.path] = r.webhook
		}
		next = append(next, r)
	}
	var stopping sync.WaitGroup
	for _, r := range retiring {
		stopping.Go(r.stop)
	}
	stopping.Wait()
	for _, r := range next {
		if r.stop == nil {
			s.start(ctx, r)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running, s.webhooks = next, webhooks
	return nil
}

func (s *Set) newRunner(account config.Account) *runner {
	r := &runner{Account: account}
	r.report(wire.Connecting, nil)
	if hook, ok := account.Adapter.(chat.Webhook); ok {
		r.path, r.webhook = hook.Webhook(s.Sink(account.Account))
	}
	return r
}

func (s *Set) start(ctx context.Context, r *runner) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var done sync.WaitGroup
	r.report(wire.Standby, nil)
	done.Go(func() {
		s.Hold(ctx, r.Account.Account, func(ctx context.Context, held *lease.Lease) {
			var delivering sync.WaitGroup
			delivering.Go(func() { s.Deliver(ctx, r.Account, held) })
			s.connect(ctx, r)
			r.report(wire.Standby, nil)
			delivering.Wait()
		})
	})
	r.stop = func() {
		cancel()
		done.Wait()
		if closer, ok := r.Adapter.(io.Closer); ok {
			if err := closer.Close(); err != nil {
				s.Log.Warn("account did not close cleanly", "account", r.Account.Account, "err", err)
			}
		}
	}
}

const (
	// permanentPause spares a platform that has refused the credentials.
	permanentPause = 5 * time.Minute
	// stableAfter is how long a connection must last for its loss to count as the first.
	stableAfter = 10 * time.Second
)

// connect keeps an account listening until ctx ends. One that only takes webhooks logs in once.
func (s *Set) connect(ctx context.Context, r *runner) {
	log := s.Log.With("account", r.String())
	ready := func() {
		r.report(wire.Connected, nil)
		log.Info("account connected")
	}
	r.report(wire.Connecting, nil)
	for failures := 0; ; failures++ {
		began := time.Now()
		err := s.listen(ctx, r, ready)
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > stableAfter {
			failures = 0
		}
		permanent, wait := chat.Classify(err)
		state, wait := wire.Reconnecting, max(wait, chat.Backoff(failures))
		if permanent {
			state, wait = wire.Refused, permanentPause
		}
		r.report(state, err)
		log.Warn("account is not connected", "err", err, "retryIn", wait)
		if chat.Pause(ctx, wait) != nil {
			return
		}
	}
}

func (s *Set) listen(ctx context.Context, r *runner, ready func()) (err error) {
	defer chat.Recover(&err)
	if listener, ok := r.Adapter.(chat.Listener); ok {
		return listener.Listen(ctx, s.Sink(r.Account.Account), ready)
	}
	if _, err := r.Adapter.Login(ctx); err != nil {
		return err
	}
	ready()
	<-ctx.Done()
	return nil
}

func (r *runner) report(state wire.AccountState, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.health.State != state {
		r.health = wire.AccountHealth{Account: r.Account.Account, State: state, Since: time.Now().UTC()}
	}
	if err != nil {
		r.health.Error = err.Error()
	}
}

func (r *runner) snapshot() wire.AccountHealth {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.health
}

// Health returns each account's state, in the config's order.
func (s *Set) Health() []wire.AccountHealth {
	s.mu.RLock()
	defer s.mu.RUnlock()
	health := make([]wire.AccountHealth, len(s.running))
	for i, r := range s.running {
		health[i] = r.snapshot()
	}
	return health
}

// Webhook returns the handler for a path, or nil.
func (s *Set) Webhook(path string) http.Handler {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.webhooks[path]
}
