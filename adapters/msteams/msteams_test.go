package msteams_test

import (
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/msteams"
	"approvalbot/adapters/msteams/msteamstest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

type (
	users  = []approval.UserID
	object = adaptertest.Object
)

const (
	ada = "aaaaaaaa-bbbb-cccc-dddd-00000000000a"
	bob = "aaaaaaaa-bbbb-cccc-dddd-00000000000b"
	bot = `appId: "` + msteamstest.AppID + `", tenantId: "` + msteamstest.TenantID + `", appPassword: "x", `
)

func TestContract(t *testing.T) { adaptertest.Run(t, msteams.Platform, msteamstest.New) }

func BenchmarkTeams(b *testing.B) { adaptertest.Benchmark(b, msteams.Platform, msteamstest.New) }

func start(t *testing.T) (*msteamstest.Fake, *adaptertest.Rig, chat.Address) {
	t.Parallel()
	fake := msteamstest.New(t)
	return fake, adaptertest.Start(t, msteams.Platform, fake), chat.Address{User: fake.User(0)}
}

func TestFlawedCallbacksDecideNothing(t *testing.T) {
	adaptertest.CheckFlaws(t, msteams.Platform, msteamstest.New(t))
}

func TestAGenuineTokenVouchesOnlyForTeamsOurTenantAndItsServiceURL(t *testing.T) {
	fake, rig, dm := start(t)
	act := adaptertest.Act{ID: "1", From: dm.User, In: dm, Text: "/help"}
	for _, change := range []object{
		{"serviceUrl": fake.URL + "/elsewhere/"},
		{"serviceUrl": ""},
		{"channelId": "directline"},
		{"channelData": object{"tenant": object{"id": ada}}},
	} {
		activity := fake.Activity(act)
		maps.Copy(activity, change)
		rig.CheckTurnedAway(fmt.Sprint(change), fake.Sign(activity), http.StatusForbidden)
	}

	callback, claims := fake.Callback(act, adaptertest.Genuine), fake.Claims()
	claims["exp"] = time.Now().Add(time.Hour).Unix()
	callback.Header = adaptertest.Bearer(adaptertest.SignJWT(adaptertest.OtherKey(), msteamstest.UnendorsedKeyID, claims))
	rig.CheckTurnedAway("a key of another channel", callback, http.StatusForbidden)

	delete(claims, "serviceurl")
	callback.Header = adaptertest.Bearer(adaptertest.Genuine.Token(claims))
	rig.CheckTurnedAway("no service URL claim", callback, http.StatusForbidden)
	rig.Send(dm, adaptertest.Plain("x"))
	if fake.LastConnector() != msteamstest.Global {
		t.Errorf("a refused activity moved the conversation to %s", fake.LastConnector())
	}

	claims["serviceUrl"] = fake.URL + msteamstest.Regional // as the documents spell it
	callback.Header = adaptertest.Bearer(adaptertest.Genuine.Token(claims))
	rig.Taken(callback)
}

func TestAKeyWithNoEndorsementsSignsForEveryChannel(t *testing.T) {
	fake, rig, dm := start(t)
	callback, claims := fake.Callback(adaptertest.Act{ID: "1", From: dm.User, In: dm, Text: "/help"}, adaptertest.Genuine), fake.Claims()
	claims["exp"] = time.Now().Add(time.Hour).Unix()
	callback.Header = adaptertest.Bearer(adaptertest.SignJWT(adaptertest.OtherKey(), msteamstest.UnrestrictedKeyID, claims))
	if got := rig.Taken(callback); got.From.ID != dm.User {
		t.Errorf("got %+v", got)
	}
}

func TestAPressThatNamesNoCardHasNoRef(t *testing.T) {
	fake, rig, dm := start(t)
	activity := fake.Activity(adaptertest.Act{ID: "1", From: dm.User, In: dm, Value: "token"})
	delete(activity, "replyToId")
	if got := rig.Taken(fake.Sign(activity)).Input; got != (chat.Press{Token: "token"}) {
		t.Errorf("got %+v", got)
	}
}

func TestConversationReferencesOutliveARestart(t *testing.T) {
	fake, rig, dm := start(t)
	for _, place := range []chat.Address{dm, fake.Thread(0)} {
		installed := fake.Activity(adaptertest.Act{ID: "1", From: dm.User, In: place})
		installed["type"] = "installationUpdate"
		fake.Call(fake.Sign(installed))
	}
	rig.Restart()
	for _, place := range []chat.Address{dm, fake.Thread(1)} {
		rig.Send(place, adaptertest.Card("make deploy"))
		if fake.LastConnector() != msteamstest.Regional || fake.Opened() != 0 {
			t.Errorf("%+v: sent through %s after opening %d DMs", place, fake.LastConnector(), fake.Opened())
		}
	}
	for range 2 {
		rig.Send(chat.Address{User: fake.User(1)}, adaptertest.Card("make deploy"))
		rig.Restart()
	}
	if fake.Opened() != 1 {
		t.Errorf("a new person's DM was opened %d times", fake.Opened())
	}
}

func TestSubmitIsAPressAndARefreshIsNot(t *testing.T) {
	fake, rig, dm := start(t)
	channel := fake.Thread(0).Conversation()
	ref, card := rig.Send(channel, adaptertest.Card("make deploy"))
	token := card.Buttons[0].Value
	activity := fake.Activity(adaptertest.Act{ID: "1", From: dm.User, In: channel, On: card, Value: token})
	activity["value"].(object)["trigger"] = "automatic"
	rig.CheckTurnedAway("a refresh", fake.Sign(activity), http.StatusOK)

	activity["type"], activity["value"] = "message", object{"token": token}
	if got := rig.Taken(fake.Sign(activity)); got.Input != (chat.Press{Token: chat.Token(token), On: ref}) || got.In != channel || got.Inline {
		t.Errorf("Action.Submit on a top-level card arrived as %+v", got)
	}
}

func TestAWriteConflictIsRetried(t *testing.T) {
	fake, rig, dm := start(t)
	fake.Conflict()
	_, err := rig.Adapter.Send(t.Context(), dm, adaptertest.Plain("x"))
	if permanent, _ := chat.Classify(err); err == nil || permanent {
		t.Errorf("error %v, permanent %t", err, permanent)
	}
}

func TestDateFunctionsStayText(t *testing.T) {
	_, rig, dm := start(t)
	if _, shown := rig.Send(dm, adaptertest.Card("echo {{DATE(2020-01-01T00:00:00Z)}} {{.Name}}")); len(shown.Fired) > 0 || !strings.Contains(shown.Text, "{{.Name}}") {
		t.Errorf("%q set off %q", shown.Text, shown.Fired)
	}
}

func TestAllowFromOrDefaultToAnswerBothKindsInTheirOwnChats(t *testing.T) {
	for keys, want := range map[string]users{
		``:                 nil, // not even the owner
		`allowFrom: ["*"]`: nil,
		`defaultTo: "conversation:19:a@thread.tacv2"`:                                nil,
		`defaultTo: "user:` + bob + `"`:                                              {bob},
		`allowFrom: ["` + strings.ToUpper(ada) + `"], defaultTo: "user:` + bob + `"`: {ada, bob},
	} {
		access := adaptertest.MustLoad(t, msteams.Platform, "{"+bot+keys+"}", bob).Access()
		client := chat.Client{Approvers: want, Native: chat.ToOrigin, OwnOriginOnly: true}
		if !reflect.DeepEqual(access.Exec, client) || !reflect.DeepEqual(access.Plugin, client) {
			t.Errorf("%s: %+v, want %+v", keys, access, client)
		}
	}
}

func TestBadConfigShowsTheRightForm(t *testing.T) {
	adaptertest.CheckRefused(t, msteams.Platform, map[string]string{
		`{}`: "appId",
		`{appId: "` + ada + `", tenantId: "example.com"}`: "not a domain",
		`{appId: "` + ada + `", tenantId: "` + bob + `"}`: "appPassword",
		"{" + bot + `allowFrom: ["ada@example.com"]}`:     "object id",
		"{" + bot + `serviceUrl: "smba.example"}`:         "https://",
		"{" + bot + `webhook: {path: "messages"}}`:        "/api/messages",
	})
}

func TestAddresses(t *testing.T) {
	const room = "19:a_B@thread.tacv2"
	adaptertest.CheckAddresses(t, msteams.Platform, map[[2]string]chat.Address{
		{"msteams:user:" + ada}:                    {User: ada},
		{"conversation:" + room + ";messageid=17"}: {Room: room, Thread: "17"},
		{"19%3Aa_B%40thread.tacv2", "17"}:          {Room: room, Thread: "17"},
		{room, "general"}:                          {},
		{"29:1abc"}:                                {},
		{"General"}:                                {},
	})
}
