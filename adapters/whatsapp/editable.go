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

// editable remembers, across restarts, the messages that can still be edited.
// Storage cannot delete, so they share 256 keys, each pruned when it is written.
type editable struct {
	storage chat.Storage
	mu      sync.Mutex
}

type sentMessage struct {
	Chat types.JID `json:"chat"`
	At   time.Time `json:"at"`
}

func bucketKey(id types.MessageID) string { return "sent " + id[max(0, len(id)-2):] }

func (e *editable) read(ctx context.Context, id types.MessageID) (map[types.MessageID]sentMessage, error) {
	bucket := map[types.MessageID]sentMessage{}
	stored, err := e.storage.Get(ctx, bucketKey(id))
	if err != nil || stored == nil {
		return bucket, err
	}
	err = json.Unmarshal(stored, &bucket)
	maps.DeleteFunc(bucket, func(_ types.MessageID, m sentMessage) bool { return time.Since(m.At) > editWindow })
	return bucket, err
}

func (e *editable) find(ctx context.Context, id types.MessageID) (sentMessage, bool, error) {
	bucket, err := e.read(ctx, id)
	sent, found := bucket[id]
	return sent, found, err
}

// note keeps the time of the first attempt.
func (e *editable) note(ctx context.Context, id types.MessageID, to types.JID) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	bucket, err := e.read(ctx, id)
	if _, found := bucket[id]; found || err != nil {
		return err
	}
	bucket[id] = sentMessage{to, time.Now()}
	data, err := json.Marshal(bucket)
	if err != nil {
		return err
	}
	return e.storage.Put(ctx, bucketKey(id), data)
}
