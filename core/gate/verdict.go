package gate

import (
	"fmt"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat/route"
	"approvalbot/core/policy"
)

// Case is something to judge. With people set, its verdict must not allow.
type Case func(rules *Rules, asker policy.Asker, people bool) policy.Verdict

// Command is the Case of a command, under the modes that the approvals document sets.
func Command(command policy.Command, host policy.Host, stored policy.Modes) Case {
	return func(rules *Rules, asker policy.Asker, people bool) policy.Verdict {
		query := policy.Query{Command: command, Asker: asker, Stored: stored}
		if people {
			query.Stored.Ask = policy.AskAlways
		}
		return rules.Judge(query, host)
	}
}

// Tool is the Case of an agent's tool call.
func Tool(call policy.ToolCall, host policy.Host) Case {
	return func(rules *Rules, asker policy.Asker, people bool) policy.Verdict {
		v := rules.JudgeTool(policy.ToolQuery{Call: call, Asker: asker}, host)
		if people && v.Outcome == policy.Allow {
			v.Outcome = policy.Ask
		}
		return v
	}
}

// Verdict is policy's, as the team rules leave it, and their terms. Grants may be nil.
func (b *Rulebook) Verdict(s *approval.Subject, judge Case, grants *policy.Grants) (policy.Verdict, *approval.Terms, error) {
	rules, err := b.For(s.Agent)
	if err != nil {
		return policy.Verdict{}, nil, err
	}
	asker := policy.Asker{Session: s.Session, Now: time.Now(), Grants: grants}
	v := judge(rules, asker, false)
	terms, byCommand := route.Terms(b.cfg, s, v.Segments, asker.Now.UTC())
	if v.Outcome != policy.Deny && (byCommand || terms.Strict()) {
		was := v.Outcome
		asker.IgnoreGrants = true
		v = judge(rules, asker, byCommand)
		v.Fallback = policy.Deny
		if v.Outcome == policy.Ask && (byCommand || was == policy.Allow) {
			v.Reason = fmt.Sprintf("rule %q says that people must allow this", terms.Rule)
		}
	}
	return v, terms, nil
}
