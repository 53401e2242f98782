// Package matrixtest is a fake Matrix homeserver that enforces the documented
// limits. With the realservice tag it also starts a real Dendrite.
package matrixtest

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// Bot is the account that the fake serves.
const Bot approval.UserID = "@bot:localhost"

// Its credentials.
const (
	Token    = "syt_fake_matrix_access_token"
	Password = "fake-matrix-password"
)

type object = adaptertest.Object

// Fake is one account's view of a homeserver. People accept its invitations at once.
// It has rooms that demand encryption, but no keys.
type Fake struct {
	*adaptertest.Core
	// URL is the homeserver.
	URL string

	mu       sync.Mutex
	position int // of the last event in any room
	arrived  adaptertest.Bell
	rooms    map[chat.RoomID]*room
	directs  map[approval.UserID]chat.RoomID
	sent     map[string]string // event ids, by the path of their transaction
	seeds    map[string][]seed // by the event that they are on
	pending  map[string]int    // by act, the position from which a sync confirms it
	tokens   map[string]bool
	uploads  sync.Map // texts, by URI
	logins   int
	noSeeds  bool
}

type room struct {
	peer      approval.UserID // set for a direct chat
	encrypted bool
	members   map[approval.UserID]string
	// since is the position of the bot's own membership event, and arrival that event.
	since   int
	arrival object
	events  []entry
}

type entry struct {
	position int
	act      string
	event    object
}

type seed struct{ id, emoji string }

// New starts a fake that ends with the test.
func New(tb testing.TB) *Fake {
	f := &Fake{
		rooms: map[chat.RoomID]*room{}, directs: map[approval.UserID]chat.RoomID{},
		sent: map[string]string{}, seeds: map[string][]seed{}, pending: map[string]int{}, tokens: map[string]bool{Token: true},
	}
	f.Core = adaptertest.NewCore(tb, f, adaptertest.Quirks{Redelivers: true, Quotes: true})
	mux := http.NewServeMux()
	f.route(mux)
	f.URL = f.Serve(mux)
	return f
}

// Config implements adaptertest.Wire.
func (f *Fake) Config(approvers ...approval.UserID) string {
	return fmt.Sprintf(`{homeserver: %q, accessToken: %q, autoJoin: "always", dm: {allowFrom: %s}}`, f.URL, Token, adaptertest.List(approvers))
}

// Secrets implements adaptertest.Wire.
func (*Fake) Secrets() []string { return []string{Token, Password} }

// User implements adaptertest.Wire.
func (*Fake) User(n int) approval.UserID { return approval.UserID(fmt.Sprintf("@user%d:localhost", n)) }

// Group implements adaptertest.Wire.
func (*Fake) Group(n int) chat.Address {
	return chat.Address{Room: chat.RoomID(fmt.Sprintf("!group%d:localhost", n))}
}

// Thread implements adaptertest.Wire.
func (f *Fake) Thread(n int) chat.Address {
	return chat.Address{Room: f.Group(0).Room, Thread: chat.ThreadID(fmt.Sprintf("$thread%d", n))}
}

// Emit implements adaptertest.Wire. Somebody with no direct chat starts one, as a
// client does: with an invitation, and the message straight after it.
func (f *Fake) Emit(act adaptertest.Act) {
	kind, content := "m.room.message", object{"msgtype": "m.text", "body": act.Text}
	in, from := f.roomOf(act), act.From
	switch {
	case act.Emoji != "" && act.Edited:
		kind, content = "m.room.redaction", object{"redacts": "$reaction"}
	case act.Emoji != "":
		kind, content = "m.reaction", object{"m.relates_to": object{"rel_type": "m.annotation", "event_id": act.On.ID, "key": act.Emoji}}
		if act.Bot {
			from = Bot
		}
	case act.Text == "":
		return
	case act.Bot:
		content["msgtype"] = "m.notice"
	case act.Edited:
		content["m.new_content"] = object{"msgtype": "m.text", "body": act.Text}
		content["m.relates_to"] = object{"rel_type": "m.replace", "event_id": "$earlier"}
	case act.In.Thread != "":
		content["m.relates_to"] = object{
			"rel_type": "m.thread", "event_id": act.In.Thread,
			"is_falling_back": act.On.ID == "", "m.in_reply_to": object{"event_id": cmp.Or(act.On.ID, "$latest")},
		}
	case act.On.ID != "":
		content["body"] = "> <" + string(Bot) + "> the quoted text\n\n" + act.Text
		content["m.relates_to"] = object{"m.in_reply_to": object{"event_id": act.On.ID}}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.add(in, act.ID, object{"event_id": "$act" + act.ID, "type": kind, "sender": from, "content": content, "origin_server_ts": act.At.UnixMilli()})
}

func (f *Fake) roomOf(act adaptertest.Act) chat.RoomID {
	if act.On.ID != "" {
		return Read(act.On).Room
	}
	if !act.In.Direct() {
		return act.In.Room
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.directs[act.From] == "" {
		f.invite(act.From, true)
	}
	return f.directs[act.From]
}

// Push adds an event to a room as given, with an id and a time if it has none.
func (f *Fake) Push(in chat.RoomID, event adaptertest.Object) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.add(in, "", event)
}

// Garble implements adaptertest.Wire.
func (f *Fake) Garble() {
	for _, kind := range []string{"m.room.message", "m.reaction", "m.room.encrypted", "m.room.member"} {
		for _, content := range []object{
			{}, {"msgtype": "m.text", "body": 7}, {"msgtype": "m.text", "body": "/approve", "m.relates_to": "x"},
			{"m.relates_to": object{"rel_type": "m.annotation", "key": "✅"}},
		} {
			f.Push(f.Group(0).Room, object{"type": kind, "sender": f.User(0), "content": content})
		}
	}
	f.Push(f.Group(0).Room, object{})
	f.Push(f.Group(0).Room, object{"type": "m.room.message", "content": object{"msgtype": "m.text", "body": "/approve"}})
}

// Invite makes a room and invites the bot to it. The events are there before the invitation.
func (f *Fake) Invite(from approval.UserID, direct bool, history ...adaptertest.Object) chat.RoomID {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.invite(from, direct, history...)
}

func (f *Fake) invite(from approval.UserID, direct bool, history ...object) chat.RoomID {
	id, r := f.create(from)
	if direct {
		r.peer, f.directs[from] = from, id
	}
	for _, event := range history {
		f.add(id, "", event)
	}
	f.setMember(id, from, Bot, object{"membership": "invite", "is_direct": direct})
	return id
}

// SetMember has somebody join or leave a room.
func (f *Fake) SetMember(in chat.RoomID, user approval.UserID, membership string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.setMember(in, user, user, object{"membership": membership})
}

// Joined reports whether the bot is in a room.
func (f *Fake) Joined(in chat.RoomID) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.joined(in) != nil
}

// Encrypt turns a room's encryption on. Clear text sent there is marked as Fired.
func (f *Fake) Encrypt(in chat.RoomID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.room(in).encrypted = true
}

// RefuseSeeds makes the bot's reactions fail.
func (f *Fake) RefuseSeeds() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.noSeeds = true
}

// LogOut ends every session of the bot, and returns how many password logins there have been.
func (f *Fake) LogOut() (logins int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	clear(f.tokens)
	return f.logins
}

// The methods from here on need the lock.

func (f *Fake) room(id chat.RoomID) *room {
	if f.rooms[id] == nil && strings.HasPrefix(string(id), "!group") {
		f.rooms[id] = &room{members: map[approval.UserID]string{Bot: "join", f.User(0): "join", f.User(1): "join"}}
	}
	return f.rooms[id]
}

func (f *Fake) joined(id chat.RoomID) *room {
	if r := f.room(id); r != nil && r.members[Bot] == "join" {
		return r
	}
	return nil
}

func (f *Fake) create(creator approval.UserID) (chat.RoomID, *room) {
	id := chat.RoomID(fmt.Sprintf("!room%d:localhost", f.position))
	f.rooms[id] = &room{members: map[approval.UserID]string{}}
	f.setMember(id, creator, creator, object{"membership": "join"})
	return id, f.rooms[id]
}

func (f *Fake) setMember(in chat.RoomID, sender, user approval.UserID, content object) {
	r := f.room(in)
	event := object{
		"type": "m.room.member", "sender": sender, "state_key": user, "content": content,
		"unsigned": object{"prev_content": object{"membership": r.members[user]}},
	}
	f.add(in, "", event)
	r.members[user], _ = content["membership"].(string)
	if user == Bot {
		r.since, r.arrival = f.position, event
	}
}

func (f *Fake) add(in chat.RoomID, act string, event object) (id string) {
	f.position++
	if event["event_id"] == nil {
		event["event_id"] = fmt.Sprintf("$event%d", f.position)
	}
	if event["origin_server_ts"] == nil {
		event["origin_server_ts"] = time.Now().UnixMilli()
	}
	r := f.room(in)
	r.events = append(r.events, entry{f.position, act, event})
	f.arrived.Ring()
	return fmt.Sprint(event["event_id"])
}
