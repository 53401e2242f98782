package matrixtest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// refusal is an error answer.
type refusal struct {
	status  int
	Code    string `json:"errcode"`
	Text    string `json:"error"`
	RetryMs int64  `json:"retry_after_ms,omitempty"`
}

var (
	forbidden    = refusal{status: http.StatusForbidden, Code: "M_FORBIDDEN", Text: "Not allowed"}
	notFound     = refusal{status: http.StatusNotFound, Code: "M_NOT_FOUND", Text: "Not found"}
	unknownToken = refusal{status: http.StatusUnauthorized, Code: "M_UNKNOWN_TOKEN", Text: "Invalid access token"}
	badJSON      = refusal{status: http.StatusBadRequest, Code: "M_BAD_JSON", Text: "Malformed request"}
)

// A handler returns its answer or a refusal.
type handler func(*http.Request) any

func (f *Fake) route(mux *http.ServeMux) {
	mux.HandleFunc("POST /_matrix/media/v3/upload", func(w http.ResponseWriter, r *http.Request) {
		text, _ := io.ReadAll(r.Body) // a short file fails whoever compares it
		uri := fmt.Sprintf("mxc://localhost/%x", sha256.Sum256(text))
		f.uploads.Store(uri, string(text))
		adaptertest.WriteJSON(w, http.StatusOK, object{"content_uri": uri})
	})
	for pattern, h := range map[string]handler{
		"POST v3/login":                                   f.login,
		"GET v3/account/whoami":                           func(*http.Request) any { return object{"user_id": Bot, "device_id": "FAKE"} },
		"GET v3/profile/{user}":                           f.profile,
		"GET v3/directory/room/{alias}":                   f.resolve,
		"GET v3/sync":                                     f.sync,
		"POST v3/createRoom":                              f.createRoom,
		"POST v3/rooms/{room}/join":                       f.join,
		"GET v3/rooms/{room}/state":                       f.inRoom(state),
		"GET v3/rooms/{room}/state/m.room.encryption/":    f.inRoom(encryption),
		"GET v3/rooms/{room}/messages":                    f.inRoom(messages),
		"PUT v3/rooms/{room}/send/m.room.message/{txn}":   f.sendMessage,
		"PUT v3/rooms/{room}/send/m.reaction/{txn}":       f.inRoom(f.sendReaction),
		"PUT v3/rooms/{room}/redact/{event}/{txn}":        f.inRoom(f.redact),
		"GET v1/rooms/{room}/relations/{event}/{kind...}": f.inRoom(f.relations),
	} {
		mux.HandleFunc(strings.Replace(pattern, " ", " /_matrix/client/", 1), func(w http.ResponseWriter, r *http.Request) {
			answer := any(unknownToken)
			if strings.HasSuffix(pattern, "login") || f.authorized(r) {
				answer = h(r)
			}
			status := http.StatusOK
			if refused, ok := answer.(refusal); ok {
				status = refused.status
			}
			adaptertest.WriteJSON(w, status, answer)
		})
	}
}

func (f *Fake) authorized(r *http.Request) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.tokens[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")] && !f.Failing(adaptertest.Revoked, chat.Address{})
}

// inRoom runs h under the lock, for a room that the bot is in.
func (f *Fake) inRoom(h func(*http.Request, *room) any) handler {
	return func(r *http.Request) any {
		f.mu.Lock()
		defer f.mu.Unlock()
		if in := f.joined(chat.RoomID(r.PathValue("room"))); in != nil {
			return h(r, in)
		}
		return forbidden
	}
}

func (f *Fake) login(r *http.Request) any {
	var request struct {
		Identifier struct{ User approval.UserID }
		Password   string
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil || request.Identifier.User != Bot || request.Password != Password {
		return forbidden
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.logins++
	token := Token + strconv.Itoa(f.logins)
	f.tokens[token] = true
	return object{"user_id": Bot, "device_id": "FAKE", "access_token": token}
}

func (f *Fake) profile(r *http.Request) any {
	// A fault on all addresses is one of sending, and does not make everybody vanish.
	if user := approval.UserID(r.PathValue("user")); f.Failing(adaptertest.Refused, chat.Address{User: user}) && !f.Failing(adaptertest.Refused, chat.Address{}) {
		return notFound
	}
	return object{}
}

// resolve knows every room !name:localhost as #name:localhost.
func (f *Fake) resolve(r *http.Request) any {
	return object{"room_id": strings.Replace(r.PathValue("alias"), "#", "!", 1)}
}

func (f *Fake) createRoom(r *http.Request) any {
	var request struct {
		Invite   []approval.UserID
		IsDirect bool `json:"is_direct"`
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil || len(request.Invite) != 1 || !request.IsDirect {
		return badJSON
	}
	// The answer waits for the invited person's own server.
	if to := (chat.Address{User: request.Invite[0]}); f.Failing(adaptertest.Hang, to) && !f.Failing(adaptertest.Hang, chat.Address{}) {
		f.AttemptHTTP(r, to)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	id, made := f.create(Bot)
	made.peer, f.directs[request.Invite[0]] = request.Invite[0], id
	f.setMember(id, made.peer, made.peer, object{"membership": "join"})
	return object{"room_id": id}
}

func (f *Fake) join(r *http.Request) any {
	f.mu.Lock()
	defer f.mu.Unlock()
	id := chat.RoomID(r.PathValue("room"))
	if in := f.room(id); in != nil && in.members[Bot] == "invite" {
		f.setMember(id, Bot, Bot, object{"membership": "join"})
	} else if f.joined(id) == nil {
		return forbidden
	}
	return object{"room_id": id}
}

func state(r *http.Request, in *room) any {
	var events []object
	for user, membership := range in.members {
		events = append(events, object{"type": "m.room.member", "state_key": user, "content": object{"membership": membership}})
	}
	if in.encrypted {
		events = append(events, object{"type": "m.room.encryption", "state_key": "", "content": encryption(r, in)})
	}
	return events
}

func encryption(_ *http.Request, in *room) any {
	if in.encrypted {
		return object{"algorithm": "m.megolm.v1.aes-sha2"}
	}
	return notFound
}

func number(r *http.Request, name string) int {
	n, _ := strconv.Atoi(r.FormValue(name))
	return n
}

// between returns the last events after one position and up to another, and whether there are more.
func (in *room) between(after, upTo, limit int) (entries []entry, more bool) {
	index := func(position int) int {
		return sort.Search(len(in.events), func(i int) bool { return in.events[i].position > position })
	}
	entries = in.events[index(after):index(max(after, upTo))]
	return entries[max(0, len(entries)-limit):], len(entries) > limit
}

func eventsOf(entries []entry) []object {
	events := make([]object, len(entries))
	for i, e := range entries {
		events[i] = e.event
	}
	return events
}

// messages answers with an empty chunk before each page, as a homeserver does for events that the bot may not see.
func messages(r *http.Request, in *room) any {
	token, afterGap := strings.CutPrefix(r.FormValue("from"), "gap")
	if !afterGap {
		return object{"chunk": []object{}, "end": "gap" + token}
	}
	from, _ := strconv.Atoi(token)
	entries, more := in.between(number(r, "to"), from, number(r, "limit"))
	chunk := eventsOf(entries)
	slices.Reverse(chunk)
	if more {
		return object{"chunk": chunk, "end": strconv.Itoa(entries[0].position - 1)}
	}
	return object{"chunk": chunk}
}

func (f *Fake) sync(r *http.Request) any {
	var filter struct {
		Room struct{ Timeline struct{ Limit int } }
	}
	if json.Unmarshal([]byte(r.FormValue("filter")), &filter) != nil || filter.Room.Timeline.Limit < 1 {
		return badJSON
	}
	batch, arrived := f.batch(number(r, "since"), filter.Room.Timeline.Limit)
	if arrived == nil || number(r, "timeout") == 0 {
		return batch
	}
	ctx, detach := f.Attach(r.Context())
	defer detach()
	select {
	case <-ctx.Done():
		panic(http.ErrAbortHandler)
	case <-arrived:
	case <-time.After(time.Duration(number(r, "timeout")) * time.Millisecond):
	}
	batch, _ = f.batch(number(r, "since"), filter.Room.Timeline.Limit)
	return batch
}

// batch returns what has happened, and a channel to wait on if that is nothing.
func (f *Fake) batch(since, limit int) (object, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for act, position := range f.pending {
		if since >= position {
			delete(f.pending, act)
			f.Confirm(act)
		}
	}
	joined, invited := object{}, object{}
	for id, in := range f.rooms {
		after := since
		if in.since > since {
			after = 0 // a room that is new to the bot comes with its history
		}
		entries, more := in.between(after, f.position, limit)
		switch {
		case in.members[Bot] == "invite" && in.since > since:
			invited[string(id)] = object{"invite_state": object{"events": []object{in.arrival}}}
		case in.members[Bot] == "join" && len(entries) > 0:
			joined[string(id)] = object{"timeline": object{
				"events": eventsOf(entries), "limited": more, "prev_batch": strconv.Itoa(entries[0].position - 1),
			}}
			for _, e := range entries {
				f.pending[e.act] = f.position
			}
		}
	}
	batch := object{"next_batch": fmt.Sprint(f.position), "rooms": object{"join": joined, "invite": invited}}
	if len(joined)+len(invited) > 0 {
		return batch, nil
	}
	return batch, f.arrived.Next()
}
