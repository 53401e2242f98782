package matrix

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"testing"
	"time"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/event"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/internal/base"
	"approvalbot/core/chat"
)

// lateKeys opens an event, whose content is already plain, once its key is there.
type lateKeys struct {
	cipher
	arrived bool
}

func (k *lateKeys) decrypt(_ context.Context, evt *event.Event) (*event.Event, error) {
	if !k.arrived {
		return nil, errKeyPending
	}
	opened := *evt
	opened.Type = event.EventMessage
	return &opened, nil
}

func TestMessageWaitsAWhileForItsKey(t *testing.T) {
	var got []chat.Input
	keys := &lateKeys{}
	a := &adapter{Account: base.Account{Storage: adaptertest.NewStorage(t), Log: slog.New(slog.DiscardHandler)}}
	l := &listener{
		session: &session{adapter: a, client: &mautrix.Client{UserID: "@bot:x"}, cipher: keys},
		sink: func(_ context.Context, e chat.Event) (chat.Reply, error) {
			got = append(got, e.Input)
			return chat.Reply{}, nil
		},
	}
	for body, seen := range map[string]time.Time{"recent": time.Now(), "given up": time.Now().Add(-2 * keyTimeout)} {
		evt := &event.Event{ID: "$e", Sender: "@a:x", RoomID: "!r:x", Type: event.EventEncrypted}
		evt.Content.VeryRaw = json.RawMessage(`{"msgtype":"m.text","body":"` + body + `"}`)
		if err := l.receive(t.Context(), evt, seen); err != nil {
			t.Fatal(err)
		}
	}
	for _, keys.arrived = range []bool{false, true, true} {
		if err := l.retryUndecrypted(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if !slices.Equal(got, []chat.Input{chat.Text{Body: "recent"}}) {
		t.Errorf("got %+v", got)
	}
}

func FuzzTranslate(f *testing.F) {
	f.Add("m.room.message", `{"msgtype":"m.text","body":"Bot: x","formatted_body":"<a href=\"https://matrix.to/#/@bot:x\">Bot</a>: x"}`)
	f.Add("m.room.message", `{"msgtype":"m.text","body":"> <@a:x> b\nc","m.relates_to":{"m.in_reply_to":{"event_id":"$a"}}}`)
	f.Add("m.reaction", `{"m.relates_to":{"rel_type":"m.annotation","event_id":"$a","key":"✅"}}`)
	f.Fuzz(func(t *testing.T, kind, content string) {
		evt := &event.Event{ID: "$e", Sender: "@a:x", RoomID: "!r:x", Type: event.Type{Type: kind}}
		evt.Content.VeryRaw = json.RawMessage(content)
		input, _, err := translate(evt, "@bot:x")
		if err != nil && input != nil {
			t.Errorf("%+v came with %v", input, err)
		}
		if reaction, ok := input.(chat.Reaction); ok {
			if room, _, _ := parseRef(reaction.On); room != evt.RoomID || kind != "m.reaction" {
				t.Errorf("a %s in %s is a reaction to %q", kind, evt.RoomID, reaction.On)
			}
		}
	})
}
