// Package telegramtest is a fake Telegram Bot API that enforces the documented limits.
package telegramtest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// The bot that the fake knows.
const (
	Token    = "4242:fake-telegram-bot-token"
	Username = "fake_bot"
)

type object = adaptertest.Object

// Fake is one bot's view of Telegram.
type Fake struct {
	*adaptertest.Core
	// URL is the apiRoot.
	URL string
	// Menu has the names of the commands, as they are set.
	Menu adaptertest.Feed[string]

	noPresses atomic.Bool // by the last allowed_updates

	mu       sync.Mutex
	queue    []queued
	lastID   int64
	ids      map[string]int64 // update ids, by act
	arrived  adaptertest.Bell
	webhook  string
	migrated map[chat.RoomID]chat.RoomID
}

type queued struct {
	id     int64
	act    string
	update object
	// repeat is served once more whatever the offset.
	repeat bool
}

// New starts a fake that ends with the test.
func New(tb testing.TB) *Fake {
	f := &Fake{ids: map[string]int64{}, migrated: map[chat.RoomID]chat.RoomID{}}
	f.Core = adaptertest.NewCore(tb, f, adaptertest.Quirks{Redelivers: true, Quotes: true})
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{token}/{method}", f.serve)
	f.URL = f.Serve(mux)
	return f
}

// Config implements adaptertest.Wire.
func (f *Fake) Config(approvers ...approval.UserID) string {
	return fmt.Sprintf(`{botToken: %q, apiRoot: %q, execApprovals: {approvers: %s}}`, Token, f.URL, adaptertest.List(approvers))
}

// Secrets implements adaptertest.Wire.
func (*Fake) Secrets() []string { return []string{Token} }

// User implements adaptertest.Wire.
func (*Fake) User(n int) approval.UserID { return approval.UserID(strconv.Itoa(7_000_000_001 + n)) }

// Group implements adaptertest.Wire.
func (*Fake) Group(n int) chat.Address {
	return chat.Address{Room: chat.RoomID(strconv.Itoa(-1_001_000_000_001 - n))}
}

// Thread implements adaptertest.Wire.
func (f *Fake) Thread(n int) chat.Address {
	return chat.Address{Room: f.Group(0).Room, Thread: chat.ThreadID(strconv.Itoa(77 + n))}
}

// SetWebhook makes some other program the receiver of the bot's updates.
func (f *Fake) SetWebhook(url string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.webhook = url
}

// Migrate turns a group into a supergroup, which has another id.
func (f *Fake) Migrate(from, to chat.RoomID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.migrated[from] = to
}

func (f *Fake) successor(group chat.RoomID) chat.RoomID {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.migrated[group]
}

// Emit implements adaptertest.Wire.
func (f *Fake) Emit(act adaptertest.Act) {
	from := object{"id": json.Number(act.From), "is_bot": act.Bot, "first_name": "User", "last_name": act.From}
	if act.Value != "" && f.noPresses.Load() {
		return
	}
	if act.Value != "" {
		f.enqueue(act.ID, object{"callback_query": object{
			"id": act.ID, "from": from, "chat_instance": "1", "data": act.Value, "message": wireMessage(act.On.ID, act.In),
		}})
		return
	}
	message := wireMessage(act.ID, act.In)
	message["from"], message["text"] = from, act.Text
	if quoted := cmp.Or(act.On.ID, string(act.In.Thread)); quoted != "" {
		message["reply_to_message"] = wireMessage(quoted, act.In)
	}
	if act.Edited {
		f.enqueue(act.ID, object{"edited_message": message})
	} else {
		f.enqueue(act.ID, object{"message": message})
	}
}

// Push queues an update as given, apart from its id.
func (f *Fake) Push(update adaptertest.Object) { f.enqueue("", update) }

// Garble implements adaptertest.Wire.
func (f *Fake) Garble() {
	f.Push(object{})
	f.Push(object{"message": "text"})
	f.Push(object{"message": object{"text": "/approve"}})
	f.Push(object{"message": object{"text": "/approve", "from": object{"id": "seven"}}})
	f.Push(object{"callback_query": object{"data": "token"}})
	f.Push(object{"callback_query": object{"data": 7, "from": object{"id": 7}}})
}

func (f *Fake) enqueue(act string, update object) {
	f.mu.Lock()
	defer f.mu.Unlock()
	id, repeat := f.ids[act]
	if !repeat {
		f.lastID++
		id = f.lastID
		if act != "" {
			f.ids[act] = id
		}
	}
	update["update_id"] = id
	f.queue = append(f.queue, queued{id, act, update, repeat})
	f.arrived.Ring()
}

func (f *Fake) getUpdates(r *http.Request) (any, *refusal) {
	if f.webhookURL() != "" {
		return nil, &refusal{Code: http.StatusConflict, Text: "Conflict: can't use getUpdates method while webhook is active"}
	}
	if allowed := r.FormValue("allowed_updates"); allowed != "" {
		f.noPresses.Store(allowed != "[]" && !strings.Contains(allowed, `"callback_query"`))
	}
	offset, _ := strconv.ParseInt(r.FormValue("offset"), 10, 64)
	seconds, _ := strconv.Atoi(r.FormValue("timeout"))
	updates, arrived := f.take(offset)
	if len(updates) > 0 || seconds == 0 {
		return updates, nil
	}
	held, detach := f.Attach(r.Context())
	defer detach()
	poll, cancel := context.WithTimeout(held, time.Duration(seconds)*time.Second)
	defer cancel()
	select {
	case <-arrived:
	case <-poll.Done():
	}
	if held.Err() != nil {
		panic(http.ErrAbortHandler)
	}
	updates, _ = f.take(offset)
	return updates, nil
}

// take forgets the updates below offset, and returns up to 100 of the rest.
func (f *Fake) take(offset int64) (updates []object, arrived <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.queue = slices.DeleteFunc(f.queue, func(q queued) bool {
		confirmed := q.id < offset && !q.repeat
		if confirmed {
			f.Confirm(q.act)
		}
		return confirmed
	})
	updates = []object{}
	for i := range min(len(f.queue), 100) {
		f.queue[i].repeat = false
		updates = append(updates, f.queue[i].update)
	}
	return updates, f.arrived.Next()
}

func (f *Fake) webhookURL() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.webhook
}

func wireMessage(id string, in chat.Address) object {
	kind := "supergroup"
	if in.Direct() {
		kind = "private"
	}
	message := object{
		"message_id": json.Number(id), "date": time.Now().Unix(),
		"chat": object{"id": json.Number(cmp.Or(string(in.Room), string(in.User))), "type": kind},
	}
	if in.Thread != "" {
		message["message_thread_id"], message["is_topic_message"] = json.Number(in.Thread), true
	}
	return message
}
