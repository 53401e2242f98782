// Package gate holds what policy judges by: the rules compiled from the config,
// and the grants, approvals document and freeze that live in the store.
package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/fault"
	"approvalbot/core/mask"
	"approvalbot/core/policy"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
	"approvalbot/core/wire"
)

const (
	freezes store.Bucket[wire.Freeze] = "freeze"
	modes   store.Bucket[storedModes] = "modes"
	// only names the one value in each of those buckets.
	only = "current"
)

// storedModes is the approvals document without its allowlists, which are grants.
type storedModes struct {
	Defaults policy.Modes                      `json:"defaults,omitzero"`
	Agents   map[approval.AgentID]policy.Modes `json:"agents,omitempty"`
}

// Stored is the policy in the store, mirrored in memory by following the log.
type Stored struct {
	store *store.Store
	log   *slog.Logger

	mu sync.RWMutex
	// all has the expired and the unusable grants too, which still have to be dropped or revoked.
	all map[approval.GrantID]*approval.Grant

	grants     policy.Grants
	modes      atomic.Pointer[storedModes]
	freeze     atomic.Pointer[wire.Freeze]
	generation atomic.Int64
}

// NewStored returns an empty mirror. Pass it every event from before Load is called.
func NewStored(s *store.Store, log *slog.Logger) *Stored {
	return &Stored{store: s, log: log, all: map[approval.GrantID]*approval.Grant{}}
}

// Load fills the mirror. It reads within a write, so that no event overtakes it.
func (s *Stored) Load(ctx context.Context) error {
	return s.store.Write(ctx, func(tx *store.Tx) error {
		freeze, err := freezes.Get(ctx, tx.Reader, only)
		if err != nil {
			return err
		}
		stored, err := modes.Get(ctx, tx.Reader, only)
		if err != nil {
			return err
		}
		s.freeze.Store(freeze)
		s.modes.Store(stored)
		entries, err := store.Grants.All(ctx, tx.Reader)
		for _, entry := range entries {
			s.index(new(entry.Value))
		}
		return err
	})
}

func (s *Stored) index(grant *approval.Grant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all[grant.ID] = grant
	if err := s.grants.Add(*grant); err != nil {
		s.log.Warn("a stored grant is unusable and allows nothing", "id", grant.ID, "err", err)
	}
}

func (s *Stored) forget(id approval.GrantID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.all, id)
	s.grants.Remove(id)
}

// Apply follows one committed event.
func (s *Stored) Apply(event *audit.Event) {
	switch event.Type {
	case audit.GrantAdded:
		s.index(decode[approval.Grant](event.After))
		return // nothing that was allowed has stopped being so
	case audit.GrantRevoked:
		s.forget(decode[approval.Grant](event.Before).ID)
	case audit.PolicyChanged:
		s.modes.Store(decode[storedModes](event.After))
	case audit.Frozen:
		s.freeze.Store(decode[wire.Freeze](event.After))
	case audit.Unfrozen:
		s.freeze.Store(nil)
	default:
		return
	}
	s.generation.Add(1)
}

func decode[T any](snapshot json.RawMessage) *T {
	value := new(T)
	_ = json.Unmarshal(snapshot, value) // this package wrote it
	return value
}

// Generation changes whenever a verdict that allowed may have stopped holding.
func (s *Stored) Generation() int64 { return s.generation.Load() }

// Index returns the grants, for policy.Asker.
func (s *Stored) Index() *policy.Grants { return &s.grants }

// Modes returns what the approvals document sets for an agent.
func (s *Stored) Modes(agent approval.AgentID) policy.Modes {
	m := s.modes.Load()
	if m == nil {
		return policy.Modes{}
	}
	return m.Defaults.Merge(m.Agents[approval.EveryAgent]).Merge(m.Agents[agent])
}

// Freeze returns the freeze in force, or nil.
func (s *Stored) Freeze() *wire.Freeze { return s.freeze.Load() }

// Thawed refuses while a freeze is in force.
func (s *Stored) Thawed() error {
	f := s.Freeze()
	if f == nil {
		return nil
	}
	return fault.New(fault.Frozen, "the gateway is frozen (%s), so nothing is allowed until an owner sends /unfreeze or runs `bot unfreeze`",
		cmp.Or(f.Reason, "no reason given"))
}

// SetFrozen freezes the gateway or lifts the freeze. Any approver may stop it; only an admin restarts it.
func (s *Stored) SetFrozen(ctx context.Context, caller auth.Caller, frozen bool, reason string) error {
	scope := auth.Admin
	if frozen {
		scope = auth.Approve
	}
	if err := caller.Need(scope); err != nil {
		return err
	}
	return s.SetFrozenBy(ctx, caller.Actor(), frozen, reason)
}

// SetFrozenBy is SetFrozen for somebody in a chat, whom the caller has found to be allowed to.
func (s *Stored) SetFrozenBy(ctx context.Context, by approval.Actor, frozen bool, reason string) error {
	const maxReason = 200
	// A reason that is too long is cut, because nothing may keep a freeze from taking hold.
	reason = fmt.Sprintf("%.*s", maxReason, mask.Secrets(reason))
	return s.store.Write(ctx, func(tx *store.Tx) error {
		current, err := freezes.Get(ctx, tx.Reader, only)
		if err != nil || frozen == (current != nil) {
			return err
		}
		event := audit.Event{Type: audit.Frozen, By: &by, Reason: reason}
		if frozen {
			freeze := wire.Freeze{Reason: reason, By: by, At: tx.Now}
			event.After, err = audit.Snapshot(freeze), freezes.Put(ctx, tx, only, freeze)
		} else {
			event.Type, event.Before, err = audit.Unfrozen, audit.Snapshot(current), freezes.Delete(ctx, tx, only)
		}
		if err != nil {
			return err
		}
		tx.Seal()
		return tx.Log(ctx, event, nil)
	})
}
