// Package msteamstest is a fake Bot Framework connector for Teams that signs its
// activities and enforces the documented limits.
package msteamstest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// The bot that the fake knows.
const (
	AppID    = "11111111-2222-4333-8444-555555555555"
	TenantID = "66666666-7777-4888-9999-000000000000"
	Password = "fake~teams-client.secret"

	accessToken = "fake-teams-access-token"
	dmPrefix    = "a:1dm-"
	threadMark  = ";messageid="
)

// The two connectors: the one in Config, and the one that activities name.
const (
	Global   = "/teams/"
	Regional = "/emea/"
)

type object = adaptertest.Object

// Fake is one bot's view of Teams.
type Fake struct {
	*adaptertest.Core
	*adaptertest.Caller
	URL string

	posts atomic.Int64
	api
}

// New starts a fake that ends with the test.
func New(tb testing.TB) *Fake {
	f := &Fake{}
	f.Core = adaptertest.NewCore(tb, f, adaptertest.Quirks{})
	f.Caller = adaptertest.NewCaller(f.Core, "/api/messages")
	f.URL = f.Serve(f.routes())
	return f
}

// Config implements adaptertest.Wire.
func (f *Fake) Config(approvers ...approval.UserID) string {
	return fmt.Sprintf(`{appId: %q, appPassword: %q, tenantId: %q, serviceUrl: %q, tokenUrl: %q, openIdUrl: %q, allowFrom: %s}`,
		AppID, Password, TenantID, f.URL+Global, f.URL+"/token", f.URL+"/openid", adaptertest.List(approvers))
}

// Secrets implements adaptertest.Wire.
func (*Fake) Secrets() []string { return []string{Password, accessToken} }

// User implements adaptertest.Wire.
func (*Fake) User(n int) approval.UserID {
	return approval.UserID(fmt.Sprintf("aaaaaaaa-bbbb-4ccc-8ddd-%012d", n+1))
}

// Group implements adaptertest.Wire. It is a group chat, which has no threads.
func (*Fake) Group(n int) chat.Address {
	return chat.Address{Room: chat.RoomID(fmt.Sprintf("19:Group_%d@thread.v2", n))}
}

// Thread implements adaptertest.Wire. It is in a team's channel.
func (*Fake) Thread(n int) chat.Address {
	return chat.Address{Room: "19:Channel-0@thread.tacv2", Thread: chat.ThreadID(fmt.Sprint(1_700_000_000_000 + n))}
}

func conversationOf(a chat.Address) string {
	switch {
	case a.Direct():
		return dmPrefix + string(a.User)
	case a.Thread != "":
		return string(a.Room) + threadMark + string(a.Thread)
	}
	return string(a.Room)
}

func addressOf(conversation string) chat.Address {
	if user, ok := strings.CutPrefix(conversation, dmPrefix); ok {
		return chat.Address{User: approval.UserID(user)}
	}
	room, root, _ := strings.Cut(conversation, threadMark)
	return chat.Address{Room: chat.RoomID(room), Thread: chat.ThreadID(root)}
}

// Emit implements adaptertest.Wire.
func (f *Fake) Emit(act adaptertest.Act) {
	f.Deliver(act, f.Callback(act, adaptertest.Genuine), func(answer []byte) string {
		var invoke struct {
			StatusCode  int
			Type, Value string
		}
		if json.Unmarshal(answer, &invoke) != nil || invoke.StatusCode != http.StatusOK || invoke.Type != "application/vnd.microsoft.activity.message" {
			return ""
		}
		return invoke.Value
	})
}

// Garble implements adaptertest.Wire.
func (f *Fake) Garble() {
	press := adaptertest.Act{ID: "0", From: f.User(0), In: chat.Address{User: f.User(0)}, Value: "token"}
	callback := f.Sign(nil)
	for _, key := range []string{"type", "id", "from", "conversation", "value", "timestamp"} {
		for _, value := range []any{nil, 7, "", object{}, []any{}} {
			activity := f.Activity(press)
			activity[key] = value
			callback.Body = adaptertest.JSON(activity)
			f.Call(callback)
		}
	}
	callback.Body = []byte(`{"type":`)
	f.Call(callback)
}

// Claims returns those of a genuine token, without its dates.
func (f *Fake) Claims() adaptertest.Object {
	return object{"iss": "https://api.botframework.com", "aud": AppID, "serviceurl": f.URL + Regional}
}

// Sign returns the callback that carries an activity with a genuine token.
func (f *Fake) Sign(activity adaptertest.Object) adaptertest.Callback {
	return adaptertest.Callback{Header: adaptertest.Bearer(adaptertest.Genuine.Token(f.Claims())), Body: adaptertest.JSON(activity)}
}

// Callback implements adaptertest.WebhookFake.
func (f *Fake) Callback(act adaptertest.Act, flaw adaptertest.Flaw) adaptertest.Callback {
	activity := f.Activity(act)
	activity["timestamp"] = f.TimeOf(act, flaw)
	return adaptertest.Callback{Header: adaptertest.Bearer(flaw.Token(f.Claims())), Body: flaw.Pad(activity)}
}

// Activity returns what Teams sends for an act.
func (f *Fake) Activity(act adaptertest.Act) adaptertest.Object {
	bot := object{"id": "28:" + AppID, "name": "Approval Bot"}
	from := object{"id": "29:" + act.From, "name": "Person " + act.From, "aadObjectId": act.From}
	if act.Bot {
		from["id"], from["role"] = "28:"+act.From, "bot"
	}
	conversation := object{"id": conversationOf(act.In), "conversationType": "groupChat", "tenantId": TenantID}
	switch {
	case act.In.Direct():
		conversation["conversationType"] = "personal"
	case strings.HasSuffix(string(act.In.Room), ".tacv2"):
		conversation["conversationType"] = "channel"
		if act.In.Thread == "" { // a top-level post is the root of a thread
			conversation["id"] = conversationOf(act.In) + threadMark + cmp.Or(act.On.ID, act.ID)
		}
	}
	activity := object{
		"type": "message", "id": act.ID, "timestamp": f.TimeOf(act, adaptertest.Genuine), "channelId": "msteams", "serviceUrl": f.URL + Regional,
		"from": from, "recipient": bot, "conversation": conversation, "channelData": object{"tenant": object{"id": TenantID}},
	}
	switch {
	case act.Emoji != "":
		activity["type"], activity["replyToId"] = "messageReaction", act.On.ID
	case act.Value != "":
		activity["type"], activity["name"], activity["replyToId"] = "invoke", "adaptiveCard/action", act.On.ID
		activity["value"] = object{"trigger": "manual", "action": object{"type": "Action.Execute", "verb": "approval", "data": object{"token": act.Value}}}
	case act.In.Direct():
		activity["text"] = html.EscapeString(act.Text)
	default:
		const mention = "<at>Approval Bot</at>"
		activity["text"] = mention + "&nbsp;" + html.EscapeString(act.Text) + "\n"
		activity["entities"] = []object{{"type": "mention", "text": mention, "mentioned": bot}, {"type": "clientInfo", "locale": "en-US"}}
	}
	if act.Text != "" && act.On.ID != "" {
		entities, _ := activity["entities"].([]object)
		activity["entities"] = append(entities, object{"type": "quotedReply", "quotedReply": object{"messageId": act.On.ID}})
		activity["text"] = fmt.Sprintf(`<quoted messageId=%q/> %s`, act.On.ID, activity["text"])
	}
	if act.Edited && act.Text != "" {
		activity["type"] = "messageUpdate"
	}
	return activity
}
