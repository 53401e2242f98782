package matrix

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"approvalbot/core/chat"
)

const (
	longPoll = 30 * time.Second
	pageSize = 100
	// maxPages bounds how far one room is read back after downtime.
	maxPages = 50
	// joinGrace is how long before the bot joined a message may have been written
	// to it: clients send the invitation and the first message together.
	joinGrace = time.Minute
)

// listener is the state of one Listen.
type listener struct {
	*session
	sink        chat.Sink
	invites     map[id.RoomID]*invitation
	peers       map[id.RoomID]id.UserID // empty for a room that is no direct chat
	undecrypted []undecryptedEvent
}

func (a *adapter) Listen(ctx context.Context, sink chat.Sink, ready func()) error {
	return a.do(ctx, func(s *session) error {
		l := &listener{session: s, sink: sink, invites: map[id.RoomID]*invitation{}, peers: map[id.RoomID]id.UserID{}}
		return l.run(ctx, ready)
	})
}

// run has its own loop because mautrix's saves the token before it handles the batch.
func (l *listener) run(ctx context.Context, ready func()) error {
	at, err := l.loadCursor(ctx)
	if err != nil {
		return err
	}
	saved, wait := at.Token, time.Duration(0)
	for {
		batch, err := l.sync(ctx, at.Token, wait, pageSize)
		if errors.Is(err, mautrix.MInvalidParam) {
			return cmp.Or(l.startCursor(ctx), errors.New("the homeserver no longer knows the stored sync token; starting afresh"))
		} else if err != nil {
			return err
		}
		if wait == 0 {
			ready()
			wait = longPoll
		}
		if err := l.take(ctx, batch, at); err != nil {
			return err
		}
		at.advance(batch)
		// A restart must read a message again that still waits for its key.
		if at.Token != saved && len(l.undecrypted) == 0 {
			if err := l.saveCursor(context.WithoutCancel(ctx), at); err != nil {
				return err
			}
			saved = at.Token
		}
	}
}

func (s *session) sync(ctx context.Context, since string, wait time.Duration, limit int) (*mautrix.RespSync, error) {
	const none = `{"not_types":["*"]}`
	filter := fmt.Sprintf(`{"presence":%[1]s,"account_data":%[1]s,"room":{"ephemeral":%[1]s,"account_data":%[1]s,`+
		`"state":{"lazy_load_members":true},"timeline":{"limit":%d}}}`, none, limit)
	batch, err := s.client.FullSyncRequest(ctx, mautrix.ReqSync{Since: since, Timeout: int(wait.Milliseconds()), FilterID: filter})
	if err != nil {
		return nil, err
	}
	if batch == nil || batch.NextBatch == "" {
		return nil, errors.New("the homeserver's sync has no next_batch")
	}
	maps.DeleteFunc(batch.Rooms.Join, func(_ id.RoomID, joined *mautrix.SyncJoinedRoom) bool { return joined == nil })
	for _, joined := range batch.Rooms.Join {
		joined.Timeline.Events = slices.DeleteFunc(joined.Timeline.Events, isNil)
	}
	if s.cipher != nil {
		s.cipher.processSync(ctx, batch)
	}
	// A stop may have cut the keys short, and then the batch must come again.
	return batch, ctx.Err()
}

// skipHistory fixes the point from which events count before the account's first
// message is sent, so that no answer to it can be taken for history.
func (s *session) skipHistory(ctx context.Context) error {
	if at, err := s.loadCursor(ctx); err != nil || at.Token != "" {
		return err
	}
	return s.startCursor(ctx)
}

func (s *session) startCursor(ctx context.Context) error {
	batch, err := s.sync(ctx, "", 0, 1)
	if err != nil {
		return err
	}
	waiting := map[id.RoomID]*invitation{}
	s.noteInvitations(waiting, batch)
	s.accept(ctx, waiting)
	at := newCursor()
	at.advance(batch)
	return s.saveCursor(ctx, at)
}

// take returns nil once all that matters in a batch is stored.
func (l *listener) take(ctx context.Context, batch *mautrix.RespSync, at *cursor) error {
	if err := l.retryUndecrypted(ctx); err != nil {
		return err
	}
	for _, roomID := range slices.Sorted(maps.Keys(batch.Rooms.Join)) {
		joined := batch.Rooms.Join[roomID]
		events, err := l.timeline(ctx, roomID, joined.Timeline, at)
		if err != nil {
			return err
		}
		if joined.Timeline.Limited || slices.ContainsFunc(events, isMember) {
			delete(l.peers, roomID)
		}
		fresh, _ := afterArrival(events, l.client.UserID)
		for _, evt := range fresh {
			evt.RoomID = roomID
			if err := l.receive(ctx, evt, time.Now()); err != nil {
				return err
			}
		}
	}
	l.noteInvitations(l.invites, batch)
	l.accept(ctx, l.invites)
	if len(l.invites) > 0 {
		return ctx.Err()
	}
	return nil
}

// timeline fills the gap that a sync leaves when much has happened since the last.
func (l *listener) timeline(ctx context.Context, roomID id.RoomID, t mautrix.SyncTimeline, at *cursor) ([]*event.Event, error) {
	events, from := t.Events, t.PrevBatch
	for pages := 0; t.Limited; pages++ {
		if i := slices.IndexFunc(events, func(evt *event.Event) bool { return evt.ID == at.Last[roomID] }); i >= 0 {
			return events[i+1:], nil
		}
		if _, arrived := afterArrival(events, l.client.UserID); arrived || from == "" {
			break
		}
		if pages == maxPages {
			l.warn("skipped older events", roomID, fmt.Errorf("more than %d came while the bot was away", len(events)))
			break
		}
		page, err := l.client.Messages(ctx, roomID, from, at.Token, mautrix.DirectionBackward, nil, pageSize)
		if l.isPermanent(err) {
			l.warn("skipped older events", roomID, err)
			break
		} else if err != nil {
			return nil, err
		}
		if page == nil {
			break
		}
		// A chunk is empty when none of its events is visible. Only a missing end says that there are no more.
		slices.Reverse(page.Chunk)
		events, from = append(slices.DeleteFunc(page.Chunk, isNil), events...), page.End
	}
	return events, nil
}

func isNil(evt *event.Event) bool { return evt == nil }

func isMember(evt *event.Event) bool {
	return evt.Type.Type == event.StateMember.Type && evt.StateKey != nil
}

// afterArrival drops the history that a homeserver sends with a room just joined,
// and reports whether the bot did just join.
func afterArrival(events []*event.Event, bot id.UserID) (fresh []*event.Event, arrived bool) {
	aboutBot := func(evt *event.Event) bool { return isMember(evt) && *evt.StateKey == string(bot) }
	for i, evt := range slices.Backward(events) {
		if !aboutBot(evt) || membership(&evt.Content) != event.MembershipJoin ||
			membership(evt.Unsigned.PrevContent) == event.MembershipJoin {
			continue
		}
		for j := i - 1; j >= 0 && evt.Timestamp-events[j].Timestamp <= joinGrace.Milliseconds(); j-- {
			if aboutBot(events[j]) && membership(&events[j].Content) == event.MembershipInvite {
				return events[j+1:], true
			}
		}
		return events[i+1:], true
	}
	return events, false
}
