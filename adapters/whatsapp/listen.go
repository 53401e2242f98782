//go:build !nowhatsapp

package whatsapp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waCommon"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"

	"approvalbot/adapters/internal/chattext"
	"approvalbot/adapters/internal/phone"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// listener is the state of one Listen.
type listener struct {
	*adapter
	conn *connection
	sink chat.Sink
}

func (a *adapter) Listen(ctx context.Context, sink chat.Sink, ready func()) error {
	c, err := a.linked(ctx)
	if err != nil {
		return err
	}
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	l := &listener{a, c, sink}
	if slices.ContainsFunc(a.named, func(user approval.UserID) bool { return l.isSelf(toJID(chat.Address{User: user})) }) {
		a.personal.Store(true)
	}
	ready = sync.OnceFunc(ready)
	c.AddEventHandlerWithSuccessStatus(func(evt any) bool {
		var err error
		switch evt := evt.(type) {
		case *events.Connected:
			a.online.Store(c)
			ready()
		case *events.Message:
			// What is not acknowledged comes again on the next connection.
			err = running.Err()
			if err == nil {
				err = l.receive(running, evt)
			}
		default:
			err = a.disconnectError(evt)
		}
		if err != nil {
			stop(err)
		}
		return err == nil
	})

	// After a logout the library deletes the device under this context, so the
	// event that announces it must not end the context too.
	if err := c.ConnectContext(ctx); err != nil {
		stop(fmt.Errorf("connecting to WhatsApp: %w", err))
	}
	<-running.Done()
	c.Disconnect()
	c.RemoveEventHandlers() // waits for those that are running
	a.online.CompareAndSwap(c, nil)
	return context.Cause(running)
}

// disconnectError returns an error for an event that ends the connection.
func (a *adapter) disconnectError(evt any) error {
	switch evt := evt.(type) {
	case *events.LoggedOut:
		return fmt.Errorf("logged out by WhatsApp (%s): %w", evt.Reason, a.unlinked())
	case *events.ClientOutdated:
		return chat.Permanent(errOutdated)
	case *events.StreamReplaced:
		return chat.Permanent(errors.New("another process connected as this WhatsApp device; stop one of them"))
	case events.PermanentDisconnect:
		return chat.Permanent(fmt.Errorf("refused by WhatsApp: %s", evt.PermanentDisconnectDescription()))
	case *events.Disconnected, *events.StreamError, *events.ManualLoginReconnect:
		return errors.New("the connection to WhatsApp broke")
	case *events.KeepAliveTimeout:
		if time.Since(evt.LastSuccess) > whatsmeow.KeepAliveMaxFailTime {
			return errors.New("the connection to WhatsApp fell silent")
		}
	}
	return nil
}

func (l *listener) receive(ctx context.Context, m *events.Message) error {
	if forBot, err := l.isForBot(ctx, m); !forBot {
		return err
	}
	input := l.input(ctx, m)
	if input == nil {
		return nil
	}
	from, err := l.sender(ctx, &m.Info)
	if err != nil {
		return err
	}
	if from.ID == "" || m.Info.ID == "" {
		l.Log.Warn("dropped a message with no id or no known kind of sender", "sender", m.Info.Sender.String())
		return nil
	}
	in := chat.Address{User: from.ID}
	if m.Info.Chat.Server == types.GroupServer {
		in = chat.Address{Room: chat.RoomID(m.Info.Chat.String())}
	}
	// Senders choose their messages' ids, so one must not be able to use up another's.
	_, err = l.sink(ctx, chat.Event{ID: m.Info.ID + " " + string(from.ID), From: from, In: in, Input: input})
	return err
}

func (l *listener) isForBot(ctx context.Context, m *events.Message) (bool, error) {
	info := &m.Info
	inGroup := info.Chat.Server == types.GroupServer
	switch {
	case m.IsEdit, info.Sender.IsBot(), !inGroup && !isPerson(info.Chat):
		return false, nil
	case !info.IsFromMe:
		return true, nil
	// The rest is from the account's own devices, such as the phone of an owner who
	// linked their own number. What they say to others in private is not for the bot.
	case !l.selfChat, info.Sender.Device == l.conn.device.GetJID().Device, !inGroup && !l.isSelf(info.Chat):
		return false, nil
	}
	ours, err := l.editable(ctx, info.ID)
	return ours[info.ID] == nil && err == nil, err
}

func isPerson(jid types.JID) bool {
	return jid.Server == types.DefaultUserServer || jid.Server == types.HiddenUserServer
}

func (l *listener) isSelf(jid types.JID) bool {
	jid = jid.ToNonAD()
	return jid.User != "" && (jid == l.conn.device.GetJID().ToNonAD() || jid == l.conn.device.GetLID().ToNonAD())
}

func (l *listener) input(ctx context.Context, m *events.Message) chat.Input {
	reaction := m.Message.GetReactionMessage()
	target := reaction.GetKey()
	if sealed := m.Message.GetEncReactionMessage(); sealed != nil {
		var err error
		reaction, err = l.conn.DecryptReaction(ctx, m)
		if err != nil {
			l.Log.Warn("dropped a reaction that could not be decrypted", "error", err)
			return nil
		}
		target = sealed.GetTargetMessageKey()
	}
	if reaction != nil {
		// No text means that the reaction was taken back.
		if reaction.GetText() == "" || target.GetID() == "" || !l.wrote(target, &m.Info) {
			return nil
		}
		return chat.Reaction{On: chat.Ref(target.GetID()), Emoji: reaction.GetText()}
	}
	extended := m.Message.GetExtendedTextMessage()
	text := chat.Text{Body: cmp.Or(m.Message.GetConversation(), extended.GetText())}
	if text.Body == "" {
		return nil
	}
	// As with a reaction, the id alone could be that of somebody else's message.
	if author, err := types.ParseJID(extended.GetContextInfo().GetParticipant()); err == nil && l.isSelf(author) {
		text.ReplyTo = chat.Ref(extended.GetContextInfo().GetStanzaID())
	}
	if l.personal.Load() { // a mention is then meant for the person, and not for the bot
		return text
	}
	mentions := []string{"@" + l.conn.device.GetJID().User}
	if lid := l.conn.device.GetLID(); lid.User != "" {
		mentions = append(mentions, "@"+lid.User)
	}
	return chattext.Unmention(text, mentions...)
}

// wrote reports whether the account is the author of a message that was reacted
// to. Anyone in a group can post something harmless under the id of a card.
func (l *listener) wrote(target *waCommon.MessageKey, reaction *types.MessageInfo) bool {
	switch {
	case target.GetFromMe(): // as the one who reacts sees it
		return reaction.IsFromMe
	case reaction.Chat.Server != types.GroupServer:
		return true
	}
	author, err := types.ParseJID(target.GetParticipant())
	return err == nil && l.isSelf(author)
}

// sender finds both of a person's ids. One whose number is unknown goes by the LID alone.
func (l *listener) sender(ctx context.Context, info *types.MessageInfo) (chat.Sender, error) {
	first, second := info.Sender.ToNonAD(), info.SenderAlt.ToNonAD()
	if info.IsFromMe {
		first, second = l.conn.device.GetJID(), l.conn.device.GetLID()
	} else if second.IsEmpty() && isPerson(first) {
		var err error
		second, err = l.conn.device.GetAltJID(ctx, first)
		if err != nil {
			return chat.Sender{}, err
		}
	}
	var number, lid approval.UserID
	for _, jid := range []types.JID{second, first} {
		switch user, _ := parseUser(jid.ToNonAD().String()); jid.Server {
		case types.DefaultUserServer:
			number = user
		case types.HiddenUserServer:
			lid = user
		}
	}
	return phone.Sender(l.named, number, lid, info.PushName), nil
}
