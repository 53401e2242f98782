package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat/route"
	"approvalbot/core/fault"
	"approvalbot/core/policy"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
	"approvalbot/core/wire"
)

// question is something for policy to judge.
type question struct {
	subject approval.Subject
	options wire.Options
	key     string
	dryRun  bool
	query   policy.Query
}

func subjectOf(kind approval.Kind, c wire.Caller, cwd string) approval.Subject {
	return approval.Subject{Kind: kind, Agent: c.Agent, Session: c.Session, Host: c.Host, Origin: c.Origin, Cwd: cwd}
}

// Exec puts a command to policy, and to a person if policy says so.
func (r *Router) Exec(ctx context.Context, caller auth.Caller, exec wire.Exec, idempotencyKey string) (wire.Ruling, error) {
	if err := exec.Command.Validate(); errors.Is(err, policy.ErrTooLong) {
		return wire.Ruling{}, fault.New(fault.TooLarge, "%v", err)
	} else if err != nil {
		return wire.Ruling{}, fault.New(fault.Invalid, "%v", err)
	}
	q := question{subject: subjectOf(approval.Exec, exec.Caller, exec.Command.Cwd), options: exec.Options, key: idempotencyKey, dryRun: exec.DryRun}
	q.subject.Command, q.subject.Env = exec.Command.Display(), exec.Command.Env
	q.query = policy.Query{Command: &exec.Command, Facts: exec.Facts, Asking: exec.Asking}
	if exec.DryRun && caller.Scope == auth.Approve {
		caller.Scope = auth.Request // trying a command changes nothing
	}
	return r.rule(ctx, caller, q)
}

// Tool is Exec for an agent's tool call.
func (r *Router) Tool(ctx context.Context, caller auth.Caller, tool wire.Tool, idempotencyKey string) (wire.Ruling, error) {
	q := question{subject: subjectOf(approval.Plugin, tool.Caller, tool.Call.Cwd), options: tool.Options, key: idempotencyKey}
	s := &q.subject
	s.Tool, s.Title, s.Description, s.Detail, s.Severity = tool.Call.Name, tool.Title, tool.Description, tool.Detail, tool.Severity
	q.query = policy.Query{Call: &tool.Call, Title: tool.Title, Facts: tool.Facts, Asking: tool.Asking}
	return r.rule(ctx, caller, q)
}

var errStale = errors.New("policy changed while the verdict was on its way to the log")

// guard fails a write that rests on a policy no longer in force.
type guard func() error

// underCurrent repeats try until its write has passed the guard. A write has seen
// every other replica's, so a verdict that passes rests on nothing revoked.
func underCurrent[T any](r *Router, try func(*settings, guard) (T, error)) (T, error) {
	for {
		generation := r.stored.Generation()
		result, err := try(r.settings.Load(), func() error {
			if r.stored.Generation() != generation {
				return errStale
			}
			return nil
		})
		if !errors.Is(err, errStale) {
			return result, err
		}
	}
}

func (r *Router) rule(ctx context.Context, caller auth.Caller, q question) (wire.Ruling, error) {
	if err := admit(caller, &q.subject, &q.options); err != nil {
		return wire.Ruling{}, err
	}
	return underCurrent(r, func(set *settings, current guard) (wire.Ruling, error) {
		return r.ruleOnce(ctx, set, caller, q, current)
	})
}

func (r *Router) ruleOnce(ctx context.Context, set *settings, caller auth.Caller, q question, current guard) (wire.Ruling, error) {
	v, terms, err := r.verdict(set, q)
	ruling := wire.Ruling{Verdict: v, SecretEnv: set.SecretEnv}
	if err != nil || q.dryRun {
		return ruling, err
	}
	if v.Outcome != policy.Ask && !q.options.Async {
		return ruling, r.logVerdict(ctx, set, q.subject, v, current)
	}
	q.subject.Project = v.Project
	if v.Binding != nil {
		q.subject.Env = v.Binding.Command.Env
	}
	d, err := r.draft(ctx, set, caller, q.subject, q.options, v)
	if err != nil {
		return ruling, err
	}
	d.key, d.template.Terms = scopedKey(caller, q.subject.Agent, q.key), terms
	if err := d.offer(q.options.AllowedDecisions, len(v.Offers) > 0); err != nil {
		return ruling, err
	}
	switch v.Outcome {
	case policy.Allow:
		d.settle = &ending{decision: approval.AllowOnce, cause: approval.ByPolicy, grants: v.Grants}
	case policy.Deny:
		d.settle = &ending{decision: approval.Deny, cause: approval.ByPolicy, comment: v.Reason}
	default:
		if routed, err := r.plan(ctx, d, true); err != nil {
			return ruling, err
		} else if !routed {
			d.fallBack(v.Fallback)
		}
	}
	ruling.Approval, err = r.commit(ctx, d, current)
	return ruling, err
}

// verdict is policy's, unless a freeze is in force.
func (r *Router) verdict(set *settings, q question) (policy.Verdict, *approval.Terms, error) {
	if err := r.stored.Thawed(); err != nil {
		return policy.Verdict{Reason: err.Error()}, nil, nil //nolint:nilerr // a freeze is a verdict, not a failure
	}
	rules, err := set.rules.For(q.subject.Agent)
	if err != nil {
		return policy.Verdict{}, nil, err
	}
	q.query.Stored = r.stored.Modes(q.subject.Agent)
	q.query.Asker = policy.Asker{Session: q.subject.Session, Now: time.Now(), Grants: r.stored.Index()}
	v := rules.Judge(q.query)
	return set.maskedVerdict(v), route.Terms(set.Config, v.Rules, q.query.Now.UTC()), nil
}

// maxLogged bounds a command in the log entry of a call that nobody was asked about.
const maxLogged = 16 << 10

func (r *Router) logVerdict(ctx context.Context, set *settings, s approval.Subject, v policy.Verdict, current guard) error {
	event := audit.Event{
		Type: audit.PolicyDenied, Kind: s.Kind, Agent: s.Agent, Cwd: s.Cwd, Rule: v.Reason, Grants: v.Grants,
		Command: fmt.Sprintf("%.*s", maxLogged, set.mask.Secrets(s.Summary())),
	}
	if v.Outcome == policy.Allow {
		event.Type = audit.PolicyAllowed
	}
	return r.Store.Write(ctx, func(tx *store.Tx) error {
		if err := current(); err != nil {
			return err
		}
		return tx.Log(ctx, event, nil)
	})
}

// sighting is what policy can say of a direct request, for which it has no facts.
type sighting struct {
	// refusal is set when no person may allow it.
	refusal  string
	terms    *approval.Terms
	fallback policy.Outcome
	// always means that allow-always may be offered.
	always bool
}

func (r *Router) sight(set *settings, s *approval.Subject, now time.Time) (sighting, error) {
	rules, err := set.rules.For(s.Agent)
	if err != nil {
		return sighting{}, err
	}
	query := policy.Query{Direct: true, Title: s.Title, Project: s.Project, Stored: r.stored.Modes(s.Agent)}
	if s.Kind == approval.Exec {
		query.Command = &policy.Command{Text: s.Command, Cwd: filepath.Join("/", s.Cwd), Launcher: policy.ByAgent}
	} else {
		query.Call = &policy.ToolCall{Name: cmp.Or(s.Tool, s.Title), Cwd: s.Cwd}
	}
	v := rules.Judge(query)
	if errors.Is(v.Unreadable, policy.ErrTooDeep) {
		return sighting{}, fault.New(fault.TooLarge, "%v", v.Unreadable)
	}
	seen := sighting{terms: route.Terms(set.Config, v.Rules, now), always: v.Always, fallback: v.Fallback}
	if v.Outcome == policy.Deny {
		seen.refusal = set.mask.Shortened(v.Reason)
	}
	return seen, nil
}
