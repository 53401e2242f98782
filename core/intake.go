package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat/route"
	"approvalbot/core/fault"
	"approvalbot/core/policy"
	"approvalbot/core/policy/arguments"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
	"approvalbot/core/wire"
)

// Direct is a request that asks a person whatever the allowlist would let through.
type Direct struct {
	wire.Ask
	IdempotencyKey string
	// ID is the requester's own choice of id, if it has one.
	ID       approval.ID
	Warnings []string
	// NoChats tells the operator UIs alone. Silent tells nobody, though it is still listed.
	NoChats, Silent bool
	// Unrouted lets it wait even though nobody has been asked.
	Unrouted bool
	// Remembers means that the requester keeps allow-always itself, so the gateway stores no grant.
	Remembers bool
}

// submission is anything that enters the router to be allowed or denied.
type submission struct {
	Direct
	caller auth.Caller
	query  policy.Query
	// arguments are those of a tool call, if it has any.
	arguments arguments.Values
	// dryRun wants the verdict alone. So does deferAsk, of a call that the person at the desk may answer.
	dryRun, deferAsk bool
	// session is the caller's session as it stood before the verdict. It is nil if there is none yet.
	session *store.Session
}

// Create stores a direct request and the prompts owed for it.
func (r *Router) Create(ctx context.Context, caller auth.Caller, request Direct) (*approval.Record, error) {
	query := directQuery(&request.Subject)
	if request.Kind == approval.Plugin && !request.Remembers {
		query.Digest = actionDigest(request.Subject)
	}
	ruling, err := r.submit(ctx, submission{Direct: request, caller: caller, query: query})
	return ruling.Approval, err
}

// CreateAndWait is Create, for a request that has its own ID, and then waits for its end
// without reading it back. It passes one that is pending to accepted first.
func (r *Router) CreateAndWait(ctx context.Context, caller auth.Caller, request Direct, accepted func(*approval.Record)) (*approval.Record, error) {
	w := r.hub.await(topic{id: request.ID})
	defer w.close()
	record, err := r.Create(ctx, caller, request)
	if err != nil || Ended(record) {
		return record, err
	}
	accepted(record)
	for !Ended(record) {
		select {
		case <-w.woken:
			record = &w.latest.Load().Record
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return record, nil
}

// Exec puts a command to policy, and to a person if policy says so.
func (r *Router) Exec(ctx context.Context, caller auth.Caller, exec wire.Exec, idempotencyKey string) (wire.Ruling, error) {
	if err := exec.Command.Validate(); errors.Is(err, exchange.ErrTooLong) {
		return wire.Ruling{}, fault.New(fault.TooLarge, "%v", err)
	} else if err != nil {
		return wire.Ruling{}, fault.New(fault.Invalid, "%v", err)
	}
	if exec.DryRun && caller.Scope == auth.Approve {
		caller.Scope = auth.Request // trying a command changes nothing
	}
	s := submission{caller: caller, dryRun: exec.DryRun, deferAsk: exec.DeferAsk}
	s.Subject, s.Options, s.IdempotencyKey = subjectOf(approval.Exec, exec.Caller, exec.Command.Cwd), exec.Options, idempotencyKey
	s.Command, s.Env = exec.Command.Display(), exec.Command.Env
	s.query = policy.Query{Command: &exec.Command, Facts: exec.Facts, Asking: exec.Asking}
	return r.submit(ctx, s)
}

func subjectOf(kind approval.Kind, c wire.Caller, cwd string) approval.Subject {
	return approval.Subject{Kind: kind, Agent: c.Agent, Session: c.Session, Host: c.Host, Origin: c.Origin, Context: c.Context, Cwd: cwd}
}

// errStale fails a write whose verdict rests on policy that is no longer in force.
var errStale = errors.New("policy changed while the verdict was on its way to the log")

// submit is the one way in. It judges again until the verdict is stored under the policy that gave it.
// A write has seen every other replica's, so a verdict that is stored rests on nothing revoked.
func (r *Router) submit(ctx context.Context, s submission) (wire.Ruling, error) {
	if err := admit(s.caller, &s.Subject, &s.Options); err != nil {
		return wire.Ruling{}, err
	}
	leave, err := r.workload.enter(ctx, len(s.Command)+len(s.Description)+len(s.Detail)+len(s.rawArguments()))
	if err != nil {
		return wire.Ruling{}, err
	}
	defer leave()
	if err := s.readArguments(r.settings.Load()); err != nil {
		return wire.Ruling{}, err
	}
	for {
		generation, set := r.stored.generation.Load(), r.settings.Load()
		write := func(apply func(*store.Tx) error) error {
			return r.store.Write(ctx, func(tx *store.Tx) error {
				if r.stored.isRevoked(s.caller.ID) {
					return errRevoked
				}
				if r.stored.generation.Load() != generation || r.settings.Load() != set {
					return errStale
				}
				return apply(tx)
			})
		}
		ruling, err := r.submitUnder(ctx, set, s, write)
		if !errors.Is(err, errStale) {
			return ruling, err
		}
	}
}

func (r *Router) submitUnder(ctx context.Context, set *settings, s submission, write func(func(*store.Tx) error) error) (wire.Ruling, error) {
	if s.Session != "" {
		var err error
		s.session, err = r.store.SessionByKey(ctx, s.caller.Person, s.Agent, s.Session)
		if err != nil {
			return wire.Ruling{}, err
		}
	}
	if s.session != nil && s.session.Stopped != nil {
		s.query.Freeze = stopReason(s.session.Stopped)
	}
	if err := r.stored.Thawed(); err != nil {
		s.query.Freeze = err.Error()
	}
	v, err := r.judge(set, s.caller.Person, &s.Subject, s.query)
	switch {
	case err != nil:
		return wire.Ruling{}, err
	case s.query.Direct && errors.Is(v.Unreadable, exchange.ErrTooDeep):
		return wire.Ruling{}, fault.New(fault.TooLarge, "%v", v.Unreadable)
	case !s.query.Direct:
		s.Project = v.Project
	}
	if v.Outcome == exchange.Ask && !requesterMayAllow(set, s.Kind, v, s.caller.Person) {
		v.TeamRule = true
	}
	ruling := wire.Ruling{Verdict: v, SecretEnv: set.SecretEnv}
	switch {
	case s.dryRun, s.deferAsk && v.Outcome == exchange.Ask && !v.TeamRule:
		return ruling, nil
	case v.Outcome != exchange.Ask && !s.Async && !s.query.Direct:
		event := unaskedEvent(set, &s, v)
		// The origin is left out, because only that of a request is checked.
		call := approval.Subject{Tool: s.Tool, Agent: s.Agent, Session: s.Session, Host: s.Host, Project: s.Project, Cwd: s.Cwd, Context: set.maskedContext(s.Context)}
		return ruling, write(func(tx *store.Tx) error { return logUnasked(ctx, tx, s.session, call, event) })
	}
	d, err := r.draft(ctx, set, s, v)
	if err != nil {
		return ruling, err
	}
	err = write(func(tx *store.Tx) (err error) {
		ruling.Approval, err = r.insert(ctx, tx, d)
		return err
	})
	if err != nil {
		return wire.Ruling{}, err
	}
	return ruling, nil
}

// requesterMayAllow reports whether the named approvers, if there are any, let the person who asked allow a call alone.
func requesterMayAllow(set *settings, kind approval.Kind, v exchange.Verdict, requester approval.Person) bool {
	terms := route.Terms(set.Config, v.Rules, &approval.Record{Subject: approval.Subject{Kind: kind}, RequestedBy: requester}, v.Elsewhere...)
	return !terms.Named() || terms.MetBy([]approval.Vote{{By: approval.Actor{Person: requester}}})
}

// maxLogged bounds a command in the log entry of a call that nobody was asked about.
const maxLogged = 16 << 10

func unaskedEvent(set *settings, s *submission, v exchange.Verdict) audit.Event {
	shown := set.masked(approval.Subject{Kind: s.Kind, Command: s.Command, Title: s.Title})
	event := audit.Event{
		Type: audit.PolicyDenied, Kind: s.Kind, Owner: s.caller.Person, Agent: s.Agent, Cwd: s.Cwd, Project: cmp.Or(s.Project, s.Cwd),
		Rule: v.Reason, Grants: v.Grants, Command: fmt.Sprintf("%.*s", maxLogged, shown.Summary()),
	}
	if v.Outcome == exchange.Allow {
		event.Type = audit.PolicyAllowed
	}
	return event
}

// logUnasked stores what policy made of a call that becomes no request.
// Most calls tell their session nothing new, and then it is not read again.
func logUnasked(ctx context.Context, tx *store.Tx, session *store.Session, call approval.Subject, event audit.Event) (err error) {
	if session == nil || isNews(*session, call, tx.Now) {
		session, err = enterSession(ctx, tx, event.Owner, &call)
		if err != nil {
			return err
		}
	}
	event.Session = session.ID
	return tx.Log(ctx, event, nil)
}
