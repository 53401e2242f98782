package matrix

import (
	"context"
	"encoding/json"
	"errors"
	"html"
	"strings"
	"time"

	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"approvalbot/adapters/internal/chattext"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// Across servers a key can arrive after its message.
const (
	keyTimeout     = 2 * time.Minute
	maxUndecrypted = 100
)

// undecryptedEvent is an encrypted event that waits for its key.
type undecryptedEvent struct {
	event *event.Event
	seen  time.Time
}

func (l *listener) retryUndecrypted(ctx context.Context) error {
	undecrypted := l.undecrypted
	l.undecrypted = nil
	for _, e := range undecrypted {
		if err := l.receive(ctx, e.event, e.seen); err != nil {
			return err
		}
	}
	return nil
}

func (l *listener) receive(ctx context.Context, evt *event.Event, seen time.Time) error {
	if evt.Sender == l.client.UserID || evt.StateKey != nil || evt.Unsigned.RedactedBecause != nil {
		return nil
	}
	if evt.Type.Type == event.EventEncrypted.Type {
		evt = l.decrypt(ctx, evt, seen)
		if evt == nil {
			return ctx.Err()
		}
	}
	input, thread, err := translate(evt, l.client.UserID)
	if err != nil {
		l.warn("dropped a malformed event", evt.RoomID, err)
	}
	if input == nil {
		return nil
	}

	peer, err := l.peer(ctx, evt.RoomID)
	if err != nil {
		return err
	}
	in := chat.Address{Room: chat.RoomID(evt.RoomID), Thread: chat.ThreadID(thread)}
	if peer == evt.Sender {
		in.User, in.Room = approval.UserID(peer), ""
		// Someone may have several direct chats with the bot: answer in the one that they use.
		if err := l.adopt(ctx, evt.RoomID, peer); err != nil {
			return err
		}
	}
	from := chat.Sender{ID: approval.UserID(evt.Sender)}
	_, err = l.sink(ctx, chat.Event{ID: string(evt.ID), From: from, In: in, Input: input, At: time.UnixMilli(evt.Timestamp)})
	return err
}

// decrypt returns nil for an event that cannot be read, now or ever.
func (l *listener) decrypt(ctx context.Context, evt *event.Event, seen time.Time) *event.Event {
	if l.cipher == nil {
		l.warn("dropped an encrypted message", evt.RoomID, whyNoCipher())
		return nil
	}
	opened, err := l.cipher.decrypt(ctx, evt)
	switch {
	case err == nil:
		return opened
	case errors.Is(err, errKeyPending) && time.Since(seen) < keyTimeout && len(l.undecrypted) < maxUndecrypted:
		l.undecrypted = append(l.undecrypted, undecryptedEvent{evt, seen})
	default:
		l.warn("dropped a message that could not be decrypted", evt.RoomID, err)
	}
	return nil
}

// peer returns the user whose direct chat a room is. A third member makes it a group.
func (l *listener) peer(ctx context.Context, roomID id.RoomID) (id.UserID, error) {
	if peer, known := l.peers[roomID]; known {
		return peer, nil
	}
	stored, err := l.Storage.Get(ctx, l.key(peerOf, string(roomID)))
	if err != nil || len(stored) == 0 {
		return "", err
	}
	peer := id.UserID(stored)
	r, err := l.readDirect(ctx, roomID, peer)
	if err != nil {
		return "", err
	}
	if r.id == "" {
		peer = ""
	}
	l.peers[roomID] = peer
	return peer, nil
}

// incoming is the part of a message or reaction that matters.
type incoming struct {
	MsgType   event.MessageType `json:"msgtype"`
	Body      string            `json:"body"`
	HTML      string            `json:"formatted_body"`
	RelatesTo event.RelatesTo   `json:"m.relates_to"`
}

// translate returns no input for an event that decides nothing.
func translate(evt *event.Event, bot id.UserID) (input chat.Input, thread id.EventID, err error) {
	isReaction := evt.Type.Type == event.EventReaction.Type
	if !isReaction && evt.Type.Type != event.EventMessage.Type {
		return nil, "", nil
	}
	if !hasSigil(string(evt.Sender), '@') || evt.ID == "" {
		return nil, "", errors.New("it has no sender or no id")
	}
	var c incoming
	if err := json.Unmarshal(evt.Content.VeryRaw, &c); err != nil {
		return nil, "", err
	}
	rel := &c.RelatesTo
	switch {
	case isReaction && rel.GetAnnotationID() != "" && rel.Key != "":
		return chat.Reaction{On: makeRef(evt.RoomID, rel.EventID), Emoji: rel.Key}, "", nil
	case isReaction, c.MsgType != event.MsgText, c.Body == "", rel.Type == event.RelReplace:
		// Bots mark what they say as m.notice.
		return nil, "", nil
	}
	if rel.GetReplyTo() != "" {
		c.Body, c.HTML = event.TrimReplyFallbackText(c.Body), event.TrimReplyFallbackHTML(c.HTML)
	}
	text := chat.Text{Body: c.Body}
	// In a thread, a client quotes the latest message for those that know no threads. That is no reply.
	if quoted := rel.GetNonFallbackReplyTo(); quoted != "" {
		text.ReplyTo = makeRef(evt.RoomID, quoted)
	}
	thread = rel.GetThreadParent()
	if thread != "" {
		text.Root = makeRef(evt.RoomID, thread)
	}
	return chattext.Unmention(text, string(bot), c.pill(bot)), thread, nil
}

// pill returns the name under which a message starts by mentioning the bot, if it does.
func (c *incoming) pill(bot id.UserID) string {
	link, ok := strings.CutPrefix(c.HTML, `<a href="`)
	if !ok {
		return ""
	}
	target, rest, _ := strings.Cut(link, `">`)
	name, _, _ := strings.Cut(rest, "</a>")
	if uri, err := id.ParseMatrixURIOrMatrixToURL(target); err != nil || uri.UserID() != bot {
		return ""
	}
	return html.UnescapeString(name)
}
