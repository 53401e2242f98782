//go:build linux

package soak

import (
	"context"
	"slices"
	"strings"
	"sync"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/wire"
)

const (
	floodAgent = "runaway"
	// maxOpenCards is how many cards one requester may have open in a chat.
	maxOpenCards = 10
)

// flood is one agent's many requests in one chat, which goes on while the faults come.
type flood struct {
	requests []*request
	// shown are the cards that the chat had before any was answered, and fold is the message that stood for the rest.
	shown []adaptertest.Message
	fold  adaptertest.Message
}

// newFlood numbers its requests from first. Their chat also gets the cards of other requests.
func (w *world) newFlood(first, size int) *flood {
	f := new(flood)
	for i := range size {
		r := w.newRequest(first + i)
		r.role, r.account = flooding, w.accounts[0]
		r.chat = chat.Address{User: r.account.User(0)}
		f.requests = append(f.requests, r)
	}
	return f
}

func (f *flood) each(step func(*request)) {
	var all sync.WaitGroup
	for part := range slices.Chunk(f.requests, (len(f.requests)+7)/8) {
		all.Go(func() {
			for _, r := range part {
				step(r)
			}
		})
	}
	all.Wait()
}

// carded returns the requests that have had a card.
func (f *flood) carded() []*request {
	return slices.DeleteFunc(slices.Clone(f.requests), func(r *request) bool { return !closed(r.posted) })
}

// live makes the requests, answers one so that another gets its card, and denies the rest at once.
func (f *flood) live() {
	lead := f.requests[0]
	ctx, cancel := context.WithTimeout(lead.t.Context(), patience)
	defer cancel()
	f.each(func(r *request) {
		r.ctx = ctx
		r.create()
	})
	lead.insist("the folding of the flood", func() (folded bool) {
		for _, m := range lead.account.Messages() {
			if strings.Contains(m.Text, "from "+floodAgent) {
				f.fold, folded = m, true
			}
		}
		return folded && len(f.carded()) >= maxOpenCards
	})
	carded := f.carded()
	for _, r := range carded {
		f.shown = append(f.shown, r.card)
	}
	if len(carded) > 0 {
		carded[0].insist("an answer in the flood", func() bool { return carded[0].decide(approval.Deny, "operator") })
		lead.insist("a card from behind the fold", func() bool { return len(f.carded()) > len(carded) })
	}

	const reason = "all at once"
	began := lead.now()
	lead.insist("the denial of the flood", func() bool {
		return lead.answered(call(ctx, lead.anyGateway(), "POST /v1/approvals/deny", "", wire.DenyAll{Agent: floodAgent, Reason: reason}, new(wire.Denied)))
	})
	f.each(func(r *request) {
		r.record(began, input{end: verdict{approval.Denied, reason}}, output{})
		r.insist("a read in the flood", func() bool {
			told, ok := r.read(r.anyGateway(), "0s")
			if ok && told.status != approval.Denied {
				r.violate(floodHeld, "it is %s after all were denied", told.status)
			}
			return ok
		})
	})
}

// check runs once the outbox is empty. A message that a kill kept from the store is not held against the gateway.
func (f *flood) check() {
	lead := f.requests[0]
	lead.tally.add("requests: in the flood", len(f.requests))
	if known := slices.DeleteFunc(f.shown, lead.killedInMidSend); len(known) > maxOpenCards {
		lead.violate(floodHeld, "%d of its cards were open at once", len(known))
	}
	if fold, _ := lead.account.Message(f.fold.ID); !strings.Contains(fold.Text, "No more requests") && !lead.killedInMidSend(f.fold) {
		lead.violate(floodHeld, "none is waiting, and the chat says %q", fold.Text)
	}
}
