//go:build !nowhatsapp

package whatsapp

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/store"
	"go.mau.fi/whatsmeow/types"
	waLog "go.mau.fi/whatsmeow/util/log"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/internal/base"
	"approvalbot/adapters/internal/chattext"
	"approvalbot/core/chat"
)

func TestEditWindowRunsFromTheFirstAttempt(t *testing.T) {
	storage := adaptertest.NewStorage(t)
	synctest.Test(t, func(t *testing.T) {
		a := &adapter{Account: base.Account{Storage: storage}}
		note := func(id string) {
			if err := a.noteSent(t.Context(), id, types.NewJID("1", types.DefaultUserServer)); err != nil {
				t.Fatal(err)
			}
		}
		note("FIRST-AA")
		time.Sleep(13 * time.Minute)
		note("FIRST-AA")
		if found, err := a.editable(t.Context(), "FIRST-AA"); found["FIRST-AA"] == nil || err != nil {
			t.Errorf("inside the window: found %v, %v", found, err)
		}
		time.Sleep(2 * time.Minute)
		adaptertest.CheckPermanent(t, a.Edit(t.Context(), "FIRST-AA", chat.Message{}), "14 minutes")

		note("LATER-AA")
		if stored, _ := storage.Get(t.Context(), bucketKey("LATER-AA")); strings.Contains(string(stored), "FIRST") {
			t.Errorf("an old message is still stored: %s", stored)
		}
	})
}

func TestTheLibraryReconnectsByItselfOnlyWhileLinking(t *testing.T) {
	for _, id := range []*types.JID{nil, new(types.NewJID("1", types.DefaultUserServer))} {
		client := realClient(&store.Device{ID: id}, waLog.Noop).(*whatsmeow.Client)
		if linking := id == nil; client.EnableAutoReconnect || client.DisableLoginAutoReconnect == linking {
			t.Errorf("linking %t: EnableAutoReconnect %t, DisableLoginAutoReconnect %t", linking, client.EnableAutoReconnect, client.DisableLoginAutoReconnect)
		}
	}
}

func FuzzFenceHolds(f *testing.F) {
	f.Add("`a``` b`")
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text, "?")
		got := fenced(text)
		inner := got[len("```") : len(got)-len("```")]
		visible := func(s string) string { return strings.ReplaceAll(s, chattext.Gap, "") }
		if strings.Contains("`"+inner+"`", "``") || visible(inner) != visible(text) {
			t.Errorf("%q became %q", text, got)
		}
	})
}
