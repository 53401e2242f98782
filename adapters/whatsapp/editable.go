//go:build !nowhatsapp

package whatsapp

import (
	"context"
	"maps"
	"time"

	"go.mau.fi/whatsmeow/types"
)

// editWindow is a minute short of the apps' 15, to leave time for the edit to travel.
const editWindow = 14 * time.Minute

// sentMessage is stored while a message can still be edited. Storage cannot
// delete, so they share 256 keys, each pruned when it is written.
type sentMessage struct {
	Chat types.JID `json:"chat"`
	At   time.Time `json:"at"`
}

func bucketKey(id types.MessageID) string { return "sent " + id[max(0, len(id)-2):] }

// editable returns the messages that share id's key and can still be edited.
func (a *adapter) editable(ctx context.Context, id types.MessageID) (map[types.MessageID]*sentMessage, error) {
	bucket := map[types.MessageID]*sentMessage{}
	err := a.Load(ctx, bucketKey(id), &bucket)
	maps.DeleteFunc(bucket, func(_ types.MessageID, m *sentMessage) bool { return time.Since(m.At) > editWindow })
	return bucket, err
}

// noteSent keeps the time of the first attempt.
func (a *adapter) noteSent(ctx context.Context, id types.MessageID, to types.JID) error {
	a.noting.Lock()
	defer a.noting.Unlock()
	bucket, err := a.editable(ctx, id)
	if bucket[id] != nil || err != nil {
		return err
	}
	bucket[id] = &sentMessage{to, time.Now()}
	return a.Save(ctx, bucketKey(id), bucket)
}
