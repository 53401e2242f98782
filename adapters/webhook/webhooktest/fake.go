// Package webhooktest is a fake bridge that checks the gateway's signatures and signs its own calls.
package webhooktest

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// Secret is what the fake shares with the gateway.
const Secret = "fake-bridge-secret-0123456789abcdef"

const (
	urlSecret = "hook-5ecre7"
	maxText   = 4000
)

type object = adaptertest.Object

// Fake is a bridge to some chat.
type Fake struct {
	*adaptertest.Core
	*adaptertest.Caller
	URL string
	// Account is the id that signatures cover. Change it before the first use.
	Account approval.AccountID

	seen sync.Map // message ids
}

// New starts a fake that ends with the test.
func New(tb testing.TB) *Fake {
	f := &Fake{Account: approval.DefaultAccount}
	f.Core = adaptertest.NewCore(tb, f, adaptertest.Quirks{Redelivers: true, Quotes: true})
	f.Caller = adaptertest.NewCaller(f.Core, "/webhook")
	mux := http.NewServeMux()
	mux.HandleFunc("POST /"+urlSecret, func(w http.ResponseWriter, r *http.Request) { w.WriteHeader(f.take(w.Header(), r)) })
	f.URL = f.Serve(mux) + "/" + urlSecret
	return f
}

// Config implements adaptertest.Wire.
func (f *Fake) Config(approvers ...approval.UserID) string {
	return fmt.Sprintf(`{url: %q, secret: %q, allowFrom: %s}`, f.URL, Secret, adaptertest.List(approvers))
}

// Secrets implements adaptertest.Wire.
func (*Fake) Secrets() []string { return []string{Secret, urlSecret} }

// User implements adaptertest.Wire.
func (*Fake) User(n int) approval.UserID { return approval.UserID("Nick" + strconv.Itoa(n)) }

// Group implements adaptertest.Wire.
func (*Fake) Group(n int) chat.Address {
	return chat.Address{Room: chat.RoomID("#ops" + strconv.Itoa(n))}
}

// Thread implements adaptertest.Wire.
func (f *Fake) Thread(n int) chat.Address {
	return chat.Address{Room: f.Group(0).Room, Thread: chat.ThreadID("post" + strconv.Itoa(n))}
}

// Signed returns a callback with the headers that the protocol defines.
func Signed(secret, direction string, account approval.AccountID, at time.Time, body []byte) adaptertest.Callback {
	timestamp := strconv.FormatInt(at.Unix(), 10)
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(direction + "\n" + string(account) + "\n" + timestamp + "\n"))
	mac.Write(body)
	header := http.Header{"Approvalbot-Timestamp": {timestamp}, "Approvalbot-Signature": {fmt.Sprintf("%x", mac.Sum(nil))}}
	return adaptertest.Callback{Header: header, Body: body}
}

func (f *Fake) take(header http.Header, r *http.Request) int {
	body, err := io.ReadAll(r.Body)
	seconds, _ := strconv.ParseInt(r.Header.Get("Approvalbot-Timestamp"), 10, 64)
	at := time.Unix(seconds, 0)
	want := Signed(Secret, "to-bridge", f.Account, at, body).Header.Get("Approvalbot-Signature")
	if r.Header.Get("Approvalbot-Signature") != want || time.Since(at).Abs() > 5*time.Minute || f.Failing(adaptertest.Revoked, chat.Address{}) {
		return http.StatusUnauthorized
	}
	var in struct {
		chat.Address
		Type, ID, Text, ReplyTo string
	}
	if err != nil || json.Unmarshal(body, &in) != nil {
		return http.StatusBadRequest
	}
	if in.Type == "probe" {
		if in.Address != (chat.Address{}) && f.Failing(adaptertest.Refused, in.Address) {
			return http.StatusForbidden
		}
		return http.StatusNoContent
	}
	switch fault := f.AttemptHTTP(r, in.Address); {
	case fault.Kind == adaptertest.ServerError:
		return http.StatusInternalServerError
	case fault.Kind == adaptertest.RateLimited:
		header.Set("Retry-After", fmt.Sprint(fault.Wait.Seconds()))
		return http.StatusTooManyRequests
	case fault.Kind == adaptertest.Refused:
		return http.StatusForbidden
	case in.Type != "message" || in.ID == "" || in.Text == "" || len(in.Text) > maxText:
		return http.StatusBadRequest
	}
	if _, repeat := f.seen.LoadOrStore(in.ID, true); !repeat {
		f.Post(adaptertest.Message{ID: in.ID, To: in.Address, Text: in.Text, ReplyTo: in.ReplyTo})
	}
	return http.StatusNoContent
}

// Emit implements adaptertest.Wire.
func (f *Fake) Emit(act adaptertest.Act) {
	if act.Text != "" {
		f.Deliver(act, f.Callback(act, adaptertest.Genuine), func([]byte) string { return "" })
	}
}

// Garble implements adaptertest.Wire.
func (f *Fake) Garble() {
	for _, body := range []string{
		``, `null`, `[]`, `{"id":`, `{"user":"a","text":"/help"}`, `{"id":"1","text":"/help"}`, `{"id":"1","user":"a"}`,
		`{"id":"1","user":7,"text":"/help"}`, `{"id":"1","user":"*","text":"/help"}`, `{"id":"1","user":"a","room":"a b","text":"/help"}`,
	} {
		f.Call(Signed(Secret, "to-gateway", f.Account, time.Now(), []byte(body)))
	}
}

// Callback implements adaptertest.WebhookFake.
func (f *Fake) Callback(act adaptertest.Act, flaw adaptertest.Flaw) adaptertest.Callback {
	body := flaw.Pad(object{
		"id": act.ID, "user": act.From, "name": "Person " + act.From, "room": act.In.Room, "thread": act.In.Thread,
		"text": act.Text, "replyTo": act.On.ID, "bot": act.Bot, "edited": act.Edited,
	})
	secret, account, at := Secret, f.Account, f.TimeOf(act, flaw)
	switch flaw {
	case adaptertest.Unsigned:
		return adaptertest.Callback{Body: body}
	case adaptertest.WrongKey:
		secret += "x"
	case adaptertest.Expired:
		at = at.Add(-time.Hour)
	case adaptertest.WrongAudience:
		account += "2"
	}
	return Signed(secret, "to-gateway", account, at, body)
}
