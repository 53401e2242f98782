package matrix

import (
	"encoding/json"
	"testing"

	"maunium.net/go/mautrix/event"

	"approvalbot/core/chat"
)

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
