package core

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/policy"
	"approvalbot/core/policy/arguments"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
)

// evidence is what policy needs, besides the record, to judge a request again. It holds no secret,
// and is kept only for as long as the request could still lead to something running.
type evidence struct {
	exchange.Asking
	// Argv and Launcher complete the record's command.
	Argv     []string           `json:"argv,omitempty"`
	Launcher exchange.Launcher  `json:"launcher,omitempty"`
	Call     *exchange.ToolCall `json:"call,omitempty"`
	// Facts are nil for a direct request, which may have a Digest instead.
	Facts  *exchange.Facts `json:"facts,omitempty"`
	Digest string          `json:"digest,omitempty"`
	// Masked means that a secret was taken out, so that a verdict on the rest may restrict but never allow.
	Masked bool `json:"masked,omitempty"`
}

// evidenceFor keeps what a submission's verdict rested on. masked is its subject as it is stored.
func (set *settings) evidenceFor(s *submission, masked *approval.Subject) json.RawMessage {
	e := evidence{Asking: s.query.Asking, Digest: s.query.Digest}
	e.NeedsPerson = set.mask.Secrets(e.NeedsPerson)
	facts, _ := s.query.Facts.(exchange.Facts) // a direct request has none
	switch {
	case s.query.Direct && e.Digest == "":
		return nil
	case s.query.Direct:
	case s.query.Command != nil:
		e.Facts, e.Launcher = &facts, s.query.Command.Launcher
		e.Masked = masked.Command != s.Command || !maps.Equal(masked.Env, s.Env)
		if e.Masked {
			// Facts are filed under the command's words, so only those that the masked words lead to are kept.
			facts = host.Survey(*e.command(masked), facts)
		} else {
			e.Argv = s.query.Command.Argv
		}
	default:
		call := *s.query.Call
		call.Paths = slices.Clone(call.Paths)
		for i, path := range call.Paths {
			call.Paths[i] = set.mask.Secrets(path)
		}
		e.Facts, e.Call, e.Masked = &facts, &call, !slices.Equal(call.Paths, s.query.Call.Paths)
		if e.Masked {
			facts = host.SurveyTool(call, facts)
		}
		if s.arguments != nil {
			shown := set.maskedArguments(s)
			call.Arguments, e.Masked = json.RawMessage(arguments.Text(shown)), e.Masked || shown.Digest() != s.arguments.Digest()
		}
	}
	return audit.Snapshot(e)
}

func (e *evidence) command(s *approval.Subject) *exchange.Command {
	command := &exchange.Command{Argv: e.Argv, Cwd: s.Cwd, Env: s.Env, Launcher: e.Launcher}
	switch {
	case e.Masked:
		command.Text = strings.ReplaceAll(s.Command, "***", "masked") // a shell would read the stars as a glob
	case len(e.Argv) == 0:
		command.Text = s.Command
	}
	return command
}

// judgeAgain gives the verdict that a stored request would get now, a freeze aside.
func (r *Router) judgeAgain(set *settings, a *store.Approval) (v exchange.Verdict, masked bool, err error) {
	var e evidence
	if len(a.Evidence) > 0 {
		if err := json.Unmarshal(a.Evidence, &e); err != nil {
			return v, false, fmt.Errorf("the evidence of request %s: %w", a.ID, err)
		}
	}
	var query policy.Query
	switch {
	case e.Facts == nil:
		query = directQuery(&a.Subject)
	case e.Call != nil:
		query = policy.Query{Call: e.Call, Title: a.Title, Facts: *e.Facts}
	default:
		query = policy.Query{Command: e.command(&a.Subject), Facts: *e.Facts}
	}
	query.Asking, query.Digest = e.Asking, e.Digest
	v, err = r.judge(set, a.Owner, &a.Subject, query)
	return v, e.Masked, err
}

// basis changes whenever an agent's requests may get another verdict or other approvers, grants aside.
func (r *Router) basis(set *settings, agent approval.AgentID) string {
	const digits = 16
	return digest(set.basis, string(audit.Snapshot(r.stored.Modes(agent))))[:digits]
}
