// Package policy decides whether a command or an agent's tool call may run, must ask, or is refused.
//
// It runs nothing and reaches the file system only through a Host. A requester, which knows no rules,
// calls Survey; the gateway passes the Facts to Rules.Judge; the runner enforces the verdict's Binding.
package policy

import (
	"fmt"
	"time"

	"approvalbot/core/approval"
)

// Outcome is what policy decided. The zero value denies.
type Outcome int

// The outcomes, strictest first.
const (
	Deny Outcome = iota
	Ask
	Allow
)

func (o Outcome) String() string {
	switch o {
	case Allow:
		return "allow"
	case Ask:
		return "ask"
	}
	return "deny"
}

// MarshalText implements encoding.TextMarshaler.
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (o *Outcome) UnmarshalText(text []byte) error {
	for _, known := range []Outcome{Deny, Ask, Allow} {
		if string(text) == known.String() {
			*o = known
			return nil
		}
	}
	return fmt.Errorf("%q is not one of allow, ask, deny", text)
}

// Asker is who is asking and what the store holds for them. The agent is the one that the Rules were compiled for.
type Asker struct {
	Session approval.SessionKey
	// Now decides which grants have expired. With the zero time, every timed grant has.
	Now time.Time
	// Grants are the stored grants; nil means none.
	Grants *Grants
	// IgnoreGrants judges by the config alone, and offers nothing to store.
	IgnoreGrants bool
}

// Query is a command to judge.
type Query struct {
	Command Command
	Asker
	// Stored are the modes that the approvals document sets for this agent.
	Stored Modes
}

// Verdict is policy's answer. The zero value denies.
type Verdict struct {
	Outcome Outcome `json:"verdict"`
	// Reason says why in plain words, with secrets masked.
	Reason string `json:"reason"`
	// Unreadable is why a command was denied before any rule was looked at, such as ErrTooDeep.
	Unreadable error `json:"-"`
	// Span is the part of Command.Display at fault.
	Span *approval.Span `json:"span,omitempty"`
	// Grants are the stored grants that the command relied on.
	Grants []approval.GrantID `json:"grants,omitempty"`
	// Segments has a line for each program that the command may start, without wrappers, quotes or the
	// program's folder: "git push origin". They are not masked, so they are never encoded.
	Segments []string `json:"-"`
	// Project is the repository that holds the working folder, or else that folder. An Ask always has it.
	Project string `json:"project,omitempty"`

	// Warnings are what a person should know before allowing it.
	Warnings []string `json:"warnings,omitempty"`
	// Offers are what allow-always can store, the default first. With none, it must not be offered.
	Offers []approval.Offer `json:"offers,omitempty"`
	// Suggested is the timed grant for the card to show, if there is a safe one.
	Suggested *approval.GrantTerms `json:"suggestedGrant,omitempty"`
	// Fallback is what askFallback makes of an Ask that nobody can be asked: Allow or Deny.
	Fallback Outcome `json:"fallback"`

	// Binding is what may run. It is nil for a denial and for a tool call.
	Binding *Binding `json:"binding,omitempty"`
}
