//go:build !nowhatsapp

package whatsapp

import (
	"context"
	"encoding/json"
	"maps"
	"sync"
	"time"

	"go.mau.fi/whatsmeow/types"

	"approvalbot/core/chat"
)

// editWindow is a minute short of the apps' 15, to leave time for the edit to travel.
const editWindow = 14 * time.Minute

// outbox remembers, across restarts, the messages that can still be edited.
// Storage cannot delete, so they share 256 keys, each pruned when it is written.
type outbox struct {
	storage chat.Storage
	mu      sync.Mutex
}

type sentMessage struct {
	Chat types.JID `json:"chat"`
	At   time.Time `json:"at"`
}

func bucketKey(id types.MessageID) string { return "sent " + id[max(0, len(id)-2):] }

func (o *outbox) read(ctx context.Context, id types.MessageID) (map[types.MessageID]sentMessage, error) {
	bucket := map[types.MessageID]sentMessage{}
	stored, err := o.storage.Get(ctx, bucketKey(id))
	if err != nil || stored == nil {
		return bucket, err
	}
	err = json.Unmarshal(stored, &bucket)
	maps.DeleteFunc(bucket, func(_ types.MessageID, m sentMessage) bool { return time.Since(m.At) > editWindow })
	return bucket, err
}

func (o *outbox) find(ctx context.Context, id types.MessageID) (sentMessage, bool, error) {
	bucket, err := o.read(ctx, id)
	sent, found := bucket[id]
	return sent, found, err
}

// note keeps the time of the first attempt.
func (o *outbox) note(ctx context.Context, id types.MessageID, to types.JID) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	bucket, err := o.read(ctx, id)
	if _, found := bucket[id]; found || err != nil {
		return err
	}
	bucket[id] = sentMessage{to, time.Now()}
	data, err := json.Marshal(bucket)
	if err != nil {
		return err
	}
	return o.storage.Put(ctx, bucketKey(id), data)
}
