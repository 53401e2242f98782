//go:build !nowhatsapp

package whatsapp

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/types"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// codeNoPrivacyToken refuses a chat in which the other person has never written to the account.
const codeNoPrivacyToken = 463

var (
	errOffline      = errors.New("not connected to WhatsApp")
	errUnregistered = errors.New("that number is not on WhatsApp; check it and its country code")
)

// connected returns Listen's connection, or says why there is none.
func (a *adapter) connected(ctx context.Context) (*connection, error) {
	if c := a.online.Load(); c != nil {
		return c, nil
	}
	if _, err := a.linked(ctx); err != nil {
		return nil, err
	}
	return nil, errOffline
}

// Send returns the message's id as its Ref. The chat is no part of it, because a
// message sent to a number is answered in the chat of a LID.
func (a *adapter) Send(ctx context.Context, to chat.Address, m chat.Message) (chat.Ref, error) {
	c, err := a.connected(ctx)
	if err != nil {
		return "", err
	}
	jid := toJID(to)
	message, err := c.compose(ctx, m)
	if err != nil {
		return "", a.failure(err)
	}
	id := messageID(jid, m.Key)
	// Noted first: an attempt that times out may still have started the edit window.
	if err := a.noteSent(ctx, id, jid); err != nil {
		return "", err
	}
	if _, err := c.SendMessage(ctx, jid, message, whatsmeow.SendRequestExtra{ID: id}); err != nil {
		return "", a.failure(err)
	}
	return chat.Ref(id), nil
}

// compose renders m with its quote and its file, which it uploads.
func (c *connection) compose(ctx context.Context, m chat.Message) (*waE2E.Message, error) {
	plain := render(m)
	var quote *waE2E.ContextInfo
	if m.ReplyTo != "" {
		author := cmp.Or(c.device.GetLID(), c.device.GetJID())
		quote = &waE2E.ContextInfo{
			StanzaID:      new(string(m.ReplyTo)),
			Participant:   new(author.ToNonAD().String()),
			QuotedMessage: &waE2E.Message{Conversation: new("")},
		}
	}
	switch {
	case m.File != nil:
		stored, err := c.Upload(ctx, []byte(m.File.Text), whatsmeow.MediaDocument)
		return &waE2E.Message{DocumentMessage: &waE2E.DocumentMessage{
			Caption: plain.Conversation, ContextInfo: quote, FileName: &m.File.Name, Mimetype: new("text/plain"),
			URL: &stored.URL, DirectPath: &stored.DirectPath, MediaKey: stored.MediaKey,
			FileSHA256: stored.FileSHA256, FileEncSHA256: stored.FileEncSHA256, FileLength: &stored.FileLength,
		}}, err
	case quote != nil:
		return &waE2E.Message{ExtendedTextMessage: &waE2E.ExtendedTextMessage{Text: plain.Conversation, ContextInfo: quote}}, nil
	}
	return plain, nil
}

func (a *adapter) Edit(ctx context.Context, ref chat.Ref, m chat.Message) error {
	// WhatsApp accepts a late edit and the apps then ignore it, so the time is checked here.
	editable, err := a.editable(ctx, string(ref))
	if err != nil {
		return err
	}
	sent := editable[string(ref)]
	if sent == nil {
		return chat.Permanent(fmt.Errorf("a WhatsApp message can be edited for only %d minutes", editWindow/time.Minute))
	}
	c, err := a.connected(ctx)
	if err != nil {
		return err
	}
	edit := c.BuildEdit(sent.Chat, string(ref), render(m))
	_, err = c.SendMessage(ctx, sent.Chat, edit, whatsmeow.SendRequestExtra{ID: messageID(sent.Chat, m.Key)})
	return a.failure(err)
}

// Probe can ask WhatsApp only over Listen's connection. Without it, it checks the link.
func (a *adapter) Probe(ctx context.Context, to chat.Address) error {
	c, err := a.connected(ctx)
	switch jid := toJID(to); {
	case errors.Is(err, errOffline):
		return nil
	case err != nil:
		return err
	case jid.Server == types.GroupServer:
		_, err = c.GetGroupInfo(ctx, jid)
	case jid.Server == types.DefaultUserServer:
		var found []types.IsOnWhatsAppResponse
		found, err = c.IsOnWhatsApp(ctx, []string{string(to.User)})
		if err == nil && (len(found) == 0 || !found[0].IsIn) {
			return chat.Permanent(errUnregistered)
		}
	}
	return a.failure(err)
}

func toJID(to chat.Address) types.JID {
	if number, ok := strings.CutPrefix(string(to.User), "+"); ok {
		return types.NewJID(number, types.DefaultUserServer)
	}
	user, server, _ := strings.Cut(string(to.User)+string(to.Room), "@")
	return types.NewJID(user, server)
}

// messageID is the same for every attempt at one message, so that phones drop a repeat.
func messageID(to types.JID, key string) types.MessageID {
	if key == "" {
		key = rand.Text()
	}
	sum := sha256.Sum256([]byte(to.String() + " " + key))
	return fmt.Sprintf("%s%X", whatsmeow.WebMessageIDPrefix, sum[:9])
}

// failure classes the library's errors. Two of them exist only as text.
func (a *adapter) failure(err error) error {
	if err == nil {
		return nil
	}
	code := 0
	if e, ok := errors.AsType[*whatsmeow.IQError](err); ok {
		code = e.Code
	} else if errors.Is(err, whatsmeow.ErrServerReturnedError) {
		_, _ = fmt.Sscanf(err.Error(), whatsmeow.ErrServerReturnedError.Error()+" %d", &code) // no code means a retry
	}
	switch {
	case errors.Is(err, whatsmeow.ErrNotLoggedIn):
		return a.unlinked()
	case errors.Is(err, whatsmeow.ErrNotInGroup), errors.Is(err, whatsmeow.ErrGroupNotFound):
		return chat.Permanent(fmt.Errorf("%w; add the bot's number to the group", err))
	case strings.HasPrefix(err.Error(), "no LID found"):
		return chat.Permanent(errUnregistered)
	case code == codeNoPrivacyToken:
		return chat.Permanent(fmt.Errorf("%w; WhatsApp does not let the bot write first to this person, so they must send its number a message", err))
	case code >= 400 && code < 500 && code != 408 && code != 419 && code != 429:
		return chat.Permanent(fmt.Errorf("refused by WhatsApp: %w", err))
	}
	return err
}

// Aliases reads the pairs of number and LID that the device has been told of.
func (a *adapter) Aliases(ctx context.Context, users []approval.UserID) (map[approval.UserID]approval.UserID, error) {
	c, err := a.linked(ctx)
	if err != nil {
		return nil, err
	}
	others := map[approval.UserID]approval.UserID{}
	for _, user := range users {
		jid, err := c.device.GetAltJID(ctx, toJID(chat.Address{User: user}))
		if err != nil {
			return nil, err
		}
		if other, err := parseUser(jid.ToNonAD().String()); err == nil {
			others[user] = other
		}
	}
	return others, nil
}
