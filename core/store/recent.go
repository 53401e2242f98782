package store

import (
	"cmp"
	"slices"
	"sync"

	"approvalbot/core/approval"
)

// recentBytes bounds what recent holds, by its size as stored: a thousand or so usual requests.
const recentBytes = 1 << 20

// recent holds the newest requests that this process stored, each with all of its prompts,
// so that answering one reads nothing back. Only writes fill it, and a miss reads the database.
// A write that follows another connection's empties it first, so no decision rests on a stale row.
type recent struct {
	mu sync.Mutex
	// on means that no other process changes requests or deliveries.
	on bool
	// bySeq finds a request by its own Seq, or by a prompt's.
	bySeq map[int64]*kept
	byID  map[approval.ID]*kept
	queue []*kept
	size  int
	// commits counts the transactions that have ended well.
	commits int64
}

// kept is one request. Its rows are replaced and never changed in place, since copies share their slices.
type kept struct {
	request Approval
	// prompts are in the order of Seq.
	prompts []Delivery
	// requestSize and promptsSize are as stored. A prompt's is taken once, as it hardly grows.
	requestSize, promptsSize int
	// commit is the transaction that last changed it.
	commit int64
}

// KeepRecent lets a store that is not Shared answer for its newest requests from memory.
// The caller must hold the lock that keeps other gateways out.
func (s *Store) KeepRecent() {
	c := s.recent
	c.mu.Lock()
	defer c.mu.Unlock()
	c.on = !s.Shared()
}

// recall runs read on the request with that id or Seq, and reports whether it is kept.
// Only the open transaction sees a request that it has changed; others get the database's answer.
func (r Reader) recall(id approval.ID, seq int64, read func(*kept)) bool {
	c := r.recent
	c.mu.Lock()
	defer c.mu.Unlock()
	k := cmp.Or(c.byID[id], c.bySeq[seq])
	if k == nil || (k.commit > c.commits && !r.inTx) {
		return false
	}
	read(k)
	return true
}

func (r Reader) recallRequest(id approval.ID, seq int64) (a *Approval) {
	r.recall(id, seq, func(k *kept) {
		if id != "" || k.request.Seq == seq {
			a = new(k.request)
		}
	})
	return a
}

func (k *kept) findPrompt(seq int64) (int, bool) {
	return slices.BinarySearchFunc(k.prompts, seq, func(d Delivery, seq int64) int { return cmp.Compare(d.Seq, seq) })
}

// add starts to keep a request that has just been inserted.
func (c *recent) add(a *Approval, size int) {
	c.mu.Lock()
	if c.on {
		if c.bySeq == nil {
			c.bySeq, c.byID = map[int64]*kept{}, map[approval.ID]*kept{}
		}
		k := &kept{commit: c.commits + 1}
		c.bySeq[a.Seq], c.byID[a.ID], c.queue = k, k, append(c.queue, k)
	}
	c.mu.Unlock()
	c.putRequest(a, size)
}

// change edits a request if it is kept, and then drops the oldest until the rest fit.
func (c *recent) change(seq int64, edit func(*kept)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	k := c.bySeq[seq]
	if k == nil {
		return
	}
	c.size -= k.requestSize + k.promptsSize
	edit(k)
	k.commit = c.commits + 1
	for c.size += k.requestSize + k.promptsSize; c.size > recentBytes; {
		oldest := c.queue[0]
		c.queue[0], c.queue = nil, c.queue[1:]
		c.size -= oldest.requestSize + oldest.promptsSize
		delete(c.byID, oldest.request.ID)
		delete(c.bySeq, oldest.request.Seq)
		for i := range oldest.prompts {
			delete(c.bySeq, oldest.prompts[i].Seq)
		}
	}
}

func (c *recent) putRequest(a *Approval, size int) {
	c.change(a.Seq, func(k *kept) {
		k.request, k.requestSize = *a, size
		k.request.Votes = slices.Clip(a.Votes) // so that a copy's new vote goes elsewhere
	})
}

func (c *recent) putPrompt(d *Delivery, size int) {
	c.change(d.Approval, func(k *kept) {
		if i, found := k.findPrompt(d.Seq); found {
			k.prompts[i] = *d
		} else {
			k.prompts, k.promptsSize, c.bySeq[d.Seq] = append(k.prompts, *d), k.promptsSize+size, k
		}
	})
}

// committed shows the open transaction's changes to everyone.
func (c *recent) committed() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.commits++
}

// forget is always safe.
func (c *recent) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bySeq, c.byID, c.queue, c.size = nil, nil, nil, 0
}
