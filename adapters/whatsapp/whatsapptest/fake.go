//go:build !nowhatsapp

// Package whatsapptest stands in for WhatsApp behind whatsapp.Client. It speaks
// whatsmeow's own types and uses its real device store, but opens no connection.
package whatsapptest

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.mau.fi/whatsmeow/proto/waCommon"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/whatsapp"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// Account is the linked number. What it does comes from its owner's phone.
const Account approval.UserID = "+15550100000"

// The codes that linking shows.
const (
	QRCode      = "2@fake,qr,code"
	PairingCode = "FAKE-CODE"
)

// lidStem starts every LID, which the fake derives from the number.
const lidStem = "9900"

// devices numbers the fakes, so that several can share a database.
var devices atomic.Uint32

// Fake is one account's view of WhatsApp. Events come addressed by LID.
type Fake struct {
	*adaptertest.Core
	tb     testing.TB
	device uint16

	mu        sync.Mutex
	linked    bool
	strangers map[approval.UserID]bool
	queue     []*queued
	arrived   adaptertest.Bell
}

type queued struct {
	act   string
	event any
}

// New returns a fake whose account is already linked. It ends with the test.
func New(tb testing.TB) *Fake {
	f := NewUnlinked(tb)
	f.linked = true
	return f
}

// NewUnlinked returns a fake whose phone takes the first code that Link shows.
func NewUnlinked(tb testing.TB) *Fake {
	f := &Fake{tb: tb, strangers: map[approval.UserID]bool{}, device: uint16(devices.Add(1)%60_000) + 1}
	f.Core = adaptertest.NewCore(tb, f, adaptertest.Quirks{Redelivers: true, NamesNoWait: true, Quotes: true})
	return f
}

// Platform implements adaptertest.InProcess. Use it in place of whatsapp.Platform.
func (f *Fake) Platform() *chat.Platform { return whatsapp.PlatformWith(f.newClient) }

// Config implements adaptertest.Wire.
func (*Fake) Config(approvers ...approval.UserID) string {
	return fmt.Sprintf(`{allowFrom: %s}`, adaptertest.List(approvers))
}

// Secrets implements adaptertest.Wire. The keys are in the database.
func (*Fake) Secrets() []string { return nil }

// User implements adaptertest.Wire.
func (*Fake) User(n int) approval.UserID { return approval.UserID("+" + strconv.Itoa(15550100001+n)) }

// Group implements adaptertest.Wire.
func (*Fake) Group(n int) chat.Address {
	return chat.Address{Room: chat.RoomID(fmt.Sprintf("120363%012d@g.us", n))}
}

// Thread implements adaptertest.Wire.
func (*Fake) Thread(int) chat.Address { return chat.Address{} }

// Phone is a number as whatsmeow writes it.
func Phone(number approval.UserID) types.JID {
	return types.NewJID(strings.TrimPrefix(string(number), "+"), types.DefaultUserServer)
}

// LID is the other id of the person with a number.
func LID(number approval.UserID) types.JID {
	return types.NewJID(lidStem+Phone(number).User, types.HiddenUserServer)
}

func address(jid types.JID) chat.Address {
	if jid.Server == types.GroupServer {
		return chat.Address{Room: chat.RoomID(jid.String())}
	}
	return chat.Address{User: approval.UserID("+" + strings.TrimPrefix(jid.User, lidStem))}
}

// Event is an act as whatsmeow reports it, for a test to alter and Push.
func (f *Fake) Event(act adaptertest.Act) *events.Message {
	source := types.MessageSource{Chat: LID(act.In.User), Sender: LID(act.From), SenderAlt: Phone(act.From), AddressingMode: types.AddressingModeLID}
	if !act.In.Direct() {
		source.Chat, source.IsGroup = types.NewJID(strings.TrimSuffix(string(act.In.Room), "@g.us"), types.GroupServer), true
	}
	if act.Bot || act.From == Account {
		source.IsFromMe, source.Sender, source.SenderAlt = true, LID(Account), types.EmptyJID
	}
	if act.Bot {
		source.Sender.Device = f.device
	}

	message := &waE2E.Message{Conversation: new(act.Text)}
	switch {
	case act.Emoji != "":
		key := &waCommon.MessageKey{ID: new(act.On.ID), RemoteJID: new(source.Chat.String()), FromMe: new(source.IsFromMe)}
		if source.IsGroup && !source.IsFromMe {
			key.Participant = new(LID(Account).String())
		}
		if act.Edited {
			act.Emoji = ""
		}
		message = &waE2E.Message{ReactionMessage: &waE2E.ReactionMessage{Key: key, Text: new(act.Emoji)}}
	case act.Edited:
		message = (&client{}).BuildEdit(source.Chat, "EARLIER", message)
	case act.On.ID != "":
		quote := &waE2E.ContextInfo{StanzaID: new(act.On.ID), Participant: new(LID(Account).String())}
		message = &waE2E.Message{ExtendedTextMessage: &waE2E.ExtendedTextMessage{Text: new(act.Text), ContextInfo: quote}}
	case source.IsGroup:
		message = &waE2E.Message{ExtendedTextMessage: &waE2E.ExtendedTextMessage{Text: new(act.Text)}}
	}
	info := types.MessageInfo{MessageSource: source, ID: "3A" + act.ID, PushName: "User " + string(act.From), Timestamp: time.Now()}
	return (&events.Message{Info: info, RawMessage: message}).UnwrapRaw()
}

// Emit implements adaptertest.Wire.
func (f *Fake) Emit(act adaptertest.Act) {
	f.SetStranger(act.From, false)
	f.enqueue(act.ID, f.Event(act))
}

// SetStranger says whether the account lacks a person's privacy token, which their first message brings.
func (f *Fake) SetStranger(user approval.UserID, stranger bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.strangers[user] = stranger
}

func (f *Fake) isStranger(user approval.UserID) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.strangers[user]
}

// Push queues one of whatsmeow's events as given.
func (f *Fake) Push(event any) { f.enqueue("", event) }

// Garble implements adaptertest.Wire.
func (f *Fake) Garble() {
	f.Push(&events.Message{})
	f.Push(&events.UndecryptableMessage{})
	for _, spoil := range []func(*events.Message){
		func(m *events.Message) { m.Message = nil },
		func(m *events.Message) {
			m.Message = &waE2E.Message{ReactionMessage: &waE2E.ReactionMessage{Text: new("👍")}}
		},
		func(m *events.Message) { m.Message = &waE2E.Message{EncReactionMessage: &waE2E.EncReactionMessage{}} },
		func(m *events.Message) { m.Info.Sender, m.Info.SenderAlt = types.EmptyJID, types.EmptyJID },
		func(m *events.Message) { m.Info.Chat = types.StatusBroadcastJID },
		func(m *events.Message) { m.Info.ID = "" },
	} {
		event := f.Event(adaptertest.Act{From: f.User(0), In: chat.Address{User: f.User(0)}, Text: "/approve"})
		spoil(event)
		f.Push(event)
	}
}

func (f *Fake) enqueue(act string, event any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.queue = append(f.queue, &queued{act, event})
	f.arrived.Ring()
}
