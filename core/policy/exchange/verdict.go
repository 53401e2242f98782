// Package exchange holds what a requester and policy send each other: a command or a tool call, the facts
// about the machine that it would run on, and the verdict with what it binds.
//
// It parses and decides nothing, and builds on every system, so that a program which only asks does not
// link the policy engine. Every zero value is the strictest: a zero Verdict denies, and zero Facts know nothing.
package exchange

import (
	"fmt"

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

// Way says when a person is asked. The denylist, team rules and a freeze hold in every way.
type Way string

// The ways of asking.
const (
	// Strict asks whenever no rule or grant allows the call.
	Strict Way = ""
	// Follow leaves the agent's own rules in charge, and asks only about what is risky or protected.
	Follow Way = "follow"
	// Dialog is for a call at which a followed agent shows its own dialog. It asks if Strict or Follow would.
	Dialog Way = "dialog"
	// Inside is the sandbox launcher's word that the call is confined. It asks only about what must
	// leave the sandbox, and about deleting or overwriting what no checkpoint holds.
	Inside Way = "inside"
	// Leave is for a command that would run outside the sandbox. Only a grant that was made for leaving allows it.
	Leave Way = "leave"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (w *Way) UnmarshalText(text []byte) error {
	if len(text) == 0 || string(text) == "strict" {
		*w = Strict
		return nil
	}
	return OneOf(w, text, "strict", Follow, Dialog, Inside, Leave)
}

// Asking is how a requester wants a call judged.
type Asking struct {
	Way Way `json:"way,omitempty"`
	// NeedsPerson is the requester's own reason, as a sentence, why nothing but a person may allow the call.
	NeedsPerson string `json:"needsPerson,omitempty"`
}

// Verdict is policy's answer. The zero value denies. Its texts have their secrets masked.
type Verdict struct {
	Outcome Outcome `json:"verdict"`
	// Reason explains the outcome to whoever writes the config, and names its keys.
	Reason string `json:"reason"`
	// Unreadable is why a command was denied before any rule was looked at, such as ErrTooDeep.
	Unreadable error `json:"-"`
	// Span is the part of Command.Display at fault.
	Span *approval.Span `json:"span,omitempty"`
	// Grants are the stored grants that the command relied on.
	Grants []approval.GrantID `json:"grants,omitempty"`
	// Project is the repository that holds the working folder, or else that folder.
	Project string `json:"project,omitempty"`

	// NoObjection marks an Allow that no rule gave. The call goes ahead only if the followed agent's own rules let it.
	NoObjection bool `json:"noObjection,omitempty"`
	// Leaves are the parts of a command, inside the sandbox, that work only outside.
	Leaves []approval.Span `json:"leaves,omitempty"`
	// TeamRule means that a team rule says who must allow the call, so the person at the desk may not.
	TeamRule bool `json:"teamRule,omitempty"`
	// Rules names every team rule that matches, those that only route a request too.
	Rules []string `json:"-"`
	// Elsewhere names the team rules that are for other folders than the call's own. One that matches all the same only adds demands.
	Elsewhere []string `json:"-"`

	// Why tells the person who is asked why, in plain words and with no config key. It is empty if the Stakes say it all.
	Why string `json:"why,omitempty"`
	// Stakes say what the call would do, the worst first: "Overwrites main on origin".
	Stakes []string `json:"stakes,omitempty"`
	// Irreversible means that the call cannot be undone, so there are no Offers.
	Irreversible bool `json:"irreversible,omitempty"`
	// Warnings are what a person should know before allowing it.
	Warnings []string `json:"warnings,omitempty"`
	// Always means that allow-always may be offered. With no Offers, the answer is the requester's to remember.
	Always bool `json:"-"`
	// Offers are what allow-always can store, the default first.
	Offers []approval.Offer `json:"offers,omitempty"`
	// Suggested is the limited grant for the card to show, if there is a safe one.
	Suggested *approval.GrantTerms `json:"suggestedGrant,omitempty"`
	// Fallback is what askFallback makes of an Ask that nobody can be asked: Allow or Deny.
	Fallback Outcome `json:"fallback"`

	// Binding is what may run. It is nil for a denial, a tool call and a direct request.
	Binding *Binding `json:"binding,omitempty"`
}
