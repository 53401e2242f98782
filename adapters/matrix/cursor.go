package matrix

import (
	"context"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/id"
)

// cursor is how far the account has read.
type cursor struct {
	Token string `json:"token"`
	// Last is each room's newest event. Reading back stops there, because
	// Dendrite pages past the token into old history.
	Last map[id.RoomID]id.EventID `json:"last"`
}

func newCursor() *cursor { return &cursor{Last: map[id.RoomID]id.EventID{}} }

func (c *cursor) advance(batch *mautrix.RespSync) {
	c.Token = batch.NextBatch
	for roomID := range batch.Rooms.Leave {
		delete(c.Last, roomID)
	}
	for roomID, joined := range batch.Rooms.Join {
		if events := joined.Timeline.Events; len(events) > 0 {
			c.Last[roomID] = events[len(events)-1].ID
		}
	}
}

func (s *session) loadCursor(ctx context.Context) (*cursor, error) {
	c := newCursor()
	return c, s.Load(ctx, s.key("cursor", ""), c)
}

func (s *session) saveCursor(ctx context.Context, c *cursor) error {
	return s.Save(ctx, s.key("cursor", ""), c)
}
