package outbox

import (
	"context"
	"errors"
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
)

const (
	// maxCalls bounds an account's calls in progress, and so its connections.
	maxCalls    = 128
	callTimeout = 30 * time.Second
	// stopGrace lets a call in progress finish when the gateway stops, so that it is not repeated.
	stopGrace = time.Second
	// freezePoll is how often a chat that holds cards back looks whether the freeze is over.
	freezePoll = time.Second
)

// sender serves one account: each chat in its own order, and the chats side by side.
type sender struct {
	*Outbox
	ctx     context.Context
	account config.Account
	lease   *lease.Lease
	log     *slog.Logger
	pace    *rate.Limiter
	slots   chan struct{}
	workers sync.WaitGroup

	// mu guards what follows, and all of each lane but its pace.
	mu    sync.Mutex
	lanes map[chat.Address]*lane
	// jobs has every delivery that is queued, being attempted or waiting for a retry.
	jobs map[jobKey]*job
	// sending has a channel for each send in progress, which is closed once it is recorded.
	sending map[chan struct{}]bool
	running bool
}

// lane is one chat, with its threads.
type lane struct {
	queue
	pace *rate.Limiter
	// busy means that it has a worker, and polling that it will look again after freezePoll.
	busy, polling bool
}

// jobKey has the address too, because a delivery can move to another chat while its job in the first is ending.
type jobKey struct {
	seq int64
	to  chat.Address
}

func keyOf(owed store.Owed) jobKey { return jobKey{owed.Seq, owed.Place.Address} }

func newSender(ctx context.Context, o *Outbox, account config.Account, held *lease.Lease) *sender {
	return &sender{
		Outbox: o, ctx: ctx, account: account, lease: held, log: o.Log.With("account", account.String()),
		pace: limiter(account.Adapter.Traits().PerAccount), slots: make(chan struct{}, maxCalls),
		lanes: map[chat.Address]*lane{}, jobs: map[jobKey]*job{}, sending: map[chan struct{}]bool{},
	}
}

func limiter(r chat.Rate) *rate.Limiter { return rate.NewLimiter(rate.Every(r.Every), max(r.Burst, 1)) }

// countOpenCards tells the queues of the cards that were sent before this sender began.
func (s *sender) countOpenCards() (ok bool) {
	cards, err := s.Store.OpenCards(s.ctx)
	for _, d := range cards {
		if d.Place.Account == s.account.Account && d.Class == store.Card {
			s.setOpen(store.Owed{Seq: d.Seq, Place: d.Place, Requester: d.Requester}, true)
		}
	}
	return err == nil
}

func (s *sender) start() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = true
	for _, l := range s.lanes {
		s.wake(l)
	}
}

func (s *sender) stop() {
	s.mu.Lock()
	s.running = false
	s.mu.Unlock()
	s.workers.Wait()
}

// laneOf needs s.mu.
func (s *sender) laneOf(place chat.Place) *lane {
	address := place.Address.Conversation()
	if s.lanes[address] == nil {
		traits := s.account.Adapter.Traits()
		pace := traits.PerGroup
		if address.Direct() {
			pace = traits.PerDM
		}
		s.lanes[address] = &lane{pace: limiter(pace)}
	}
	return s.lanes[address]
}

// wake gives a lane a worker if it has none. It needs s.mu.
func (s *sender) wake(l *lane) {
	if s.running && !l.busy {
		l.busy = true
		s.workers.Go(func() { s.work(l) })
	}
}

// push needs s.mu.
func (s *sender) push(j *job, first bool) {
	l := s.laneOf(j.Place)
	l.push(j, first)
	s.wake(l)
}

// after calls f, holding s.mu, once wait has passed.
func (s *sender) after(wait time.Duration, f func()) {
	time.AfterFunc(wait, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		f()
	})
}

func (s *sender) enqueue(owed store.Owed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j := s.jobs[keyOf(owed)]
	if j == nil {
		j = &job{Owed: owed}
		s.jobs[keyOf(owed)] = j
		s.push(j, false)
		return
	}
	j.latest = &owed
	// A press can show that a queued card was sent before a crash. Its update must not wait among the cards.
	if owed.Class == store.Update && j.Class == store.Card && s.laneOf(j.Place).remove(j) {
		s.push(j, false)
	}
}

// setOpen records whether a card counts towards its requester's maxOpenCards.
func (s *sender) setOpen(card store.Owed, open bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := s.laneOf(card.Place).backlogOf(card.Requester)
	if open {
		b.open[card.Seq] = true
	} else {
		delete(b.open, card.Seq)
	}
}

func (s *sender) work(l *lane) {
	for {
		// The job is chosen after the wait, so that whatever is urgent by then goes first.
		s.pause(max(untilToken(l.pace), untilToken(s.pace)))
		j := s.next(l)
		if j == nil {
			return
		}
		j.called = false
		then, err := s.attempt(j)
		if errors.Is(err, errSuperseded) {
			<-s.ctx.Done() // the lease's next renewal ends it, and the new holder carries on
		}
		if err == nil || s.ctx.Err() != nil {
			j.failures = 0
			called := j.called
			s.finish(l, j, then)
			// Once a burst is spent, the gap counts from the end of a call. Counted from its start,
			// it can be a little short by the platform's clock, and each refusal costs a whole gap more.
			if called && untilToken(l.pace) > 0 {
				s.pause(time.Duration(float64(time.Second) / float64(l.pace.Limit())))
			}
			continue
		}
		_, asked := chat.Classify(err)
		wait := max(asked, chat.Backoff(j.failures))
		s.log.Warn("delivery failed and will be retried", "err", err, "retryIn", wait)
		if asked == 0 {
			j.failures++
			s.finish(l, j, nextStep{again: true, wait: wait})
			continue
		}
		// The platform's wait is for the whole chat, and costs this job no turn.
		j.called = false
		s.finish(l, j, nextStep{again: true, first: true})
		s.pause(wait)
	}
}

// pause ends early at a stop, which next then notices.
func (s *sender) pause(wait time.Duration) {
	if wait > 0 {
		_ = chat.Pause(s.ctx, wait)
	}
}

func untilToken(pace *rate.Limiter) time.Duration {
	if pace.Limit() == rate.Inf {
		return 0
	}
	return time.Duration((1 - pace.Tokens()) / float64(pace.Limit()) * float64(time.Second))
}

// next returns the job to attempt, or nil when the worker is to end.
func (s *sender) next(l *lane) (j *job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	frozen := s.Frozen()
	if s.ctx.Err() == nil {
		j = l.pop(frozen)
	}
	if j != nil {
		j.refresh()
		return j
	}
	l.busy = false
	if frozen && l.holdsCards() && !l.polling {
		l.polling = true
		s.after(freezePoll, func() {
			l.polling = false
			s.wake(l)
		})
	}
	return nil
}

// nextStep says whether to try a job again after an attempt. With the zero value it ends, unless its delivery has become due again.
type nextStep struct {
	again bool
	// wait delays the next attempt. With first, the job goes to the front of its queue.
	wait  time.Duration
	first bool
}

func (s *sender) finish(l *lane, j *job, then nextStep) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j.called {
		l.served(j)
	}
	switch {
	case then.wait > 0:
		s.after(then.wait, func() { s.push(j, false) })
	case then.again || j.latest != nil:
		s.push(j, then.first)
	default:
		delete(s.jobs, keyOf(j.Owed))
	}
}

// prune forgets the chats that are idle and have their whole allowance back.
func (s *sender) prune() {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.lanes, func(_ chat.Address, l *lane) bool {
		return !l.busy && l.prune() && (l.pace.Limit() == rate.Inf || l.pace.Tokens() >= float64(l.pace.Burst()))
	})
}

// call makes one call to the platform for j, when the chat's and the account's pace allow.
func (s *sender) call(j *job, f func(context.Context) error) (err error) {
	s.mu.Lock()
	l := s.laneOf(j.Place)
	s.mu.Unlock()
	for _, pace := range []*rate.Limiter{l.pace, s.pace} {
		if err := pace.Wait(s.ctx); err != nil {
			return err
		}
	}
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-s.ctx.Done():
		return s.ctx.Err()
	}
	if err := s.lease.Check(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), callTimeout)
	defer cancel()
	defer context.AfterFunc(s.ctx, func() { time.AfterFunc(stopGrace, cancel) })()
	defer func() { s.Observe(s.account.Account, err) }()
	defer chat.Recover(&err)
	j.called = true
	return f(ctx)
}

// send posts one message of d, and then calls record with its Ref. Find waits for both.
func (s *sender) send(j *job, d *store.Delivery, m chat.Message, record func(chat.Ref) error) error {
	recorded := make(chan struct{})
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.sending, recorded)
		close(recorded)
	}()
	var ref chat.Ref
	err := s.call(j, func(ctx context.Context) (err error) {
		s.mu.Lock()
		s.sending[recorded] = true
		s.mu.Unlock()
		ref, err = s.account.Adapter.Send(ctx, d.Address(), m)
		return err
	})
	if err != nil {
		return err
	}
	return record(ref)
}

func (s *sender) sendsInProgress() []chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.sending))
}
