package core

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/config"
	"approvalbot/core/fault"
	"approvalbot/core/policy"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
	"approvalbot/core/wire"
)

const (
	freezes       store.Bucket[wire.Freeze] = "freeze"
	documentModes store.Bucket[storedModes] = "modes"
	// onlyEntry names the one value in each of those buckets.
	onlyEntry = "current"
)

// storedModes is the approvals document without its allowlists, which are grants.
type storedModes struct {
	Defaults exchange.Modes                      `json:"defaults,omitzero"`
	Agents   map[approval.AgentID]exchange.Modes `json:"agents,omitempty"`
}

// mirror holds in memory the part of policy that lives in the store. It keeps up by following the log.
type mirror struct {
	log *slog.Logger

	mu sync.RWMutex
	// all has the expired and the unusable grants too, which still have to be dropped or revoked.
	all map[approval.GrantID]*approval.Grant
	// revoked lets a call that is already under way find out that its token has gone.
	revoked map[auth.TokenID]bool
	members map[approval.Person]config.Member

	index  policy.Grants
	modes  atomic.Pointer[storedModes]
	freeze atomic.Pointer[wire.Freeze]
	// generation changes whenever a verdict that allowed may have stopped holding.
	generation atomic.Int64
}

// newMirror returns an empty mirror. Pass it every event from before load is called.
func newMirror(log *slog.Logger) *mirror {
	return &mirror{log: log, all: map[approval.GrantID]*approval.Grant{}, revoked: map[auth.TokenID]bool{}, members: map[approval.Person]config.Member{}}
}

// load fills the mirror. It reads within a write, so that no event overtakes it.
func (s *mirror) load(ctx context.Context, from *store.Store) error {
	return from.Write(ctx, func(tx *store.Tx) error {
		freeze, err := freezes.Get(ctx, tx.Reader, onlyEntry)
		if err != nil {
			return err
		}
		stored, err := documentModes.Get(ctx, tx.Reader, onlyEntry)
		if err != nil {
			return err
		}
		s.freeze.Store(freeze)
		s.modes.Store(stored)
		revoked, err := revokedTokens.All(ctx, tx.Reader)
		if err != nil {
			return err
		}
		for _, entry := range revoked {
			s.revoke(auth.TokenID(entry.Name))
		}
		people, err := members.Values(ctx, tx.Reader)
		if err != nil {
			return err
		}
		for _, member := range people {
			s.setMember(member)
		}
		grants, err := store.Grants.Values(ctx, tx.Reader)
		for _, grant := range grants {
			s.remember(&grant)
		}
		return err
	})
}

func (s *mirror) remember(grant *approval.Grant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all[grant.ID] = grant
	if err := s.index.Add(*grant); err != nil {
		s.log.Warn("a stored grant is unusable and allows nothing", "id", grant.ID, "err", err)
	}
}

func (s *mirror) forget(id approval.GrantID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.all, id)
	s.index.Remove(id)
}

// grant returns the grant with an id if it is in force, or nil.
func (s *mirror) grant(id approval.GrantID, now time.Time) *approval.Grant {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if grant := s.all[id]; grant != nil && !expired(*grant, now) {
		return grant
	}
	return nil
}

// grants returns those of the ids' grants that are in force.
func (s *mirror) grants(ids []approval.GrantID) []*approval.Grant {
	var found []*approval.Grant
	now := time.Now()
	for _, id := range ids {
		if grant := s.grant(id, now); grant != nil {
			found = append(found, grant)
		}
	}
	return found
}

func (s *mirror) setMember(member config.Member) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.members[member.Name] = member
}

// people returns the invited and the removed, by name.
func (s *mirror) people() []config.Member {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.SortedFunc(maps.Values(s.members), func(a, b config.Member) int { return cmp.Compare(a.Name, b.Name) })
}

func (s *mirror) revoke(id auth.TokenID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.revoked[id] = true
}

func (s *mirror) isRevoked(id auth.TokenID) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.revoked[id]
}

// apply follows one committed event.
func (s *mirror) apply(event *audit.Event) {
	switch event.Type {
	case audit.GrantAdded:
		s.remember(fromSnapshot[approval.Grant](event.After))
		return // nothing that was allowed has stopped being so
	case audit.GrantRevoked:
		s.forget(fromSnapshot[approval.Grant](event.Before).ID)
	case audit.TokenRevoked:
		s.revoke(revokedID(event))
	case audit.PersonInvited, audit.PersonLinked, audit.PersonRemoved:
		s.setMember(*fromSnapshot[config.Member](event.After))
	case audit.PolicyChanged:
		s.modes.Store(fromSnapshot[storedModes](event.After))
	case audit.Frozen:
		s.freeze.Store(fromSnapshot[wire.Freeze](event.After))
	case audit.Unfrozen:
		s.freeze.Store(nil)
	default:
		return
	}
	s.generation.Add(1)
}

func fromSnapshot[T any](snapshot json.RawMessage) *T {
	value := new(T)
	_ = json.Unmarshal(snapshot, value) // this package wrote it
	return value
}

// Modes returns what the approvals document sets for an agent.
func (s *mirror) Modes(agent approval.AgentID) exchange.Modes {
	m := s.modes.Load()
	if m == nil {
		return exchange.Modes{}
	}
	return m.Defaults.Merge(m.Agents[approval.EveryAgent]).Merge(m.Agents[agent])
}

// Freeze returns the freeze in force, or nil.
func (s *mirror) Freeze() *wire.Freeze { return s.freeze.Load() }

// Thawed refuses while a freeze is in force.
func (s *mirror) Thawed() error {
	f := s.Freeze()
	if f == nil {
		return nil
	}
	return fault.New(fault.Frozen, "the gateway is frozen (%s), so nothing is allowed until an owner sends /unfreeze or runs `bot unfreeze`",
		cmp.Or(f.Reason, "no reason given"))
}
