// Package lease gives each chat account to one replica at a time.
//
// The database's clock says when a lease has run out. The holder counts a shorter
// time on its own clock, from before it asked, and so stops first. One that was
// paused cannot stop in time, so it checks before each call to a platform, and
// the store checks its term in each write.
package lease

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"approvalbot/core/chat"
	"approvalbot/core/store"
)

const (
	// ttl is how long the accounts of a dead replica stay silent.
	ttl = 6 * time.Second
	// heldFor is how long the holder relies on a renewal. It is shorter than ttl, to leave time for the calls in progress.
	heldFor    = ttl - 1500*time.Millisecond
	renewEvery = time.Second
	tryEvery   = 500 * time.Millisecond
)

// ErrLost says that a lease may have passed to another replica.
var ErrLost = errors.New("this replica no longer holds the account")

// Store is where leases are kept.
type Store interface {
	Acquire(ctx context.Context, name string, ttl time.Duration) (*store.Term, error)
	Renew(ctx context.Context, term store.Term, ttl time.Duration) (bool, error)
}

// Lease is one term, as its holder sees it. Nil stands for a gateway that has no replicas.
type Lease struct {
	term store.Term
	// renewedAt is when the last renewal that succeeded was sent.
	renewedAt atomic.Pointer[time.Time]
	lose      context.CancelFunc
	// replica is the context that Hold was given.
	replica context.Context
}

// Check returns ErrLost, and ends the holder's context, once the lease cannot be relied on.
func (l *Lease) Check() error {
	if l == nil || l.remaining() > 0 {
		return nil
	}
	l.lose()
	return ErrLost
}

// Outlast turns the holder's context into one that survives the loss of the
// lease, for storing what was done while it held.
func (l *Lease) Outlast(held context.Context) context.Context {
	if l == nil {
		return held
	}
	return l.replica
}

// remaining goes by the wall clock too, since the monotonic one stands still while a machine sleeps.
func (l *Lease) remaining() time.Duration {
	asked := *l.renewedAt.Load()
	return heldFor - max(time.Since(asked), time.Since(asked.Round(0)))
}

// Superseded reports whether another term had begun before tx.
func (l *Lease) Superseded(ctx context.Context, tx *store.Tx) (bool, error) {
	if l == nil {
		return false, nil
	}
	return tx.Superseded(ctx, l.term)
}

// Hold calls run whenever this replica has the named lease, until ctx ends.
// Run's context ends before the lease does.
func Hold(ctx context.Context, s Store, name string, log *slog.Logger, run func(context.Context, *Lease)) {
	for ctx.Err() == nil {
		asked := time.Now()
		term, err := s.Acquire(ctx, name, ttl)
		if err != nil {
			log.Debug("cannot ask for a lease", "lease", name, "err", err)
		}
		if term != nil {
			l := &Lease{term: *term, replica: ctx}
			l.renewedAt.Store(&asked)
			l.serve(ctx, s, log.With("lease", name, "term", term.Number), run)
		}
		_ = chat.Pause(ctx, tryEvery) // the loop sees a stop
	}
}

func (l *Lease) serve(ctx context.Context, s Store, log *slog.Logger, run func(context.Context, *Lease)) {
	held, lose := context.WithCancel(ctx)
	defer lose()
	l.lose = lose
	// Renewal outlasts ctx, for as long as run takes to wind down.
	renewing, finish := context.WithCancel(context.WithoutCancel(ctx))
	var tasks sync.WaitGroup
	tasks.Go(func() { l.renew(renewing, s, log) })
	tasks.Go(func() {
		// This watches the time in a goroutine of its own, because a renewal can hang.
		for l.Check() == nil && chat.Pause(held, l.remaining()) == nil {
			continue
		}
		if l.Check() != nil {
			log.Warn("lease lost")
		}
	})
	if l.Check() == nil {
		log.Info("lease acquired")
		run(held, l)
	}
	lose()
	finish()
	tasks.Wait()
	if _, err := s.Renew(context.WithoutCancel(ctx), l.term, 0); err != nil {
		log.Warn("cannot release a lease, so it will run out", "err", err)
	}
}

func (l *Lease) renew(ctx context.Context, s Store, log *slog.Logger) {
	for chat.Pause(ctx, renewEvery) == nil && l.Check() == nil {
		asked := time.Now()
		switch renewed, err := s.Renew(ctx, l.term, ttl); {
		case err != nil:
			log.Debug("cannot renew a lease", "err", err)
		case renewed:
			l.renewedAt.Store(&asked)
		default:
			// Another term has begun. Backdating the renewal makes Check fail from now on.
			l.renewedAt.Store(new(asked.Add(-ttl)))
			l.lose()
		}
	}
}
