package core

import (
	"context"
	"encoding/json"
	"log/slog"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/config"
	"approvalbot/core/fault"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
)

// restores holds, as lastRestored, the Seq of the newest request that came out of a backup.
const restores store.Bucket[int64] = "restored"

const (
	lastRestored   = "through"
	restoredReason = "the store was restored from a backup"
)

// Revocations are the tokens, grants and people that a log shows were taken back.
type Revocations struct {
	tokens map[auth.TokenID]bool
	grants map[approval.GrantID]bool
	// people holds the last state of everybody who was ever removed, since a new invitation does not bring their links back.
	people map[approval.Person]*config.Member
}

// ReadRevocations returns what it could read, even with an error.
func ReadRevocations(ctx context.Context, log *store.View) (Revocations, error) {
	found := Revocations{map[auth.TokenID]bool{}, map[approval.GrantID]bool{}, map[approval.Person]*config.Member{}}
	_, err := log.Events(ctx, time.Time{}, time.Time{}, func(row audit.Row) error {
		var event audit.Event
		_ = json.Unmarshal(row.Body, &event) // one damaged entry must not hide the later ones
		switch event.Type {
		case audit.TokenRevoked:
			found.tokens[revokedID(&event)] = true
		case audit.PersonInvited, audit.PersonLinked, audit.PersonRemoved:
			if event.Type == audit.PersonRemoved || found.people[event.Owner] != nil {
				found.people[event.Owner] = fromSnapshot[config.Member](event.After)
			}
		case audit.GrantAdded, audit.GrantRevoked:
			for _, id := range event.Grants {
				found.grants[id] = event.Type == audit.GrantRevoked
			}
		}
		return nil
	})
	return found, err
}

// Restoration counts what CloseRestored took away.
type Restoration struct {
	Cancelled int `json:"cancelled"`
	Revoked   int `json:"revoked"`
}

// CloseRestored makes safe a store that has gone back in time, before a gateway opens it.
// Since the backup, its pending requests may have been decided, its allowances and invitations used and its
// policy tightened. So none of them counts any more, and it is frozen until an owner has looked.
func CloseRestored(ctx context.Context, s *store.Store, log *slog.Logger, by approval.Actor, since Revocations) (done Restoration, err error) {
	r := New(Options{Store: s, Log: log})
	err = s.Write(ctx, func(tx *store.Tx) error {
		if err := tx.Log(ctx, audit.Event{Type: audit.Restored, By: &by}, nil); err != nil {
			return err
		}
		if err := invitations.DeleteFunc(ctx, tx, func(invitation) bool { return true }); err != nil {
			return err
		}
		for _, member := range since.people {
			change := audit.PersonInvited
			if member.Removed {
				change = audit.PersonRemoved
			}
			if err := putMember(ctx, tx, change, *member, by); err != nil {
				return err
			}
		}
		if err := closeUnresolved(ctx, tx, 0, approval.Withdrawn, anyQuestion); err != nil {
			return err
		}
		newest, err := tx.Approvals(ctx, store.Filter{Limit: 1})
		if len(newest) == 0 {
			return err
		}
		done.Cancelled, err = cancelPending(ctx, tx, func(*store.Approval) bool { return true }, ending{cause: approval.Withdrawn, by: &by, comment: restoredReason})
		if err != nil {
			return err
		}
		return restores.Put(ctx, tx, lastRestored, newest[0].Seq)
	})
	if err == nil {
		done.Revoked, err = r.revokeAgain(ctx, by, since)
	}
	if err == nil {
		err = r.setFrozen(ctx, by, true, restoredReason)
	}
	return done, err
}

func (r *Router) revokeAgain(ctx context.Context, by approval.Actor, since Revocations) (count int, err error) {
	tally := func(err error) error {
		if err == nil {
			count++
		} else if fault.CodeOf(err) != fault.NotFound {
			return err
		}
		return nil
	}
	for id := range since.tokens {
		if _, err := (Admin{Store: r.store, By: by}).RevokeToken(ctx, string(id)); tally(err) != nil {
			return count, err
		}
	}
	for id, revoked := range since.grants {
		if !revoked {
			continue
		}
		if _, err := r.revokeGrant(ctx, id, by, func(*approval.Grant) error { return nil }); tally(err) != nil {
			return count, err
		}
	}
	return count, nil
}

func checkNotRestored(ctx context.Context, tx *store.Tx, a *store.Approval) error {
	through, err := restores.Get(ctx, tx.Reader, lastRestored)
	if through != nil && a.Seq <= *through {
		return fault.New(fault.Conflict, "request %s may have been redeemed before %s; ask again", a.ID.Short(), restoredReason)
	}
	return err
}
