package matrix

import (
	"context"
	"errors"
	"fmt"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/crypto/attachment"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"approvalbot/core/chat"
)

func (a *adapter) Send(ctx context.Context, to chat.Address, m chat.Message) (ref chat.Ref, err error) {
	err = a.do(ctx, func(s *session) (err error) {
		var r room
		if to.Direct() {
			r, err = s.direct(ctx, id.UserID(to.User))
		} else {
			r, err = s.readGroup(ctx, id.RoomID(to.Room))
		}
		if err != nil {
			return err
		}
		c := render(m)
		c.RelatesTo = relation(r.id, id.EventID(to.Thread), m.ReplyTo)
		if m.File != nil {
			if err := s.attach(ctx, r, c, m.File); err != nil {
				return err
			}
		}
		sent, err := s.post(ctx, r, m.Key, c)
		if err != nil {
			return err
		}
		ref = makeRef(r.id, sent)
		return nil
	})
	return ref, err
}

// attach uploads a file and makes c point at it. For an encrypted room the
// homeserver gets neither the text nor the name.
func (s *session) attach(ctx context.Context, r room, c *content, file *chat.File) error {
	if err := s.writable(r); err != nil {
		return err
	}
	c.MsgType, c.FileName, c.Info = event.MsgFile, file.Name, &event.FileInfo{MimeType: "text/plain", Size: len(file.Text)}
	upload := mautrix.ReqUploadMedia{ContentBytes: []byte(file.Text), ContentType: "text/plain; charset=utf-8", FileName: file.Name}
	if r.encrypted {
		c.File = &event.EncryptedFileInfo{EncryptedFile: *attachment.NewEncryptedFile()}
		c.File.EncryptInPlace(upload.ContentBytes)
		upload.ContentType, upload.FileName = "application/octet-stream", ""
	}
	stored, err := s.client.UploadMedia(ctx, upload)
	switch {
	case err != nil:
		return fmt.Errorf("uploading %s: %w", file.Name, err)
	case r.encrypted:
		c.File.URL = stored.ContentURI.CUString()
	default:
		c.URL = stored.ContentURI.CUString()
	}
	return nil
}

// Thread needs no call: any message that is in no thread can start one.
func (*adapter) Thread(_ context.Context, in chat.Address, root chat.Ref, _ string) (chat.Address, error) {
	_, first, _ := parseRef(root)
	in.Thread = chat.ThreadID(first)
	return in, nil
}

func relation(roomID id.RoomID, thread id.EventID, replyTo chat.Ref) *event.RelatesTo {
	var rel *event.RelatesTo
	if in, card, ok := parseRef(replyTo); ok && in == roomID {
		rel = new(event.RelatesTo).SetReplyTo(card)
	}
	switch {
	case thread == "":
		return rel
	case rel == nil:
		rel = new(event.RelatesTo)
	}
	return rel.SetThread(thread, thread)
}

func (a *adapter) Edit(ctx context.Context, ref chat.Ref, m chat.Message) error {
	roomID, original, ok := parseRef(ref)
	if !ok {
		return chat.Permanent(fmt.Errorf("%q does not name a Matrix message", ref))
	}
	return a.do(ctx, func(s *session) error {
		r, err := s.readGroup(ctx, roomID)
		if err != nil {
			return err
		}
		_, err = s.post(ctx, r, m.Key, renderEdit(original, m))
		return err
	})
}

// post uses key as the transaction id, by which the homeserver drops a repeat.
func (s *session) post(ctx context.Context, r room, key string, c *content) (id.EventID, error) {
	if err := s.writable(r); err != nil {
		return "", err
	}
	kind, payload := event.EventMessage, any(c)
	if r.encrypted {
		encrypted, err := s.cipher.encrypt(ctx, r, c)
		if err != nil {
			return "", fmt.Errorf("encrypting for %s: %w", r.id, err)
		}
		kind, payload = event.EventEncrypted, encrypted
	}
	sent, err := s.client.SendMessageEvent(ctx, r.id, kind, payload, mautrix.ReqSendEvent{TransactionID: key})
	if err != nil {
		return "", explain(err, r.id)
	}
	if sent == nil || sent.EventID == "" {
		return "", errors.New("the homeserver's answer names no event")
	}
	return sent.EventID, nil
}

func (a *adapter) React(ctx context.Context, ref chat.Ref, actions []chat.Action) error {
	roomID, card, _ := parseRef(ref)
	return a.do(ctx, func(s *session) error {
		if len(actions) == 0 {
			return s.removeReactions(ctx, roomID, card)
		}
		return s.addReactions(ctx, roomID, card, actions)
	})
}

// addReactions can be repeated: the homeserver knows those that it has by their transaction, or as duplicates.
func (s *session) addReactions(ctx context.Context, roomID id.RoomID, card id.EventID, actions []chat.Action) error {
	unused := reactions()
	for _, action := range actions {
		emoji, ok := unused[action.Decision]
		if !ok {
			continue
		}
		delete(unused, action.Decision)
		var reaction event.ReactionEventContent
		reaction.RelatesTo.SetAnnotation(card, emoji)
		txn := mautrix.ReqSendEvent{TransactionID: string(action.Decision) + string(card)}
		_, err := s.client.SendMessageEvent(ctx, roomID, event.EventReaction, &reaction, txn)
		if err != nil && !errors.Is(err, mautrix.RespError{ErrCode: "M_DUPLICATE_ANNOTATION"}) {
			return err
		}
	}
	return nil
}

func (s *session) removeReactions(ctx context.Context, roomID id.RoomID, card id.EventID) error {
	related, err := s.client.GetRelations(ctx, roomID, card, &mautrix.ReqGetRelations{
		RelationType: event.RelAnnotation, Dir: mautrix.DirectionBackward, Limit: pageSize,
	})
	if err != nil || related == nil {
		return err
	}
	for _, reaction := range related.Chunk {
		if reaction != nil && reaction.Sender == s.client.UserID && reaction.Unsigned.RedactedBecause == nil {
			if _, err := s.client.RedactEvent(ctx, roomID, reaction.ID); err != nil {
				return err
			}
		}
	}
	return nil
}
