// Package slacktest is a fake Slack, with Socket Mode and signed HTTP, that
// enforces the documented limits.
package slacktest

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// The app that the fake knows.
const (
	BotToken      = "xoxb-fake-bot-token"
	AppToken      = "xapp-fake-app-token"
	SigningSecret = "fake-signing-secret"
	BotID         = "U0FAKEBOT"

	responseSecret = "fake-response-url"
	ticket         = "fake-socket-ticket"
)

// The kinds of envelope.
const (
	eventsAPI    = "events_api"
	interactive  = "interactive"
	slashCommand = "slash_commands"
)

type object = adaptertest.Object

// Fake is one app's view of a workspace.
type Fake struct {
	*adaptertest.Core
	*adaptertest.Caller
	// URL is the apiRoot.
	URL string

	overHTTP bool
	posts    atomic.Int64
	awaiting sync.Map // the id of each person's latest press, by approval.UserID
	uploads  sync.Map // chat.File, by its id
	socket
}

// envelope is one delivery. With raw set it is sent as that text.
type envelope struct {
	kind, act string
	payload   object
	raw       string
}

// New starts a fake, for an app in Socket Mode, that ends with the test.
func New(tb testing.TB) *Fake {
	f := &Fake{}
	f.Core = adaptertest.NewCore(tb, f, adaptertest.Quirks{Redelivers: true, RepliesInThreads: true})
	f.Caller = adaptertest.NewCaller(f.Core, "/slack/events")
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/{method}", f.serveAPI)
	mux.HandleFunc("POST /upload/{id}", func(_ http.ResponseWriter, r *http.Request) {
		f.uploads.Store(r.PathValue("id"), adaptertest.Upload(r, "file"))
	})
	mux.HandleFunc("POST /"+responseSecret+"/{act}", func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a cut body shows nothing
		f.acknowledged(envelope{kind: slashCommand, act: r.PathValue("act")}, body)
	})
	mux.HandleFunc("GET /socket", f.serveSocket)
	f.URL = f.Serve(mux)
	return f
}

// NewHTTP is New for an app that takes signed requests. It needs SetGateway.
func NewHTTP(tb testing.TB) *Fake {
	f := New(tb)
	f.overHTTP = true
	return f
}

// Config implements adaptertest.Wire.
func (f *Fake) Config(approvers ...approval.UserID) string {
	mode := fmt.Sprintf("appToken: %q", AppToken)
	if f.overHTTP {
		mode = fmt.Sprintf(`mode: "http", signingSecret: %q`, SigningSecret)
	}
	return fmt.Sprintf(`{botToken: %q, %s, apiRoot: %q, allowFrom: %s, execApprovals: {approvers: %[4]s}}`,
		BotToken, mode, f.URL, adaptertest.List(approvers))
}

// Secrets implements adaptertest.Wire.
func (*Fake) Secrets() []string {
	return []string{BotToken, AppToken, SigningSecret, ticket, responseSecret}
}

// User implements adaptertest.Wire.
func (*Fake) User(n int) approval.UserID { return approval.UserID(fmt.Sprintf("U%08d", n+1)) }

// Group implements adaptertest.Wire.
func (*Fake) Group(n int) chat.Address {
	return chat.Address{Room: chat.RoomID(fmt.Sprintf("C%08d", n+1))}
}

// Thread implements adaptertest.Wire.
func (f *Fake) Thread(n int) chat.Address {
	return chat.Address{Room: f.Group(0).Room, Thread: chat.ThreadID(fmt.Sprintf("1700000000.%06d", n+100))}
}

func channelOf(in chat.Address) string { return cmp.Or(string(in.Room), "D"+string(in.User)) }

func addressOf(channel string) chat.Address {
	if user, direct := strings.CutPrefix(channel, "D"); direct {
		return chat.Address{User: approval.UserID(user)}
	}
	return chat.Address{Room: chat.RoomID(channel)}
}

// Emit implements adaptertest.Wire. Text that starts with a slash is a slash
// command, except in a thread, where it is written after a mention.
func (f *Fake) Emit(act adaptertest.Act) {
	channel, text := channelOf(act.In), strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(act.Text)
	command, slashed := strings.CutPrefix(text, "/")
	switch {
	case act.Value != "" && act.Bot:
	case act.Value != "":
		f.awaiting.Store(act.From, act.ID)
		f.deliver(envelope{kind: interactive, act: act.ID, payload: object{
			"type": "block_actions", "trigger_id": "T" + act.ID,
			"user": object{"id": act.From, "username": "user"}, "channel": object{"id": channel},
			"container": object{"type": "message", "channel_id": channel, "message_ts": act.On.ID},
			"message":   object{"ts": act.On.ID, "thread_ts": cmp.Or(string(act.In.Thread), act.On.ID)},
			"actions":   []object{{"type": "button", "block_id": "b", "action_id": "a", "value": act.Value}},
		}})
	case slashed && act.In.Thread == "" && !act.Bot && !act.Edited:
		name, arguments, _ := strings.Cut(text, " ")
		f.deliver(envelope{kind: slashCommand, act: act.ID, payload: object{
			"command": name, "text": arguments, "trigger_id": "T" + act.ID, "is_enterprise_install": "false",
			"user_id": act.From, "user_name": "user", "channel_id": channel, "response_url": f.URL + "/" + responseSecret + "/" + act.ID,
		}})
	default:
		ts := fmt.Sprintf("%d.%06d", act.At.Unix(), act.At.Nanosecond()/1000)
		event := object{"type": "message", "user": act.From, "channel": channel, "text": text, "ts": ts}
		if !act.In.Direct() {
			event["type"], event["text"] = "app_mention", "<@"+BotID+"> "+command
		}
		if thread := cmp.Or(string(act.In.Thread), act.On.ID); thread != "" {
			event["thread_ts"] = thread
		}
		if act.Bot {
			event["bot_id"] = "B01"
		}
		if act.Edited && act.In.Direct() {
			event = object{"type": "message", "subtype": "message_changed", "channel": channel, "message": event}
		} else if act.Edited {
			event["edited"] = object{"user": act.From}
		}
		f.event(act.ID, event)
	}
}

// Push delivers an Events API event as given.
func (f *Fake) Push(event adaptertest.Object) { f.event("", event) }

func (f *Fake) event(act string, event any) {
	f.deliver(envelope{kind: eventsAPI, act: act, payload: object{"type": "event_callback", "event_id": "Ev" + act, "event": event}})
}

// Garble implements adaptertest.Wire.
func (f *Fake) Garble() {
	for _, raw := range []string{`{"type":`, `null`, `[]`, `{"type":"novel","envelope_id":"x"}`, `payload=%zz`} {
		f.deliver(envelope{raw: raw})
	}
	f.event("", "text")
	f.event("", object{"type": "message", "channel": "D1", "text": "from nobody"})
	f.event("", object{"type": "message", "channel": "D1", "user": 7})
	f.deliver(envelope{kind: interactive, payload: object{"type": "block_actions", "user": object{"id": "U1"}}})
	f.deliver(envelope{kind: interactive, payload: object{"type": "block_actions", "actions": []object{{"value": "x"}}}})
	f.deliver(envelope{kind: slashCommand, payload: object{"command": "/approve"}})
}

func (f *Fake) deliver(e envelope) {
	if f.overHTTP {
		f.call(e)
	} else {
		f.enqueue(e)
	}
}
