//go:build realservice && goolm

package matrixtest

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"

	"go.mau.fi/util/dbutil"
	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/crypto/cryptohelper"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/approval"
)

// Person is one device of a user of a Dendrite, run by mautrix's stock encryption
// helper. It syncs, and accepts every invitation, only inside Await.
type Person struct {
	ID     approval.UserID
	Client *mautrix.Client
	Crypto *cryptohelper.CryptoHelper

	tb    testing.TB
	since string
	seen  []*event.Event
}

// LogIn gives a registered user a new device.
func (d *Dendrite) LogIn(tb testing.TB, name string) *Person {
	tb.Helper()
	p := &Person{Client: d.client(tb), tb: tb}
	db, dialect, err := adaptertest.NewStorage(tb).Database(tb.Context())
	must(tb, err)
	wrapped, err := dbutil.NewWithDB(db, dialect)
	must(tb, err)
	p.Crypto, err = cryptohelper.NewCryptoHelper(p.Client, []byte("test"), wrapped)
	must(tb, err)
	p.Crypto.LoginAs = &mautrix.ReqLogin{
		Type: mautrix.AuthTypePassword, Password: Password,
		Identifier: mautrix.UserIdentifier{Type: mautrix.IdentifierTypeUser, User: name},
	}
	must(tb, p.Crypto.Init(tb.Context()))
	p.ID, p.Client.Crypto = approval.UserID(p.Client.UserID), p.Crypto
	p.Client.Syncer.(*mautrix.DefaultSyncer).OnSync(func(_ context.Context, batch *mautrix.RespSync, _ string) bool {
		for roomID, joined := range batch.Rooms.Join {
			for _, evt := range joined.Timeline.Events {
				evt.RoomID = roomID
				p.seen = append(p.seen, evt)
			}
		}
		return true
	})
	return p
}

// Await returns the first event, decrypted if it can be, that matches.
func (p *Person) Await(match func(*event.Event) bool) *event.Event {
	p.tb.Helper()
	ctx, cancel := context.WithTimeout(p.tb.Context(), adaptertest.Patience)
	defer cancel()
	for {
		for i, evt := range p.seen {
			if evt.Type == event.EventEncrypted {
				if opened, err := p.Crypto.Decrypt(ctx, evt); err == nil {
					p.seen[i] = opened
				}
			}
		}
		if i := slices.IndexFunc(p.seen, match); i >= 0 {
			return p.seen[i]
		}
		batch, err := p.Client.SyncRequest(ctx, 1000, p.since, `{"room":{"timeline":{"limit":100}}}`, false, "")
		must(p.tb, err)
		must(p.tb, p.Client.Syncer.ProcessResponse(ctx, batch, ""))
		p.since = batch.NextBatch
		for roomID := range batch.Rooms.Invite {
			_, err := p.Client.JoinRoomByID(ctx, roomID)
			must(p.tb, err)
			_, err = p.Client.State(ctx, roomID)
			must(p.tb, err)
		}
	}
}

// AwaitText returns the first message or edit of the bot's that holds text.
func (p *Person) AwaitText(text string) *event.Event {
	p.tb.Helper()
	return p.Await(func(evt *event.Event) bool {
		return evt.Sender == id.UserID(Bot) && evt.Type == event.EventMessage && strings.Contains(evt.Content.AsMessage().Body, text)
	})
}

// Say types text in a room.
func (p *Person) Say(in id.RoomID, text string) id.EventID {
	p.tb.Helper()
	sent, err := p.Client.SendText(p.tb.Context(), in, text)
	must(p.tb, err)
	return sent.EventID
}

// React puts an emoji on an event.
func (p *Person) React(on *event.Event, emoji string) {
	p.tb.Helper()
	_, err := p.Client.SendReaction(p.tb.Context(), on.RoomID, on.ID, emoji)
	must(p.tb, err)
}

// Host makes a room, invites the bot, and waits until it has joined.
func (p *Person) Host(direct, encrypted bool) id.RoomID {
	p.tb.Helper()
	request := &mautrix.ReqCreateRoom{Preset: "private_chat", IsDirect: direct, Invite: []id.UserID{id.UserID(Bot)}}
	if encrypted {
		request.InitialState = []*event.Event{{
			Type:    event.StateEncryption,
			Content: event.Content{Parsed: &event.EncryptionEventContent{Algorithm: id.AlgorithmMegolmV1}},
		}}
	}
	created, err := p.Client.CreateRoom(p.tb.Context(), request)
	must(p.tb, err)
	p.Await(func(evt *event.Event) bool {
		return evt.RoomID == created.RoomID && evt.Sender == id.UserID(Bot) && evt.Type == event.StateMember
	})
	return created.RoomID
}

// Download returns the text of a message's file, decrypted if need be.
func (p *Person) Download(m *event.MessageEventContent) string {
	p.tb.Helper()
	uri := m.URL
	if m.File != nil {
		uri = m.File.URL
	}
	// This Dendrite predates the authenticated endpoint that mautrix uses.
	target := p.Client.BuildURL(mautrix.MediaURLPath{"v3", "download"}) + "/" + strings.TrimPrefix(string(uri), "mxc://")
	data, err := p.Client.MakeRequest(p.tb.Context(), http.MethodGet, target, nil, nil)
	must(p.tb, err)
	if m.File != nil {
		must(p.tb, m.File.DecryptInPlace(data))
	}
	return string(data)
}
