package webhook_test

import (
	"io"
	"net/http"
	"reflect"
	"testing"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/webhook"
	"approvalbot/adapters/webhook/webhooktest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

const bridge = `url: "http://127.0.0.1:1", secret: "` + webhooktest.Secret + `", `

func TestContract(t *testing.T) { adaptertest.Run(t, webhook.Platform, webhooktest.New) }

func BenchmarkWebhook(b *testing.B) { adaptertest.Benchmark(b, webhook.Platform, webhooktest.New) }

func TestFlawedCallbacksDecideNothing(t *testing.T) {
	adaptertest.CheckFlaws(t, webhook.Platform, webhooktest.New(t))
}

// A prompt for a DM has an id, a user and text that a requester chose: all that a message from that user needs.
func TestAPromptSentBackIsNotTheApproversAnswer(t *testing.T) {
	fake, overheard := webhooktest.New(t), make(chan adaptertest.Callback, 1)
	fake.URL = fake.Serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		overheard <- adaptertest.Callback{Header: r.Header.Clone(), Body: body}
	}))
	rig := adaptertest.Start(t, webhook.Platform, fake)
	if _, err := rig.Adapter.Send(t.Context(), chat.Address{User: fake.User(0)}, adaptertest.Plain("/approve k7m2 allow-once")); err != nil {
		t.Fatal(err)
	}
	rig.CheckTurnedAway("our own request", <-overheard, http.StatusUnauthorized)
}

func TestTheSignatureCoversTheBodyAndTheTime(t *testing.T) {
	fake := webhooktest.New(t)
	rig := adaptertest.Start(t, webhook.Platform, fake)
	act := adaptertest.Act{ID: "1", From: fake.User(0), Text: "/approve k7m2 deny"}
	genuine, redated := fake.Callback(act, adaptertest.Genuine), fake.Callback(act, adaptertest.Replayed)
	redated.Header.Set("Approvalbot-Timestamp", genuine.Header.Get("Approvalbot-Timestamp"))
	rig.CheckTurnedAway("a new date", redated, http.StatusUnauthorized)
	act.Text = "/approve k7m2 allow-once"
	genuine.Body = fake.Callback(act, adaptertest.Genuine).Body
	rig.CheckTurnedAway("a new body", genuine, http.StatusUnauthorized)
}

func TestOnlyAllowFromAnswersAndNothingIsNative(t *testing.T) {
	for keys, want := range map[string][]approval.UserID{``: nil, `allowFrom: ["Ada", "*", "ada"]`: {"Ada", "ada"}} {
		client := chat.Client{Approvers: want}
		if got := adaptertest.MustLoad(t, webhook.Platform, "{"+bridge+keys+"}", "owner").Access(); !reflect.DeepEqual(got, chat.Access{Exec: client, Plugin: client, AllowFrom: want}) {
			t.Errorf("%s: %+v", keys, got)
		}
	}
}

func TestBadConfigShowsTheRightForm(t *testing.T) {
	adaptertest.CheckRefused(t, webhook.Platform, map[string]string{
		`{url: "http://127.0.0.1:1", secret: "short"}`: "openssl rand",
		`{secret: "` + webhooktest.Secret + `"}`:       "url",
		"{" + bridge + `maxText: 400}`:                 "at least 1000",
		"{" + bridge + `commandPrefix: "."}`:           `"!"`,
		"{" + bridge + `allowFrom: ["Ada Lovelace"]}`:  "no spaces",
	})
}

func TestAddresses(t *testing.T) {
	adaptertest.CheckAddresses(t, webhook.Platform, map[[2]string]chat.Address{
		{"user:room:ada"}:   {User: "room:ada"},
		{"room:#ops", "17"}: {Room: "#ops", Thread: "17"},
		{"ada"}:             {},
		{"room:"}:           {},
		{"room:#ops\nQUIT"}: {},
	})
}
