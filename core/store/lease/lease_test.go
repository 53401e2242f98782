package lease

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"approvalbot/core/store"
)

// table is one lease on the test's clock. The store's suite checks the real one.
type table struct {
	mu      sync.Mutex
	term    int64
	expires time.Time
}

// link is one replica's way to the table.
type link struct {
	*table
	// trouble, under the table's lock, is what each call meets first.
	trouble func() error
}

func (l *link) spoil(trouble func() error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.trouble = trouble
}

func (l *link) do(f func()) error {
	l.mu.Lock()
	trouble := l.trouble
	l.mu.Unlock()
	if trouble != nil {
		return trouble()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
	return nil
}

func (l *link) Acquire(_ context.Context, name string, ttl time.Duration) (term *store.Term, err error) {
	err = l.do(func() {
		if !l.expires.After(time.Now()) {
			l.term, l.expires = l.term+1, time.Now().Add(ttl)
			term = &store.Term{Name: name, Number: l.term}
		}
	})
	return term, err
}

func (l *link) Renew(_ context.Context, term store.Term, ttl time.Duration) (renewed bool, err error) {
	err = l.do(func() {
		renewed = term.Number == l.term
		if renewed {
			l.expires = time.Now().Add(ttl)
		}
	})
	return renewed, err
}

type replica struct {
	*link
	stop         context.CancelFunc
	began, ended chan *Lease
}

// windDown is how long the test's holders take to stop, as a call in progress does.
const windDown = time.Second

func start(t *testing.T, shared *table) *replica {
	ctx, stop := context.WithCancel(t.Context())
	r := &replica{&link{table: shared}, stop, make(chan *Lease, 9), make(chan *Lease, 9)}
	var holding sync.WaitGroup
	t.Cleanup(holding.Wait)
	holding.Go(func() {
		Hold(ctx, r.link, "account", slog.New(slog.DiscardHandler), func(ctx context.Context, l *Lease) {
			r.began <- l
			<-ctx.Done()
			time.Sleep(windDown)
			r.ended <- l
		})
	})
	synctest.Wait()
	return r
}

// pair returns a replica that has held the lease for a while, and one that stands by.
func pair(t *testing.T) (holder, standby *replica, held *Lease) {
	shared := new(table)
	holder, standby = start(t, shared), start(t, shared)
	held = <-holder.began
	time.Sleep(time.Hour + renewEvery/4)
	if len(standby.began)+len(holder.ended) > 0 || held.Check() != nil {
		t.Fatal("a healthy holder lost the lease")
	}
	return holder, standby, held
}

func TestAHolderThatCannotRenewStopsBeforeTheNextBegins(t *testing.T) {
	for name, hang := range map[string]time.Duration{"refused": 0, "hanging": time.Minute} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				holder, standby, held := pair(t)
				holder.spoil(func() error {
					time.Sleep(hang)
					return errors.New("unreachable")
				})
				cutOff := time.Now()
				<-standby.began
				if len(holder.ended) == 0 || !errors.Is(held.Check(), ErrLost) {
					t.Error("both are running")
				}
				if took := time.Since(cutOff); took > min(ttl+tryEvery, 10*time.Second) {
					t.Errorf("the move took %s", took)
				}
				if held.Outlast(t.Context()).Err() != nil {
					t.Error("the old holder can no longer store what it sent")
				}
				holder.spoil(nil)
				standby.stop()
				if again := <-holder.began; again.term.Number != 3 {
					t.Errorf("it came back in term %d", again.term.Number)
				}
			})
		})
	}
}

func TestAShortOutageKeepsTheLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		holder, standby, held := pair(t)
		holder.spoil(func() error { return errors.New("unreachable") })
		time.Sleep(3 * time.Second)
		holder.spoil(nil)
		time.Sleep(time.Minute)
		if len(standby.began) > 0 || held.Check() != nil {
			t.Error("the lease moved")
		}
	})
}

func TestACleanStopHandsOverOnceTheHolderHasFinished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		holder, standby, _ := pair(t)
		holder.stop()
		stopped := time.Now()
		<-standby.began
		if took := time.Since(stopped); len(holder.ended) == 0 || took > windDown+tryEvery {
			t.Errorf("the move took %s, and the holder had ended %d times", took, len(holder.ended))
		}
	})
}

func TestAHolderStopsAtOnceWhenItLearnsOfALaterTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		holder, _, held := pair(t)
		holder.mu.Lock()
		holder.term++ // as after a jump of the database's clock
		holder.mu.Unlock()
		time.Sleep(renewEvery)
		if held.Check() == nil {
			t.Error("it would still send")
		}
		<-holder.ended
	})
}
