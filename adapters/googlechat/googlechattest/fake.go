// Package googlechattest is a fake Google Chat that signs its events and enforces the documented limits.
package googlechattest

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// The app that the fake knows.
const (
	ProjectNumber = "123456789012"
	AppURL        = "https://gateway.example/googlechat"
	AddOnEmail    = "service-" + ProjectNumber + "@gcp-sa-gsuiteaddons.iam.gserviceaccount.com"
	AddOnID       = "100000000000000000042"

	clientEmail = "approvals@project.iam.gserviceaccount.com"
	accessToken = "fake-google-access-token"
	chatAccount = "chat@system.gserviceaccount.com"
	dmPrefix    = "spaces/DM"
)

type object = adaptertest.Object

// Kind is how an app is set up, which decides its events' shape and token.
type Kind string

// The kinds of app.
const (
	ByProjectNumber Kind = "project number"
	ByAppURL        Kind = "app URL"
	AddOn           Kind = "add-on"
	// AddOnWithBodyToken sends no Authorization header.
	AddOnWithBodyToken Kind = "add-on with the token in the body"
)

// Fake is one app's view of Google Chat.
type Fake struct {
	*adaptertest.Core
	*adaptertest.Caller
	// URL is the apiRoot.
	URL string

	kind     Kind
	requests sync.Map // requestId to the name of its message
}

// New starts a fake, for an app whose audience is its project number, that ends with the test.
func New(tb testing.TB) *Fake { return NewOf(tb, ByProjectNumber) }

// NewOf is New for any kind of app.
func NewOf(tb testing.TB, kind Kind) *Fake {
	f := &Fake{kind: kind}
	f.Core = adaptertest.NewCore(tb, f, adaptertest.Quirks{Redelivers: true, NamesNoWait: true})
	f.Caller = adaptertest.NewCaller(f.Core, "/googlechat")
	f.URL = f.Serve(f.routes())
	return f
}

func (f *Fake) isAddOn() bool { return f.kind == AddOn || f.kind == AddOnWithBodyToken }

// ServiceAccount returns the JSON key file.
func (f *Fake) ServiceAccount() []byte {
	return adaptertest.JSON(object{
		"type": "service_account", "client_email": clientEmail, "private_key_id": "1", "private_key": privateKey(), "token_uri": f.URL + "/token",
	})
}

var privateKey = sync.OnceValue(func() string {
	der, err := x509.MarshalPKCS8PrivateKey(adaptertest.OtherKey())
	if err != nil {
		panic(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
})

// Config implements adaptertest.Wire.
func (f *Fake) Config(approvers ...approval.UserID) string {
	audience := fmt.Sprintf(`audienceType: "app-url", audience: %q`, AppURL)
	switch f.kind {
	case ByProjectNumber:
		audience = fmt.Sprintf(`audienceType: "project-number", audience: %q`, ProjectNumber)
	case AddOn:
		audience += fmt.Sprintf(`, appPrincipal: %q`, AddOnEmail)
	case AddOnWithBodyToken:
		audience += fmt.Sprintf(`, appPrincipal: %q`, AddOnID)
	}
	return fmt.Sprintf(`{serviceAccount: %q, %s, apiRoot: %q, keysUrl: %q, dm: {allowFrom: %s}}`,
		f.ServiceAccount(), audience, f.URL, f.URL+"/keys", adaptertest.List(approvers))
}

// Secrets implements adaptertest.Wire.
func (*Fake) Secrets() []string { return []string{accessToken, strings.Split(privateKey(), "\n")[10]} }

// User implements adaptertest.Wire.
func (*Fake) User(n int) approval.UserID { return approval.UserID(fmt.Sprintf("users/1%020d", n+1)) }

// Group implements adaptertest.Wire.
func (*Fake) Group(n int) chat.Address {
	return chat.Address{Room: chat.RoomID(fmt.Sprintf("spaces/AAAA-x_%d", n))}
}

// Thread implements adaptertest.Wire.
func (f *Fake) Thread(n int) chat.Address {
	room := f.Group(0).Room
	return chat.Address{Room: room, Thread: chat.ThreadID(fmt.Sprintf("%s/threads/T%d", room, n))}
}

func spaceOf(a chat.Address) string {
	if a.Direct() {
		return dmPrefix + strings.TrimPrefix(string(a.User), "users/")
	}
	return string(a.Room)
}

// Emit implements adaptertest.Wire.
func (f *Fake) Emit(act adaptertest.Act) {
	if act.Emoji == "" { // an app hears of no reactions
		f.Deliver(act, f.Callback(act, adaptertest.Genuine), func(answer []byte) string { return f.privateText(act, answer) })
	}
}

// Garble implements adaptertest.Wire.
func (f *Fake) Garble() {
	header := adaptertest.Bearer(adaptertest.Genuine.Token(f.Claims()))
	for _, body := range []string{
		``, `null`, `[]`, `{"type":`, `{"type":"MESSAGE"}`, `{"type":"MESSAGE","message":"text"}`, `{"type":"ADDED_TO_SPACE"}`,
		`{"chat":{}}`, `{"chat":{"buttonClickedPayload":{}}}`, `{"type":"CARD_CLICKED","action":{"parameters":[{"key":"token","value":"x"}]}}`,
	} {
		f.Call(adaptertest.Callback{Header: header, Body: []byte(body)})
	}
}

// Claims returns those of a genuine token, without its dates.
func (f *Fake) Claims() adaptertest.Object {
	claims := object{"iss": "https://accounts.google.com", "aud": AppURL, "sub": "100000000000000000001", "email": chatAccount, "email_verified": true}
	if f.kind == ByProjectNumber {
		claims = object{"iss": chatAccount, "aud": ProjectNumber}
	} else if f.isAddOn() {
		claims["sub"], claims["email"] = AddOnID, AddOnEmail
	}
	return claims
}

// Callback implements adaptertest.WebhookFake.
func (f *Fake) Callback(act adaptertest.Act, flaw adaptertest.Flaw) adaptertest.Callback {
	event, token := f.event(act, f.TimeOf(act, flaw)), flaw.Token(f.Claims())
	if f.kind == AddOnWithBodyToken {
		event["authorizationEventObject"], token = object{"systemIdToken": token}, ""
	}
	return adaptertest.Callback{Header: adaptertest.Bearer(token), Body: flaw.Pad(event)}
}

func (f *Fake) event(act adaptertest.Act, at time.Time) object {
	user := object{"name": act.From, "displayName": "Person " + act.From, "type": "HUMAN"}
	if act.Bot {
		user["type"] = "BOT"
	}
	space := object{"name": spaceOf(act.In), "type": "ROOM", "spaceType": "SPACE"}
	if act.In.Direct() {
		space["type"], space["spaceType"], space["singleUserBotDm"] = "DM", "DIRECT_MESSAGE", true
	}
	payload, parameters := object{"space": space, "message": messageOf(act, at)}, object{"parameters": object{parameterKey: act.Value}}
	switch {
	case f.isAddOn() && act.Value != "":
		return object{"chat": object{"user": user, "eventTime": at, "buttonClickedPayload": payload}, "commonEventObject": parameters}
	case f.isAddOn():
		return object{"chat": object{"user": user, "eventTime": at, "messagePayload": payload}, "commonEventObject": object{"hostApp": "CHAT"}}
	case act.Value == "":
		payload["type"] = "MESSAGE"
	case f.kind == ByAppURL: // either place may hold a click's parameters
		payload["type"], payload["common"] = "CARD_CLICKED", parameters
	default:
		payload["type"], payload["action"] = "CARD_CLICKED", object{"parameters": []object{{"key": parameterKey, "value": act.Value}}}
	}
	payload["user"], payload["eventTime"] = user, at
	return payload
}

func messageOf(act adaptertest.Act, at time.Time) object {
	space, app := spaceOf(act.In), object{"name": "users/999", "type": "BOT"}
	message := object{"name": space + "/messages/in" + act.ID, "createTime": at, "thread": object{"name": space + "/threads/own" + act.ID}}
	switch {
	case act.Value != "":
		message["name"], message["sender"], message["text"] = act.On.ID, app, act.On.Text
	case act.In.Direct():
		message["text"], message["argumentText"] = act.Text, act.Text
	default:
		message["text"], message["argumentText"] = "@Approval Bot "+act.Text, " "+act.Text
		message["annotations"] = []object{{"type": "USER_MENTION", "length": 13, "userMention": object{"user": app, "type": "MENTION"}}}
	}
	if act.In.Thread != "" {
		message["thread"], message["threadReply"] = object{"name": act.In.Thread}, true
	}
	if act.Text != "" && act.On.ID != "" {
		message["quotedMessageMetadata"] = object{"name": act.On.ID}
	}
	if act.Edited {
		message["createTime"], message["lastUpdateTime"] = at.Add(-time.Minute), at
	}
	return message
}

// privateText returns the text of a synchronous answer, if it has this app's shape and only the actor sees it.
func (f *Fake) privateText(act adaptertest.Act, answer []byte) string {
	var body struct {
		wireMessage
		HostAppDataAction struct {
			ChatDataAction struct{ CreateMessageAction struct{ Message wireMessage } }
		}
	}
	if json.Unmarshal(answer, &body) != nil {
		return ""
	}
	if f.isAddOn() {
		body.wireMessage = body.HostAppDataAction.ChatDataAction.CreateMessageAction.Message
	}
	if !act.In.Direct() && body.PrivateMessageViewer.Name != string(act.From) {
		return ""
	}
	text, _ := adaptertest.ReadFenced(body.Text)
	return text
}
