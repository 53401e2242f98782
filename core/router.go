// Package core is the approval router. Every surface translates to its methods, and none reaches past it.
//
// A request has one way in, submit, and one way out of pending, end. Each change is stored in
// one write with its log entry and the messages that it owes. Whether somebody may answer is
// checked inside that write, under the policy, people and tokens in force at that moment.
package core

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/config"
	"approvalbot/core/mask"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
	"approvalbot/core/wire"
	"approvalbot/internal/alarm"
)

// Options connect a Router to the rest of the gateway.
type Options struct {
	Store *store.Store
	Log   *slog.Logger
	// StateDir is protected from commands and tools, like the config.
	StateDir string
	Version  string
	// Accounts returns the chat accounts' health.
	Accounts func() []wire.AccountHealth
}

// Router is safe for concurrent use. Its refusals are of type *fault.Error.
type Router struct {
	Log     *slog.Logger
	Version string

	store          *store.Store
	stateDir       string
	accounts       func() []wire.AccountHealth
	settings       atomic.Pointer[settings]
	stored         *mirror
	hub            *hub
	workload       workload
	presence       presence
	expiry         alarm.Alarm
	questionExpiry alarm.Alarm
	// installing keeps a reload and a change of people from undoing each other.
	installing sync.Mutex
	// changed wakes followLoop.
	changed chan struct{}
	started time.Time
}

// settings are a config and what is derived from it. A call works with one throughout.
type settings struct {
	*config.Config
	rules *Rulebook
	mask  *mask.Masker
	// admin is configTokens as this config left it, which spares its calls a read.
	admin map[string]auth.Token
	// fileBasis stands for all in the file that says what passes and who may answer, and basis for that and the stored people.
	fileBasis, basis string
}

// New returns a router with no config yet. Its owner passes every commit to
// Committed, and then calls Configure and Run.
func New(o Options) *Router {
	return &Router{
		Log: o.Log, Version: o.Version, store: o.Store, stateDir: o.StateDir, accounts: o.Accounts,
		stored: newMirror(o.Log), hub: newHub(), workload: newWorkload(), started: time.Now().UTC(),
		changed:  make(chan struct{}, 1),
		presence: presence{replica: store.ReplicaID(rand.Text()), left: make(chan struct{}, 1)},
	}
}

// Configure puts a config in force, for the waiting requests too, and logs how its policy differs from the last.
// After an error the old one stays.
func (r *Router) Configure(ctx context.Context, cfg *config.Config) error {
	rules, err := NewRulebook(cfg, r.stateDir, r.Log)
	if err != nil {
		return err
	}
	secrets := make([]string, len(cfg.Secrets))
	for i, secret := range cfg.Secrets {
		secrets[i] = string(secret)
	}
	cfg = cfg.WithMembers(nil) // the file's alone, even if it has been in force before
	view := viewOf(cfg)
	next := &settings{Config: cfg, rules: rules, mask: mask.New(secrets...), fileBasis: digest(r.Version, string(view), fmt.Sprint(cfg.Persons))}
	if r.settings.Load() == nil {
		if err := cmp.Or(r.stored.load(ctx, r.store), r.loadPresence(ctx)); err != nil {
			return err
		}
	}
	err = r.store.Write(ctx, func(tx *store.Tx) (err error) {
		if err := logConfig(ctx, tx, view); err != nil {
			return err
		}
		next.admin, err = setConfigToken(ctx, tx, string(cfg.Gateway.Auth.Token))
		return err
	})
	if err != nil {
		return err
	}
	r.install(next)
	if err := r.review(ctx); err != nil {
		alarm.Poke(r.changed) // followLoop tries again, and reports the cause
	}
	return nil
}

// install puts settings in force together with the stored people.
// With nil it renews the people in the settings that are in force, if any are.
func (r *Router) install(next *settings) {
	r.installing.Lock()
	defer r.installing.Unlock()
	next = cmp.Or(next, r.settings.Load())
	if next == nil {
		return
	}
	merged, people := *next, r.stored.people()
	merged.Config, merged.basis = next.WithMembers(people), digest(next.fileBasis, string(audit.Snapshot(people)))
	r.settings.Store(&merged)
}

// Config returns the config in force, with invited people added and removed ones taken out.
func (r *Router) Config() *config.Config { return r.settings.Load().Config }

// Modes returns what the approvals document sets for an agent.
func (r *Router) Modes(agent approval.AgentID) exchange.Modes { return r.stored.Modes(agent) }

// Run does the router's background work until ctx ends.
func (r *Router) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	tasks.Go(func() { r.expiry.Run(ctx, func() time.Time { return r.expireDue(ctx) }) })
	tasks.Go(func() { r.questionExpiry.Run(ctx, func() time.Time { return r.expireQuestions(ctx) }) })
	tasks.Go(func() { r.followLoop(ctx) })
	tasks.Go(func() { r.presenceLoop(ctx) })
	tasks.Go(func() { r.stopExpecting(ctx) })
	tasks.Wait()
}

// followLoop does what a change to the stored policy or tokens leaves to a running gateway, whichever process made it.
func (r *Router) followLoop(ctx context.Context) {
	for {
		err := r.store.Write(ctx, func(tx *store.Tx) error { return r.announceTokens(ctx, tx) })
		err = errors.Join(err, r.review(ctx))
		var retry <-chan time.Time
		if err != nil && ctx.Err() == nil {
			r.Log.Warn("cannot announce new tokens or revise the waiting requests", "err", err)
			retry = time.After(expiryCheck)
		}
		select {
		case <-r.changed:
		case <-retry:
		case <-ctx.Done():
			return
		}
	}
}

// Committed wakes whoever waits for a commit. It does not block.
func (r *Router) Committed(commit store.Commit) {
	for _, change := range commit.Changes {
		r.stored.apply(change.Event)
		switch {
		case change.Type == audit.TokenCreated, change.Type == audit.PolicyChanged:
			alarm.Poke(r.changed)
		case change.Type == audit.PersonInvited, change.Type == audit.PersonLinked, change.Type == audit.PersonRemoved:
			r.install(nil)
			alarm.Poke(r.changed)
		case change.Type == audit.TokenRevoked:
			r.hub.evict(revokedID(change.Event))
			alarm.Poke(r.changed)
		case change.Type == audit.Requested && change.Approval != nil:
			r.expiry.SetBy(change.Approval.ExpiresAt)
		case change.Question != nil && change.Question.ResolvedAt.IsZero():
			r.questionExpiry.SetBy(change.Question.Due())
		}
	}
	// Another replica's commits can arrive before the first config. Nobody is waiting yet.
	if r.settings.Load() == nil {
		return
	}
	// Waiters wake last, so that one whose token this commit revokes hears nothing of it.
	for _, change := range commit.Changes {
		r.hub.publish(change, r.audienceOfChange(change))
	}
}

// Status reports the gateway's health.
func (r *Router) Status(ctx context.Context) (wire.Status, error) {
	return r.status(ctx, r.store.Reader)
}

func (r *Router) status(ctx context.Context, reader store.Reader) (status wire.Status, err error) {
	status = wire.Status{Version: r.Version, StartedAt: r.started, Accounts: r.accounts()}
	status.Pending, err = reader.CountPending(ctx)
	if err != nil {
		return status, err
	}
	status.Owed, err = reader.CountOwed(ctx, time.Now())
	if err != nil {
		return status, err
	}
	status.Freeze = r.stored.Freeze()
	return status, nil
}

// digest hashes parts so that no two lists of parts give the same input.
func digest(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}

// about starts a log entry that can be read without the request beside it.
func about(kind audit.Type, r *approval.Record) audit.Event {
	return audit.Event{Type: kind, Kind: r.Kind, Owner: r.Owner, Agent: r.Agent, Command: r.Summary(), Cwd: r.Cwd, Rule: r.Why}
}
