package matrix

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"golang.org/x/sync/semaphore"
	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"approvalbot/core/chat"
)

// The kinds of stored value.
const (
	directOf = "dm"   // by user: the room in which to write to them
	peerOf   = "peer" // by room: the user whose direct chat it was made as
)

// room is a room's state. It is read from the homeserver for each message, so
// that a stale copy cannot send clear text or reach somebody who has just come in.
type room struct {
	id        id.RoomID
	encrypted bool
	// members have joined or are invited. A plain group room needs none.
	members map[id.UserID]event.Membership
}

func (s *session) readRoom(ctx context.Context, roomID id.RoomID) (room, error) {
	state, err := s.client.State(ctx, roomID)
	if err != nil {
		return room{}, err
	}
	r := room{id: roomID, encrypted: state[event.StateEncryption][""] != nil, members: map[id.UserID]event.Membership{}}
	for user, evt := range state[event.StateMember] {
		if m := membership(&evt.Content); m.IsInviteOrJoin() {
			r.members[id.UserID(user)] = m
		}
	}
	return r, nil
}

func membership(content *event.Content) event.Membership {
	if content == nil {
		return ""
	}
	text, _ := content.Raw["membership"].(string)
	return event.Membership(text)
}

// readGroup leaves the member list, which may be huge, to encrypted rooms.
func (s *session) readGroup(ctx context.Context, roomID id.RoomID) (room, error) {
	err := s.client.StateEvent(ctx, roomID, event.StateEncryption, "", &struct{}{})
	switch {
	case errors.Is(err, mautrix.MNotFound):
		return room{id: roomID}, nil
	case err != nil:
		return room{}, explain(err, roomID)
	}
	return s.readRoom(ctx, roomID)
}

func explain(err error, roomID id.RoomID) error {
	if errors.Is(err, mautrix.MForbidden) {
		return fmt.Errorf("%w; invite the bot to %s and let it post there", err, roomID)
	}
	return err
}

// readDirect returns the room if the bot and the user have it to themselves, or a zero room.
func (s *session) readDirect(ctx context.Context, roomID id.RoomID, user id.UserID) (room, error) {
	if roomID == "" {
		return room{}, nil
	}
	r, err := s.readRoom(ctx, roomID)
	if err != nil && !hasStatus(err, http.StatusForbidden) && !errors.Is(err, mautrix.MNotFound) {
		return room{}, err
	}
	if len(r.members) != 2 || r.members[user] == "" || r.members[s.client.UserID] != event.MembershipJoin {
		return room{}, nil
	}
	return r, nil
}

func (s *session) findDirect(ctx context.Context, user id.UserID) (room, error) {
	stored, err := s.Storage.Get(ctx, s.key(directOf, string(user)))
	if err != nil {
		return room{}, err
	}
	return s.readDirect(ctx, id.RoomID(stored), user)
}

// direct returns the private room with a user, and makes one if there is none.
func (s *session) direct(ctx context.Context, user id.UserID) (room, error) {
	if r, err := s.findDirect(ctx, user); err != nil || r.id != "" {
		return r, err
	}
	held, _ := s.creating.LoadOrStore(user, semaphore.NewWeighted(1))
	creating := held.(*semaphore.Weighted)
	if err := creating.Acquire(ctx, 1); err != nil {
		return room{}, err
	}
	defer creating.Release(1)
	if r, err := s.findDirect(ctx, user); err != nil || r.id != "" {
		return r, err
	}
	if err := s.checkUser(ctx, user); err != nil {
		return room{}, err
	}

	request := &mautrix.ReqCreateRoom{Preset: "trusted_private_chat", IsDirect: true, Invite: []id.UserID{user}}
	if s.cipher != nil {
		request.InitialState = []*event.Event{{
			Type:     event.StateEncryption,
			StateKey: new(""),
			Content:  event.Content{Parsed: &event.EncryptionEventContent{Algorithm: id.AlgorithmMegolmV1}},
		}}
	}
	created, err := s.client.CreateRoom(ctx, request)
	if err != nil {
		return room{}, fmt.Errorf("starting a direct chat with %s: %w", user, err)
	}
	if err := s.Storage.Put(ctx, s.key(peerOf, string(created.RoomID)), []byte(user)); err != nil {
		return room{}, err
	}
	if err := s.adopt(ctx, created.RoomID, user); err != nil {
		return room{}, err
	}
	// The homeserver may have turned encryption on unasked.
	return s.readRoom(ctx, created.RoomID)
}

// adopt makes a room the one in which the bot writes to a user.
func (s *session) adopt(ctx context.Context, roomID id.RoomID, user id.UserID) error {
	return s.PutIfChanged(ctx, s.key(directOf, string(user)), string(roomID))
}

// checkUser catches a mistyped id, which a homeserver would invite without complaint.
// Profiles may be hidden or absent on other servers, so only our own can say no.
func (s *session) checkUser(ctx context.Context, user id.UserID) error {
	if user == s.client.UserID {
		return chat.Permanent(fmt.Errorf("%s is the bot itself; give the bot an account of its own", user))
	}
	if user.Homeserver() != s.client.UserID.Homeserver() {
		return nil
	}
	if _, err := s.client.GetProfile(ctx, user); errors.Is(err, mautrix.MNotFound) {
		// Synapse says the same of a user whose profile is empty.
		return chat.Permanent(fmt.Errorf("the homeserver has no profile for %s; check the id, or give that account a display name", user))
	}
	return nil
}

// writable refuses a room in which the bot could only send clear text.
func (s *session) writable(r room) error {
	if r.encrypted && s.cipher == nil {
		return chat.Permanent(fmt.Errorf("room %s is encrypted: %w", r.id, whyNoCipher()))
	}
	return nil
}

func whyNoCipher() error {
	if canEncrypt {
		return errors.New("set encryption: true for this Matrix account")
	}
	return fmt.Errorf("%w and set encryption: true", errNoEncryption)
}

func (a *adapter) Probe(ctx context.Context, to chat.Address) error {
	client, err := a.authenticate(ctx)
	if err != nil {
		return a.failure(err)
	}
	// As in Login, the keys are left alone.
	s := &session{adapter: a, client: client}
	return a.failure(s.probe(ctx, to), chat.Secret(client.AccessToken))
}

func (s *session) probe(ctx context.Context, to chat.Address) (err error) {
	var r room
	if to.Direct() {
		r, err = s.findDirect(ctx, id.UserID(to.User))
		if err == nil && r.id == "" {
			return s.checkUser(ctx, id.UserID(to.User))
		}
	} else {
		r, err = s.readRoom(ctx, id.RoomID(to.Room))
		if err == nil && r.members[s.client.UserID] != event.MembershipJoin {
			return chat.Permanent(fmt.Errorf("the bot is not in %s; invite it", to.Room))
		}
	}
	if err != nil || s.config.Encryption {
		return explain(err, id.RoomID(to.Room))
	}
	return s.writable(r)
}
