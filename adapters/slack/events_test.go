package slack

import (
	"log/slog"
	"testing"

	"approvalbot/adapters/internal/base"
)

func FuzzAnEventHasASenderAndAPlace(f *testing.F) {
	f.Add(`command=/approve&text=x&user_id=U1&channel_id=D1`)
	f.Add(`payload={"type":"block_actions","user":{"id":"U1"},"channel":{"id":"C1"},"actions":[{"value":"x"}]}`)
	f.Add(`{"event":{"type":"app_mention","user":"U1","channel":"C1","text":"x","thread_ts":"1.2"}}`)
	adapter := httpAdapter{account: &account{Account: base.Account{Log: slog.New(slog.DiscardHandler)}}}
	f.Fuzz(func(t *testing.T, body string) {
		event, _ := adapter.decodeBody([]byte(body)).event()
		if event.Input != nil && (event.From.ID == "" || event.In.Direct() != (event.In.User == event.From.ID)) {
			t.Errorf("%+v", event)
		}
	})
}
