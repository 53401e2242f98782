package googlechat_test

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/googlechat"
	"approvalbot/adapters/googlechat/googlechattest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

type (
	users  = []approval.UserID
	object = adaptertest.Object
)

func TestContract(t *testing.T) { adaptertest.Run(t, googlechat.Platform, googlechattest.New) }

func TestContractAsAddOn(t *testing.T) {
	adaptertest.Run(t, googlechat.Platform, func(tb testing.TB) *googlechattest.Fake { return googlechattest.NewOf(tb, googlechattest.AddOn) })
}

func BenchmarkGoogleChat(b *testing.B) {
	adaptertest.Benchmark(b, googlechat.Platform, googlechattest.New)
}

func TestFlawedCallbacksDecideNothing(t *testing.T) {
	for _, kind := range []googlechattest.Kind{
		googlechattest.ByProjectNumber, googlechattest.ByAppURL, googlechattest.AddOn, googlechattest.AddOnWithBodyToken,
	} {
		t.Run(string(kind), func(t *testing.T) { adaptertest.CheckFlaws(t, googlechat.Platform, googlechattest.NewOf(t, kind)) })
	}
}

func TestATokenFromGoogleMustBeThatOfThisApp(t *testing.T) {
	const otherAddOn = "service-1@gcp-sa-gsuiteaddons.iam.gserviceaccount.com"
	for kind, changes := range map[googlechattest.Kind][]object{
		googlechattest.ByProjectNumber:    {{"iss": "https://accounts.google.com"}},
		googlechattest.ByAppURL:           {{"email": "anyone@example.com"}, {"email_verified": false}, {"email": otherAddOn}, {"iss": "https://example.com"}},
		googlechattest.AddOn:              {{"email": otherAddOn}, {"email": "chat@system.gserviceaccount.com"}, {"email_verified": false}},
		googlechattest.AddOnWithBodyToken: {{"email": otherAddOn, "sub": "7"}, {"email": "anyone@example.com"}},
	} {
		fake := googlechattest.NewOf(t, kind)
		rig := adaptertest.Start(t, googlechat.Platform, fake)
		callback := fake.Callback(adaptertest.Act{ID: "1", From: fake.User(0), In: fake.Group(0), Text: "/help"}, adaptertest.Genuine)
		for _, change := range changes {
			claims := fake.Claims()
			maps.Copy(claims, change)
			callback.Header = adaptertest.Bearer(adaptertest.Genuine.Token(claims))
			rig.CheckTurnedAway(fmt.Sprint(kind, change), callback, http.StatusUnauthorized)
		}
	}
}

func withKey(t *testing.T) func(keys string) string {
	account := googlechattest.New(t).ServiceAccount()
	return func(keys string) string { return fmt.Sprintf(`{serviceAccount: %q, %s}`, account, keys) }
}

const audience = `audienceType: "project-number", audience: "1", `

func TestAllowFromOrDefaultToAnswerBothKindsInTheirOwnChats(t *testing.T) {
	config := withKey(t)
	for keys, want := range map[string]users{
		``:                       nil, // not even the owner
		`dm: {allowFrom: ["*"]}`: nil,
		`defaultTo: "spaces/A"`:  nil,
		`defaultTo: "users/3"`:   {"users/3"},
		`dm: {allowFrom: ["users/1"]}, allowFrom: ["1", "googlechat:users/2"], defaultTo: "users/3"`: {"users/1", "users/2", "users/3"},
	} {
		access := adaptertest.MustLoad(t, googlechat.Platform, config(audience+keys), "users/9").Access()
		client := chat.Client{Approvers: want, Native: chat.ToOrigin, OwnOriginOnly: true}
		if !reflect.DeepEqual(access.Exec, client) || !reflect.DeepEqual(access.Plugin, client) {
			t.Errorf("%s: %+v, want %+v", keys, access, client)
		}
	}
}

func TestBadConfigShowsTheRightForm(t *testing.T) {
	config := withKey(t)
	adaptertest.CheckRefused(t, googlechat.Platform, map[string]string{
		`{}`:                                    "serviceAccountFile",
		`{serviceAccountFile: "no-such.json"}`:  "no-such.json",
		`{serviceAccountFile: "{PRIVATE KEY}"}`: "must be a path",
		`{serviceAccountFile: "BEGIN\nKEY"}`:    "must be a path",
		`{serviceAccount: '{"installed": {}}'}`: "download a new one",
		config(``):                              `"project-number" or "app-url"`,
		config(`audienceType: "project-number", audience: "my-project"`): "all digits",
		config(`audienceType: "app-url", audience: "123"`):               "https://",
		config(audience + `appPrincipal: "1"`):                           "app-url",
		config(audience + `webhookPath: "/{x}"`):                         "plain path",
		config(audience + `dm: {allowFrom: ["users/ada@example.com"]}`):  "dm.allowFrom",
		config(audience + `defaultTo: "Ada"`):                            "spaces/<id>",
	})
}

func TestKeyFileAsAnEditorSavesIt(t *testing.T) {
	fake, path := googlechattest.New(t), filepath.Join(t.TempDir(), "key.json")
	if err := os.WriteFile(path, []byte("\ufeff"+string(fake.ServiceAccount())+"\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	rig := adaptertest.NewRig(t, googlechat.Platform, fake, fmt.Sprintf(`{%s serviceAccountFile: %q, apiRoot: %q}`, audience, path, fake.URL))
	rig.Send(fake.Group(0), adaptertest.Card("make deploy"))
}

func TestAddresses(t *testing.T) {
	adaptertest.CheckAddresses(t, googlechat.Platform, map[[2]string]chat.Address{
		{"googlechat:users/12"}:            {User: "users/12"},
		{"spaces/A", "T"}:                  {Room: "spaces/A", Thread: "spaces/A/threads/T"},
		{"spaces/A", "spaces/A/threads/T"}: {Room: "spaces/A", Thread: "spaces/A/threads/T"},
		{"spaces/A", "spaces/B/threads/T"}: {},
		{"spaces/A/../B"}:                  {},
		{"spaces/A?x=1"}:                   {},
		{"users/all"}:                      {},
	})
}

func TestTheApproveLineIsInTheTextAndButtonsHoldOnlyTokens(t *testing.T) {
	fake := googlechattest.New(t)
	rig, card := adaptertest.Start(t, googlechat.Platform, fake), adaptertest.Card("make deploy")
	card.Blocks = append(card.Blocks, chat.Block{Text: "/approve k7m2 allow-once"})
	first, shown := rig.Send(fake.Thread(0), card)
	if !strings.Contains(shown.Text, "\n/approve k7m2 allow-once") || shown.Buttons[2].Value != string(card.Actions[2].Token) {
		t.Errorf("the card is %+v", shown)
	}
	if again, err := rig.Adapter.Send(t.Context(), fake.Thread(0), card); again != first || err != nil || len(fake.Messages()) != 1 {
		t.Errorf("a repeated send gave %q, %v and %d messages", again, err, len(fake.Messages()))
	}
}

func TestAPersonWhoNeverOpenedADMIsToldTo(t *testing.T) {
	rig := adaptertest.Start(t, googlechat.Platform, googlechattest.New(t))
	adaptertest.CheckPermanent(t, rig.Adapter.(chat.Prober).Probe(t.Context(), chat.Address{User: "users/2"}), "users/2", "open a DM")
}

func TestRegisteredCommandsKeepTheirName(t *testing.T) {
	fake := googlechattest.New(t)
	rig := adaptertest.Start(t, googlechat.Platform, fake)
	user, now := object{"name": fake.User(0)}, time.Now()
	payload := object{"space": object{"name": "spaces/A"}, "message": object{
		"name": "spaces/A/messages/1", "text": "/approve k7m2 deny", "argumentText": " k7m2 deny", "slashCommand": object{"commandId": "1"},
	}}
	for _, event := range []object{
		{"type": "MESSAGE", "user": user, "eventTime": now, "space": payload["space"], "message": payload["message"]},
		{"chat": object{"user": user, "eventTime": now, "appCommandPayload": payload}},
	} {
		got := rig.Taken(adaptertest.Callback{Header: adaptertest.Bearer(adaptertest.Genuine.Token(fake.Claims())), Body: adaptertest.JSON(event)})
		if got.Input != (chat.Text{Body: "/approve k7m2 deny"}) {
			t.Errorf("%v arrived as %+v", event, got)
		}
	}
}

func TestAReplyInADMsThreadNamesItsFirstMessage(t *testing.T) {
	fake := googlechattest.New(t)
	rig := adaptertest.Start(t, googlechat.Platform, fake)
	fake.Type(fake.User(0), chat.Address{Thread: "spaces/D/threads/T"}, "use yarn")
	if got, _ := rig.Next().Input.(chat.Text); got.ReplyTo != "spaces/D/messages/T.T" {
		t.Errorf("got %+v", got)
	}
}

func TestTwoClicksOnOneButtonAreTwoEvents(t *testing.T) {
	fake := googlechattest.New(t)
	rig := adaptertest.Start(t, googlechat.Platform, fake)
	_, card := rig.Send(fake.Group(0), adaptertest.Card("make deploy"))
	fake.Press(fake.User(0), card, "Deny")
	first := rig.Next()
	fake.Press(fake.User(0), card, "Deny")
	if second := rig.Next(); second.ID == first.ID {
		t.Errorf("both have the id %q", first.ID)
	}
}
