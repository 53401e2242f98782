package telegram

import (
	"encoding/json"
	"testing"
)

func FuzzAnEventHasASenderAndACanonicalAddress(f *testing.F) {
	f.Add(`{"message":{"from":{"id":7},"chat":{"id":-5},"text":"/approve@bot x","is_topic_message":true,"message_thread_id":3}}`)
	f.Add(`{"callback_query":{"from":{"id":7},"data":"x","message":{"chat":{"id":8}}}}`)
	f.Fuzz(func(t *testing.T, data string) {
		var u update
		if json.Unmarshal([]byte(data), &u) != nil {
			t.Skip()
		}
		event, _ := u.event("@bot")
		if event.Input == nil {
			t.Skip()
		}
		in := event.In.Conversation()
		read, err := parseAddress(Platform.To(in), "")
		if _, userErr := parseUser(string(event.From.ID)); userErr != nil || err != nil || read != in || in.Direct() && in.User != event.From.ID {
			t.Errorf("%+v", event)
		}
	})
}
