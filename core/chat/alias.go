package chat

import (
	"context"
	"sync"

	"approvalbot/core/approval"
)

// Aliaser is an Adapter of a platform on which one person has two ids.
type Aliaser interface {
	// Aliases returns the other id of each user for whom the platform tells it. It works without Listen running.
	Aliases(ctx context.Context, users []approval.UserID) (map[approval.UserID]approval.UserID, error)
}

// AliasBook remembers which two ids are one person, so that routing can treat
// them as one chat. It is safe for concurrent use, and a nil one is empty.
type AliasBook struct {
	mu    sync.RWMutex
	other map[aliasKey]approval.UserID
}

type aliasKey struct {
	channel approval.Channel
	user    approval.UserID
}

// Other returns a user's other id, or nothing.
func (b *AliasBook) Other(channel approval.Channel, user approval.UserID) approval.UserID {
	if b == nil {
		return ""
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.other[aliasKey{channel, user}]
}

// Learn joins two ids, and parts each from its former one: numbers change hands.
func (b *AliasBook) Learn(channel approval.Channel, one, other approval.UserID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.other == nil {
		b.other = map[aliasKey]approval.UserID{}
	}
	for _, id := range []approval.UserID{one, other} {
		delete(b.other, aliasKey{channel, b.other[aliasKey{channel, id}]})
	}
	b.other[aliasKey{channel, one}], b.other[aliasKey{channel, other}] = other, one
}
