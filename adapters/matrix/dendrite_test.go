//go:build realservice && goolm

package matrix_test

import (
	"fmt"
	"strings"
	"testing"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/matrix"
	"approvalbot/adapters/matrix/matrixtest"
	"approvalbot/core/chat"
)

// home is a Dendrite with an approver. The rig's fake only names the secrets to look for.
type home struct {
	*adaptertest.Rig
	t      *testing.T
	server *matrixtest.Dendrite
	ada    *matrixtest.Person
	dm     chat.Address
}

func newHome(t *testing.T, encryption bool) *home {
	h := &home{t: t, server: matrixtest.StartDendrite(t)}
	h.server.Register(t, "ada")
	h.ada = h.server.LogIn(t, "ada")
	h.dm = chat.Address{User: h.ada.ID}
	h.configure(h.server.Config(encryption, h.ada.ID))
	return h
}

func (h *home) configure(config string) {
	h.Rig = adaptertest.NewRig(h.t, matrix.Platform, matrixtest.New(h.t), config)
}

// prompt sends a card, and returns it as the approver reads it.
func (h *home) prompt(to chat.Address, card chat.Message) (chat.Ref, *event.Event) {
	h.t.Helper()
	card.Blocks[0].Text = card.Key
	ref, err := h.Adapter.Send(h.t.Context(), to, card)
	if err != nil {
		h.t.Fatal(err)
	}
	return ref, h.ada.AwaitText(card.Key)
}

// skipTo passes over events that come again because a stop cut their batch short.
func (h *home) skipTo(in chat.Address, input chat.Input) {
	h.t.Helper()
	for {
		if got := h.Next(); got.Input == input {
			if got.In != in || got.From.ID != h.ada.ID {
				h.t.Errorf("got %+v, want it in %+v", got, in)
			}
			return
		}
	}
}

func TestDendriteCarriesAnApprovalAcrossARestart(t *testing.T) {
	for name, encrypted := range map[string]bool{"plain": false, "encrypted": true} {
		t.Run(name, func(t *testing.T) {
			h := newHome(t, encrypted)
			ref, card := h.prompt(h.dm, adaptertest.Card("make <deploy>"))
			if meta, _ := card.Content.Raw["com.openclaw.approval"].(object); meta["commandText"] != "make <deploy>" || card.Mautrix.WasEncrypted != encrypted {
				t.Errorf("the card is %s, encrypted: %t", card.Content.VeryRaw, card.Mautrix.WasEncrypted)
			}
			react(t, h.Rig, ref, adaptertest.Card("").Actions)
			seed := h.ada.Await(func(evt *event.Event) bool {
				return evt.Type == event.EventReaction && evt.Content.AsReaction().RelatesTo.Key == "❌"
			})
			h.Listen()
			h.ada.React(card, "✅")
			expect(t, h.Rig, h.dm, chat.Reaction{On: ref, Emoji: "✅"})

			h.Stop()
			h.ada.Say(card.RoomID, "!approve k7 deny")
			h.Restart()
			h.skipTo(h.dm, chat.Text{Body: "!approve k7 deny"})

			if err := h.Adapter.(chat.Editor).Edit(t.Context(), ref, adaptertest.Plain("Denied by Ada")); err != nil {
				t.Fatal(err)
			}
			edit := h.ada.AwaitText("Denied by Ada")
			if m := edit.Content.AsMessage(); m.RelatesTo.GetReplaceID() != card.ID || m.NewContent.Body != "Denied by Ada" || edit.Mautrix.WasEncrypted != encrypted {
				t.Errorf("the edit is %s", edit.Content.VeryRaw)
			}
			react(t, h.Rig, ref, nil)
			h.ada.Await(func(evt *event.Event) bool { return evt.Redacts == seed.ID })

			h.converse(ref, card, encrypted)

			largest, traits := adaptertest.Card(strings.Repeat("x", 256<<10)), h.Adapter.Traits()
			largest.Blocks[1].Text = strings.Repeat("<", (traits.MaxText-200)/traits.Measure("<"))
			if _, second := h.prompt(h.dm, largest); second.RoomID != card.RoomID {
				t.Error("the restart made a second room")
			}

			room := h.ada.Host(false, encrypted)
			thread := chat.Address{Room: chat.RoomID(room), Thread: chat.ThreadID(h.ada.Say(room, "deploy it"))}
			h.skipTo(thread.Conversation(), chat.Text{Body: "deploy it"})
			if err := h.Adapter.(chat.Prober).Probe(t.Context(), thread); err != nil {
				t.Error(err)
			}
			_, inThread := h.prompt(thread, adaptertest.Card("make"))
			relation := inThread.Content.AsMessage().RelatesTo
			if relation.GetThreadParent() != id.EventID(thread.Thread) || inThread.Mautrix.WasEncrypted != encrypted {
				t.Errorf("the card in the thread is %s", inThread.Content.VeryRaw)
			}
			reply := &event.MessageEventContent{MsgType: event.MsgText, Body: "!pending", RelatesTo: relation}
			if _, err := h.ada.Client.SendMessageEvent(t.Context(), room, event.EventMessage, reply); err != nil {
				t.Fatal(err)
			}
			expect(t, h.Rig, thread, chat.Text{Body: "!pending", Root: chat.Ref(string(room) + " " + string(thread.Thread))})

			h.ada.Say(h.ada.Host(true, encrypted), "!whoami")
			expect(t, h.Rig, h.dm, chat.Text{Body: "!whoami"})
			if log := h.Log(); log != "" {
				t.Errorf("logged %s", log)
			}
		})
	}
}

// converse replies to a card, and then exchanges a file and words in its thread.
func (h *home) converse(root chat.Ref, card *event.Event, encrypted bool) {
	t := h.t
	say := func(body string, relation *event.RelatesTo) {
		content := &event.MessageEventContent{MsgType: event.MsgText, Body: body, RelatesTo: relation}
		if _, err := h.ada.Client.SendMessageEvent(t.Context(), card.RoomID, event.EventMessage, content); err != nil {
			t.Fatal(err)
		}
	}
	say("use yarn", new(event.RelatesTo).SetReplyTo(card.ID))
	h.skipTo(h.dm, chat.Text{Body: "use yarn", ReplyTo: root})

	thread, err := h.Adapter.(chat.Threader).Thread(t.Context(), h.dm, root, "")
	if err != nil {
		t.Fatal(err)
	}
	diff := adaptertest.Plain("")
	diff.File = &chat.File{Name: "change.diff", Text: "-old\n+new 語\n"}
	_, sent := h.prompt(thread, diff)
	content := sent.Content.AsMessage()
	if content.RelatesTo.GetThreadParent() != card.ID || content.FileName != diff.File.Name || (content.File != nil) != encrypted {
		t.Fatalf("the file is %s", sent.Content.VeryRaw)
	}
	if got := h.ada.Download(content); got != diff.File.Text {
		t.Errorf("the file holds %q", got)
	}
	say("go on", new(event.RelatesTo).SetThread(card.ID, sent.ID))
	h.skipTo(thread, chat.Text{Body: "go on", Root: root})
}

func TestDendriteReadsBackALongDowntime(t *testing.T) {
	h := newHome(t, false)
	h.Listen()
	room := h.ada.Host(false, false)
	in := chat.Address{Room: chat.RoomID(room)}
	for _, body := range []string{"before", "the stop"} {
		h.ada.Say(room, body)
		expect(t, h.Rig, in, chat.Text{Body: body})
	}
	h.Stop()
	const missed = 130
	var last id.EventID
	for n := range missed {
		last = h.ada.Say(room, fmt.Sprint(n))
	}
	h.ada.Await(func(evt *event.Event) bool { return evt.ID == last })
	h.Restart()
	for n := range missed {
		expect(t, h.Rig, in, chat.Text{Body: fmt.Sprint(n)})
	}
}

func TestDendriteRefusals(t *testing.T) {
	h := newHome(t, false)
	h.Listen()
	for to, want := range map[chat.Address]string{
		{Room: chat.RoomID(h.ada.Host(false, true))}: "encryption: true",
		{User: "@nobody:localhost"}:                  "no profile for @nobody:localhost",
	} {
		_, err := h.Adapter.Send(t.Context(), to, adaptertest.Card("make"))
		adaptertest.CheckPermanent(t, err, want)
		adaptertest.CheckPermanent(t, h.Adapter.(chat.Prober).Probe(t.Context(), to), want)
	}
	private, err := h.ada.Client.CreateRoom(t.Context(), &mautrix.ReqCreateRoom{Preset: "private_chat"})
	if err != nil {
		t.Fatal(err)
	}
	_, err = h.Adapter.Send(t.Context(), chat.Address{Room: chat.RoomID(private.RoomID)}, adaptertest.Card("make"))
	adaptertest.CheckPermanent(t, err, "invite the bot")

	h.Stop()
	used := h.server.LogIn(t, "bot").Client.AccessToken
	h.configure(fmt.Sprintf(`{homeserver: %q, accessToken: %q, encryption: true}`, h.server.URL, used))
	_, err = h.Adapter.Send(t.Context(), h.dm, adaptertest.Card("make"))
	adaptertest.CheckPermanent(t, err, "no other client has used")
}

func TestDendriteNewDeviceReadsTheNextCard(t *testing.T) {
	h := newHome(t, true)
	h.Listen()
	_, card := h.prompt(h.dm, adaptertest.Card("make"))
	h.ada = h.server.LogIn(t, "ada")
	h.ada.Await(func(evt *event.Event) bool { return evt.ID == card.ID })
	h.ada.Say(card.RoomID, "from the new phone")
	expect(t, h.Rig, h.dm, chat.Text{Body: "from the new phone"})
	h.prompt(h.dm, adaptertest.Card("make"))
}

func TestDendriteRecoveryKeySignsTheDevice(t *testing.T) {
	h := newHome(t, true)
	element := h.server.LogIn(t, "bot")
	key, keys, err := element.Crypto.Machine().GenerateAndUploadCrossSigningKeysWithPassword(t.Context(), matrixtest.Password, "")
	if err != nil {
		t.Fatal(err)
	}
	withKey := func(key string) string { return fmt.Sprintf("{recoveryKey: %q, ", key) + h.server.Config(true)[1:] }
	h.configure(withKey("mistyped"))
	_, err = h.Adapter.Send(t.Context(), h.dm, adaptertest.Card("make"))
	adaptertest.CheckPermanent(t, err, "recoveryKey")

	h.configure(withKey(key))
	_, card := h.prompt(h.dm, adaptertest.Card("make"))
	bot := element.Client.UserID
	known, err := element.Client.QueryKeys(t.Context(), &mautrix.ReqQueryKeys{DeviceKeys: mautrix.DeviceKeysRequest{bot: {}}})
	if err != nil {
		t.Fatal(err)
	}
	signatures := known.DeviceKeys[bot][card.Mautrix.TrustSource.DeviceID].Signatures[bot]
	if signatures[id.NewKeyID(id.KeyAlgorithmEd25519, keys.SelfSigningKey.PublicKey().String())] == "" {
		t.Errorf("the device has only the signatures %v", signatures)
	}
}
