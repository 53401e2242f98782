package outbox

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"approvalbot/core/chat"
	"approvalbot/core/config"
	"approvalbot/core/store"
	"approvalbot/core/store/lease"
	"approvalbot/internal/crew"
)

// courier serves one account: each chat in order, and the chats side by side.
type courier struct {
	*Outbox
	ctx     context.Context
	account config.Account
	lease   *lease.Lease
	traits  chat.Traits
	log     *slog.Logger
	pace    *rate.Limiter
	// slots bounds the calls in progress, and so the connections.
	slots chan struct{}

	mu    sync.Mutex
	lanes map[chat.Address]*lane
	// waiting holds the deliveries that are in a lane or backing off.
	waiting map[errand]bool
	// sending holds a channel for each send in progress, closed once it is stored.
	sending map[int64]chan struct{}
	closed  bool
	workers crew.Crew
}

const maxCalls = 128

// lane is one chat's queue. New messages go first: somebody is waiting on them.
type lane struct {
	pace         *rate.Limiter
	sends, edits []job
	busy         bool
}

type job struct {
	store.Owed
	failures int
}

// errand is a delivery to one chat. A job for the chat that it has left must not stand in for the next.
type errand struct {
	seq int64
	to  chat.Address
}

func (j job) errand() errand { return errand{j.Seq, j.Place.Address} }

func newCourier(ctx context.Context, o *Outbox, account config.Account, held *lease.Lease) *courier {
	traits := account.Adapter.Traits()
	return &courier{
		Outbox: o, ctx: ctx, account: account, lease: held, traits: traits,
		log: o.Log.With("account", account.String()), pace: limiter(traits.PerAccount),
		slots: make(chan struct{}, maxCalls),
		lanes: map[chat.Address]*lane{}, waiting: map[errand]bool{}, sending: map[int64]chan struct{}{},
	}
}

func limiter(r chat.Rate) *rate.Limiter { return rate.NewLimiter(rate.Every(r.Every), max(r.Burst, 1)) }

func (c *courier) enqueue(owed store.Owed) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if j := (job{Owed: owed}); !c.waiting[j.errand()] {
		c.waiting[j.errand()] = true
		c.push(j)
	}
}

// push needs c.mu.
func (c *courier) push(j job) {
	if c.closed {
		return
	}
	address := j.Place.Address.Conversation()
	l := c.lanes[address]
	if l == nil {
		l = &lane{pace: limiter(c.traits.PerGroup)}
		if address.Direct() {
			l.pace = limiter(c.traits.PerDM)
		}
		c.lanes[address] = l
	}
	if j.Posted {
		l.edits = append(l.edits, j)
	} else {
		l.sends = append(l.sends, j)
	}
	if !l.busy {
		l.busy = true
		c.workers.Go(func() { c.work(l) })
	}
}

func (c *courier) pop(l *lane) (j job, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	queue := &l.sends
	if len(*queue) == 0 {
		queue = &l.edits
	}
	if l.busy = len(*queue) > 0 && c.ctx.Err() == nil; !l.busy {
		l.sends, l.edits = nil, nil
		return j, false
	}
	j, *queue = (*queue)[0], (*queue)[1:]
	// From here a change to the delivery queues it again, and the lane keeps the two apart.
	delete(c.waiting, j.errand())
	return j, true
}

func (c *courier) work(l *lane) {
	for j, ok := c.pop(l); ok; j, ok = c.pop(l) {
		err := c.attempt(l, j)
		if err == nil || c.ctx.Err() != nil {
			continue
		}
		_, asked := chat.Classify(err)
		wait := max(asked, chat.Backoff(j.failures))
		c.log.Warn("delivery failed and will be retried", "err", err, "retryIn", wait)
		j.failures++
		c.retry(l, j, wait)
		if asked > 0 {
			_ = chat.Pause(c.ctx, asked) // the platform's wait is for the whole chat; pop sees a stop
		}
	}
}

func (c *courier) retry(l *lane, j job, wait time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting[j.errand()] {
		same := func(other job) bool { return other.errand() == j.errand() }
		l.sends, l.edits = slices.DeleteFunc(l.sends, same), slices.DeleteFunc(l.edits, same)
	}
	c.waiting[j.errand()] = true
	time.AfterFunc(wait, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.push(j)
	})
}

// prune forgets the chats that are idle and have their whole allowance back.
func (c *courier) prune() {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.lanes, func(_ chat.Address, l *lane) bool {
		return !l.busy && (l.pace.Limit() == rate.Inf || l.pace.Tokens() >= float64(l.pace.Burst()))
	})
}

// track marks a send as in progress until the returned function is called.
func (c *courier) track(seq int64) func() {
	done := make(chan struct{})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sending[seq] = done
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.sending, seq)
		close(done)
	}
}

func (c *courier) settle(ctx context.Context) {
	const patience = 3 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	c.mu.Lock()
	sending := slices.Collect(maps.Values(c.sending))
	c.mu.Unlock()
	for _, done := range sending {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}

func (c *courier) close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.workers.Close()
}
