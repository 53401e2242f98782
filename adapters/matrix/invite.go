package matrix

import (
	"context"
	"fmt"
	"slices"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/event"
	"maunium.net/go/mautrix/id"

	"approvalbot/core/approval"
)

// joinPolicy says whose invitations the bot accepts. The zero value accepts
// those of the people whom the config names.
type joinPolicy string

const (
	joinAlways joinPolicy = "always"
	joinListed joinPolicy = "allowlist"
	joinNever  joinPolicy = "off"

	maxJoinAttempts = 5
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *joinPolicy) UnmarshalText(text []byte) error {
	*p = joinPolicy(text)
	if *p != joinAlways && *p != joinListed && *p != joinNever {
		return fmt.Errorf("%q is not one of %q, %q and %q", text, joinAlways, joinListed, joinNever)
	}
	return nil
}

type invitation struct {
	from     id.UserID
	direct   bool
	attempts int
}

func (s *session) noteInvitations(waiting map[id.RoomID]*invitation, batch *mautrix.RespSync) {
	for roomID, invited := range batch.Rooms.Invite {
		if invited == nil {
			continue
		}
		// The real invitation comes last, after whatever state its sender chose to show.
		for _, evt := range invited.State.Events {
			if evt != nil && isMember(evt) && *evt.StateKey == string(s.client.UserID) && membership(&evt.Content) == event.MembershipInvite {
				direct, _ := evt.Content.Raw["is_direct"].(bool)
				waiting[roomID] = &invitation{from: evt.Sender, direct: direct}
			}
		}
	}
}

// accept leaves in waiting those worth another try. A room that cannot be joined,
// perhaps because its server is down, must not stop the bot from hearing the others.
func (s *session) accept(ctx context.Context, waiting map[id.RoomID]*invitation) {
	for roomID, inv := range waiting {
		err := s.join(ctx, roomID, inv)
		if err != nil {
			s.warn("could not accept an invitation", roomID, err)
		}
		inv.attempts++
		if err == nil || inv.attempts == maxJoinAttempts || s.isPermanent(err) {
			delete(waiting, roomID)
		}
	}
}

func (s *session) join(ctx context.Context, roomID id.RoomID, inv *invitation) error {
	allowed, err := s.mayJoin(ctx, roomID, inv.from)
	if err != nil {
		return err
	}
	if !allowed {
		s.Log.Info("ignored an invitation that autoJoin does not cover", "room", string(roomID), "from", string(inv.from))
		return nil
	}
	if inv.direct {
		if err := s.Storage.Put(ctx, s.key(peerOf, string(roomID)), []byte(inv.from)); err != nil {
			return err
		}
	}
	_, err = s.client.JoinRoomByID(ctx, roomID)
	return err
}

func (s *session) mayJoin(ctx context.Context, roomID id.RoomID, from id.UserID) (bool, error) {
	if s.config.AutoJoin == "" {
		return slices.Contains(s.trusted, approval.UserID(from)), nil
	}
	if s.config.AutoJoin != joinListed {
		return s.config.AutoJoin == joinAlways, nil
	}
	if slices.Contains(s.config.AutoJoinAllowlist, "*") || slices.Contains(s.config.AutoJoinAllowlist, string(roomID)) {
		return true, nil
	}
	var failed error
	for _, entry := range s.config.AutoJoinAllowlist {
		if entry[0] != '#' {
			continue
		}
		// The homeserver is asked, because a room can claim any alias for itself.
		resolved, err := s.client.ResolveAlias(ctx, id.RoomAlias(entry))
		if err != nil {
			failed = fmt.Errorf("looking up %s: %w", entry, err)
		} else if resolved != nil && resolved.RoomID == roomID {
			return true, nil
		}
	}
	return false, failed
}
