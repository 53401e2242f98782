package adaptertest

import (
	"net/http"
	"testing"

	"approvalbot/core/chat"
)

// CheckFlaws fails unless the webhook refuses each flawed callback and passes
// none of them on, while it takes the same callback without the flaw.
func CheckFlaws(t *testing.T, platform *chat.Platform, fake WebhookFake) {
	t.Helper()
	r := Start(t, platform, fake)
	_, card := r.Send(r.dm(), Card("make deploy"))
	acts := []Act{{ID: "900", From: fake.User(0), In: r.dm(), Text: typedApproval}}
	if len(card.Buttons) > 0 {
		acts = append(acts, Act{ID: "901", From: fake.User(0), In: r.dm(), On: card, Value: card.Buttons[0].Value})
	}
	for _, act := range acts {
		for _, flaw := range []Flaw{Unsigned, WrongKey, Expired, Replayed, WrongAudience, Oversized} {
			want := http.StatusUnauthorized
			if flaw == Oversized {
				want = http.StatusRequestEntityTooLarge
			}
			r.CheckTurnedAway(string(flaw), fake.Callback(act, flaw), want)
		}
		// Too recent to be refused by its date, a replay must have the id by which core drops it.
		genuine := fake.Callback(act, Genuine)
		if first, again := r.Taken(genuine), r.Taken(genuine); first.ID == "" || again.ID != first.ID {
			t.Errorf("%+v was replayed as %+v", first, again)
		}
	}
}

// CheckTurnedAway fails unless a callback gets that status and reaches no sink. The Rig's fake must be a WebhookFake.
func (r *Rig) CheckTurnedAway(what string, callback Callback, want int) {
	r.tb.Helper()
	status, answer := r.fake.(WebhookFake).Call(callback)
	r.CheckNoSecret(string(answer))
	if status != want {
		r.tb.Errorf("%s: status %d, want %d", what, status, want)
	}
	if len(r.events) > 0 {
		r.tb.Errorf("%s: it became %+v", what, <-r.events)
	}
}

// Taken makes a callback that must succeed, and returns its event.
func (r *Rig) Taken(callback Callback) chat.Event {
	r.tb.Helper()
	if status, _ := r.fake.(WebhookFake).Call(callback); status != http.StatusOK {
		r.tb.Fatalf("status %d; the log:\n%s", status, r.Log())
	}
	return r.Next()
}
