//go:build !nowhatsapp

package whatsapptest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waAdv"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/store"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"
	waLog "go.mau.fi/whatsmeow/util/log"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/whatsapp"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

const maxText = 65_536

type client struct {
	fake   *Fake
	device *store.Device
	codes  chan whatsmeow.QRChannelItem
	hangUp context.CancelFunc

	mu      sync.RWMutex // read-locked while the handler runs, as in whatsmeow
	handler whatsmeow.EventHandlerWithSuccessStatus
}

func (f *Fake) newClient(device *store.Device, _ waLog.Logger) whatsapp.Client {
	c := &client{fake: f, device: device, hangUp: func() {}}
	f.mu.Lock()
	defer f.mu.Unlock()
	if device.ID == nil && f.linked && !c.revoked() {
		c.pair()
	}
	return c
}

func (c *client) revoked() bool { return c.fake.Failing(adaptertest.Revoked, chat.Address{}) }

// pair does to the device what whatsmeow does once the phone has taken a code.
func (c *client) pair() {
	jid, lid := Phone(Account), LID(Account)
	jid.Device, lid.Device = c.fake.device, c.fake.device
	c.device.ID, c.device.LID = &jid, lid
	c.device.Account = &waAdv.ADVSignedDeviceIdentity{
		Details: []byte{0}, AccountSignature: make([]byte, 64), AccountSignatureKey: make([]byte, 32), DeviceSignature: make([]byte, 64),
	}
	if err := c.device.Save(context.Background()); err != nil {
		c.fake.tb.Errorf("saving the device: %v", err)
	}
}

func (c *client) AddEventHandlerWithSuccessStatus(handler whatsmeow.EventHandlerWithSuccessStatus) uint32 {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.handler = handler
	return 1
}

func (c *client) RemoveEventHandlers() { c.AddEventHandlerWithSuccessStatus(nil) }

func (c *client) dispatch(event any) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.handler != nil && c.handler(event)
}

func (c *client) GetQRChannel(context.Context) (<-chan whatsmeow.QRChannelItem, error) {
	if c.device.ID != nil {
		return nil, whatsmeow.ErrQRStoreContainsID
	}
	c.codes = make(chan whatsmeow.QRChannelItem, 3)
	return c.codes, nil
}

func (c *client) PairPhone(_ context.Context, phone string, _ bool, _ whatsmeow.PairClientType, _ string) (string, error) {
	if phone != string(Account) {
		return "", whatsmeow.ErrIQBadRequest
	}
	return PairingCode, nil
}

func (c *client) ConnectContext(ctx context.Context) error {
	if c.device.ID == nil {
		c.link()
		return nil
	}
	ctx, c.hangUp = context.WithCancel(ctx)
	c.fake.Go(func(context.Context) { c.serve(ctx) })
	return nil
}

// link offers two codes. A Refused fault is a phone that takes neither.
func (c *client) link() {
	for range 2 {
		c.codes <- whatsmeow.QRChannelItem{Event: whatsmeow.QRChannelEventCode, Code: QRCode}
	}
	if c.fake.Failing(adaptertest.Refused, chat.Address{}) {
		c.codes <- whatsmeow.QRChannelTimeout
		return
	}
	c.pair()
	c.codes <- whatsmeow.QRChannelSuccess
	c.dispatch(&events.AppStateSyncComplete{})
}

func (c *client) Disconnect() { c.hangUp() }

// serve delivers the queue in order. A message stays there until the handler accepts it.
func (c *client) serve(ctx context.Context) {
	f := c.fake
	if c.revoked() {
		c.dispatch(&events.LoggedOut{OnConnect: true, Reason: events.ConnectFailureLoggedOut})
		return
	}
	c.dispatch(&events.Connected{})
	ctx, detach := f.Attach(ctx)
	defer detach()
	defer c.dispatch(&events.Disconnected{})
	for ctx.Err() == nil {
		var next *queued
		f.mu.Lock()
		if len(f.queue) > 0 {
			next = f.queue[0]
			f.queue = f.queue[1:]
		}
		arrived := f.arrived.Next()
		f.mu.Unlock()
		if next == nil {
			select {
			case <-ctx.Done():
			case <-arrived:
			}
			continue
		}
		if _, isMessage := next.event.(*events.Message); !c.dispatch(next.event) && isMessage {
			f.mu.Lock()
			f.queue = slices.Insert(f.queue, 0, next)
			f.arrived.Ring()
			f.mu.Unlock()
			<-ctx.Done()
			return
		}
		f.Confirm(next.act)
	}
}

func (*client) BuildEdit(in types.JID, id types.MessageID, content *waE2E.Message) *waE2E.Message {
	return new(whatsmeow.Client).BuildEdit(in, id, content)
}

// Upload keeps the file in its own key, from which SendMessage reads it back.
func (*client) Upload(_ context.Context, file []byte, _ whatsmeow.MediaType) (whatsmeow.UploadResponse, error) {
	return whatsmeow.UploadResponse{MediaKey: file}, nil
}

// DecryptReaction takes the payload to be the emoji.
func (*client) DecryptReaction(_ context.Context, m *events.Message) (*waE2E.ReactionMessage, error) {
	payload := m.Message.GetEncReactionMessage().GetEncPayload()
	if len(payload) == 0 {
		return nil, whatsmeow.ErrOriginalMessageSecretNotFound
	}
	return &waE2E.ReactionMessage{Text: new(string(payload))}, nil
}

func (c *client) IsOnWhatsApp(_ context.Context, phones []string) (found []types.IsOnWhatsAppResponse, _ error) {
	for _, phone := range phones {
		refused := c.fake.Failing(adaptertest.Refused, chat.Address{User: approval.UserID(phone)})
		found = append(found, types.IsOnWhatsAppResponse{Query: phone, IsIn: !refused})
	}
	return found, nil
}

func (c *client) GetGroupInfo(_ context.Context, group types.JID) (*types.GroupInfo, error) {
	if c.fake.Failing(adaptertest.Refused, address(group)) {
		return nil, whatsmeow.ErrNotInGroup
	}
	return &types.GroupInfo{JID: group}, nil
}

func (c *client) SendMessage(ctx context.Context, jid types.JID, message *waE2E.Message, extra ...whatsmeow.SendRequestExtra) (whatsmeow.SendResponse, error) {
	to, refusal := address(jid), func(code int) error { return fmt.Errorf("%w %d", whatsmeow.ErrServerReturnedError, code) }
	if err := map[adaptertest.FaultKind]error{
		adaptertest.ServerError: refusal(500),
		adaptertest.RateLimited: whatsmeow.ErrIQRateOverLimit,
		adaptertest.Refused:     refusal(403),
		adaptertest.Revoked:     whatsmeow.ErrNotLoggedIn,
		adaptertest.Dropped:     whatsmeow.ErrNotConnected,
	}[c.fake.Attempt(ctx, to).Kind]; err != nil {
		return whatsmeow.SendResponse{}, cmp.Or(ctx.Err(), err)
	}
	if c.fake.isStranger(to.User) {
		return whatsmeow.SendResponse{}, refusal(463)
	}
	if len(extra) != 1 || extra[0].ID == "" {
		return whatsmeow.SendResponse{}, errors.New("a message with no id of its own cannot be repeated safely")
	}
	sent := whatsmeow.SendResponse{ID: extra[0].ID}

	edit := message.GetEditedMessage().GetMessage().GetProtocolMessage()
	if edit != nil {
		message = edit.GetEditedMessage()
	}
	extended := message.GetExtendedTextMessage()
	document := message.GetDocumentMessage()
	text := message.GetConversation() + extended.GetText() + document.GetCaption()
	if text == "" || utf8.RuneCountInString(text) > maxText {
		return sent, refusal(400)
	}
	show := func(m *adaptertest.Message) {
		m.Text, m.Fired = draw(text)
		m.Fired = append(m.Fired, extended.GetContextInfo().GetMentionedJID()...)
	}
	if edit != nil {
		// The server takes any edit, and phones ignore one that fits no message.
		if original, ok := c.fake.Message(edit.GetKey().GetID()); ok && original.To == to {
			c.fake.Edit(original.ID, show)
		}
	} else if _, repeat := c.fake.Message(sent.ID); !repeat {
		m := adaptertest.Message{ID: sent.ID, To: to, ReplyTo: extended.GetContextInfo().GetStanzaID()}
		m.File = chat.File{Name: document.GetFileName(), Text: string(document.GetMediaKey())}
		show(&m)
		c.fake.Post(m)
	}
	return sent, nil
}

// draw undoes fences, and counts a pair of any other marker outside them as markup.
func draw(text string) (shown string, fired []string) {
	parts := strings.Split(text, "```")
	if len(parts)%2 == 0 {
		fired = append(fired, "an open fence")
	}
	for i := 0; i < len(parts); i += 2 {
		for _, marker := range []string{"*", "_", "~", "`"} {
			if strings.Count(parts[i], marker) > 1 {
				fired = append(fired, marker)
			}
		}
		if strings.Contains(parts[i], "\n> ") || strings.Contains(parts[i], "\n- ") {
			fired = append(fired, "a quotation or list")
		}
	}
	return strings.Join(parts, ""), fired
}
