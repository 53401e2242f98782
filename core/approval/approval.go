// Package approval defines the record that every other package passes around:
// what was asked, its state and who decided it.
// It imports only the standard library, so that any package can use it. Records are stored and sent as JSON, so their field
// names do not change.
package approval

import (
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"time"
)

type (
	// ID names a request. Nothing may be inferred from its form.
	ID string
	// AgentID names the agent or script that asks.
	AgentID string
	// SessionKey names one conversation or task of an agent.
	SessionKey string
	// DeviceID names a paired operator device.
	DeviceID string
	// Person is a key of the people config: one human across channels.
	Person string
	// Channel is a platform's config key, or an operator surface such as "console".
	Channel string
	// AccountID names one identity on a channel.
	AccountID string
	// UserID is a platform's id for a person, in its adapter's canonical form.
	UserID string
)

const (
	// DefaultAgent asks when a request names no agent.
	DefaultAgent AgentID = "main"
	// EveryAgent holds the rules that all agents share.
	EveryAgent AgentID = "*"
	// DefaultAccount is the account that a channel's top-level keys configure.
	DefaultAccount AccountID = "default"
)

// OwnedBy names one person's agent in a word that can be typed, as alice/claude. With no owner it is the agent's own name.
func (id AgentID) OwnedBy(owner Person) AgentID {
	if owner == "" {
		return id
	}
	return AgentID(strings.ReplaceAll(string(owner), " ", "-")) + "/" + id
}

// Account is one identity of the bot on one platform.
type Account struct {
	Channel Channel   `json:"channel"`
	ID      AccountID `json:"accountId"`
}

func (a Account) String() string { return string(a.Channel) + ":" + string(a.ID) }

// Kind says what is being approved.
type Kind string

// The two kinds: a command, and any other action.
const (
	Exec   Kind = "exec"
	Plugin Kind = "plugin"
)

// Kinds lists the kinds in the order that /approve tries them.
var Kinds = []Kind{Exec, Plugin}

// Decision is a person's answer.
type Decision string

// The answers that a request can offer.
const (
	AllowOnce   Decision = "allow-once"
	AllowAlways Decision = "allow-always"
	Deny        Decision = "deny"
)

// Decisions lists every answer in the order that surfaces show them.
var Decisions = []Decision{AllowOnce, AllowAlways, Deny}

// Label is the decision's name on a button.
func (d Decision) Label() string {
	switch d {
	case AllowOnce:
		return "Allow once"
	case AllowAlways:
		return "Allow always"
	case Deny:
		return "Deny"
	}
	return string(d)
}

// Status is where a request stands. It leaves Pending once and never changes again.
type Status string

// The states of a request. Only Allowed lets anything run.
const (
	Pending   Status = "pending"
	Allowed   Status = "allowed"
	Denied    Status = "denied"
	Expired   Status = "expired"
	Cancelled Status = "cancelled"
)

// Statuses lists every state.
var Statuses = []Status{Pending, Allowed, Denied, Expired, Cancelled}

// Cause says what ended a request.
type Cause string

// The ways that a request ends.
const (
	ByUser        Cause = "user"
	ByPolicy      Cause = "policy" // a detached run that needed no person
	ByGrant       Cause = "grant"  // a grant that was stored while it waited
	Timeout       Cause = "timeout"
	Undeliverable Cause = "undeliverable" // no prompt reached anybody
	NoRoute       Cause = "no-route"      // askFallback settled it
	Withdrawn     Cause = "withdrawn"
	AtTerminal    Cause = "answered-at-terminal" // in the agent's own dialog
	Repeated      Cause = "repeated"             // an identical request was just denied
	Revoked       Cause = "revoked"              // its token was
	Frozen        Cause = "frozen"
)

// Severity ranks a plugin request.
type Severity string

// The severities. A request that names none is a Warning.
const (
	Info     Severity = "info"
	Warning  Severity = "warning"
	Critical Severity = "critical"
)

// Origin is the chat that a request came from, as the requester wrote it.
type Origin struct {
	Channel Channel   `json:"channel"`
	Account AccountID `json:"accountId,omitempty"`
	To      Word      `json:"to,omitempty"`
	Thread  Word      `json:"threadId,omitempty"`
}

func (o Origin) String() string {
	s := string(o.Channel)
	if o.Account != "" && o.Account != DefaultAccount {
		s += "/" + string(o.Account)
	}
	if o.To != "" {
		s += ":" + string(o.To)
	}
	if o.Thread != "" {
		s += " thread " + string(o.Thread)
	}
	return s
}

// Actor is whoever did something: a chat user, or a token on an operator surface.
type Actor struct {
	Channel Channel   `json:"channel"`
	Account AccountID `json:"accountId,omitempty"`
	User    UserID    `json:"user"`
	// Name is a display name. Its owner chooses it, so it proves nothing.
	Name   string `json:"name,omitempty"`
	Person Person `json:"person,omitempty"`
}

// Subject is what a requester wants approved, and where it is working.
type Subject struct {
	Kind Kind `json:"kind"`

	Command string `json:"command,omitempty"`
	Cwd     string `json:"cwd,omitempty"`
	// Env holds the overrides that the command runs with.
	Env map[string]string `json:"env,omitempty"`

	Title       string   `json:"title,omitempty"`
	Description string   `json:"description,omitempty"`
	Tool        string   `json:"tool,omitempty"`
	PluginID    string   `json:"pluginId,omitempty"`
	Severity    Severity `json:"severity,omitempty"`
	Detail      string   `json:"detail,omitempty"`

	Agent   AgentID    `json:"agentId,omitempty"`
	Session SessionKey `json:"sessionKey,omitempty"`
	Host    string     `json:"host,omitempty"`
	// Project is the repository that holds Cwd. Cwd stands in when it is empty.
	Project string  `json:"project,omitempty"`
	Origin  *Origin `json:"origin,omitempty"`
	Context Context `json:"context,omitzero"`
}

// Summary is the command, or the title of any other action.
func (s *Subject) Summary() string {
	if s.Kind == Exec {
		return s.Command
	}
	return s.Title
}

// Span is a byte range of a command.
type Span struct {
	Start int `json:"start"`
	End   int `json:"end"`
}

// Result is how an allowed run ended.
type Result struct {
	ExitCode int `json:"exitCode"`
	// Output is the masked tail of what a detached run printed.
	Output string `json:"output,omitempty"`
	// Error says why an allowed command was not launched.
	Error      string    `json:"error,omitempty"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
}

func (r *Result) String() string {
	if r.Error != "" {
		return "did not run: " + r.Error
	}
	return "exit " + strconv.Itoa(r.ExitCode)
}

// Record is a request and all that became of it. Secrets in its text are masked
// before it is stored. Control characters are not: whoever shows it escapes them.
type Record struct {
	ID ID `json:"id"`
	Subject
	// Owner is the person on the token that asked, or nobody.
	Owner Person `json:"owner,omitempty"`

	// Stakes say in plain words what the call puts at risk, worst first.
	Stakes []string `json:"stakes,omitempty"`
	// Irreversible means that the call cannot be undone.
	Irreversible bool `json:"irreversible,omitempty"`
	// Why says why policy asked, and Span is the part of Command at fault.
	Why  string `json:"why,omitempty"`
	Span *Span  `json:"span,omitempty"`
	// Warnings are what a person should know first, such as that code is not pinned.
	Warnings []string `json:"warnings,omitempty"`

	AllowedDecisions []Decision `json:"allowedDecisions"`
	// Offers are the grants that allow-always can store. The first is the default.
	Offers []Offer `json:"offers,omitempty"`
	// Suggested is the one timed grant that a card offers beside its decisions.
	Suggested *GrantTerms `json:"suggestedGrant,omitempty"`

	Terms       *Terms     `json:"terms,omitempty"`
	RequestedBy Person     `json:"requestedBy,omitempty"`
	Devices     []DeviceID `json:"deviceIds,omitempty"`
	Async       bool       `json:"async,omitempty"`
	CreatedAt   time.Time  `json:"createdAt"`
	ExpiresAt   time.Time  `json:"expiresAt"`

	Status   Status   `json:"status"`
	Decision Decision `json:"decision,omitempty"`
	Cause    Cause    `json:"cause,omitempty"`
	// Reason is the decider's own words if there are any, and otherwise the Cause.
	Reason string `json:"reason,omitempty"`
	// Problem says why the request was undeliverable or had no route.
	Problem    string    `json:"problem,omitempty"`
	Votes      []Vote    `json:"votes,omitempty"`
	ResolvedBy *Actor    `json:"resolvedBy,omitempty"`
	ResolvedAt time.Time `json:"resolvedAt,omitzero"`
	// Granted is the choice that allow-always stored.
	Granted    *GrantTerms `json:"granted,omitempty"`
	RedeemedAt time.Time   `json:"redeemedAt,omitzero"`
	Result     *Result     `json:"result,omitempty"`

	// Surfaces are the operator UIs that were attached when it was asked.
	Surfaces   []Channel  `json:"surfaces,omitempty"`
	Deliveries []Delivery `json:"deliveries"`
}

// Allows reports whether the request offers d.
func (r *Record) Allows(d Decision) bool { return slices.Contains(r.AllowedDecisions, d) }

// Comment is the reason that the decider gave, if any.
func (r *Record) Comment() string {
	if r.Reason == string(r.Cause) {
		return ""
	}
	return r.Reason
}

// Offer returns the offer of the given scope, or the default one for no scope.
func (r *Record) Offer(scope Scope) (Offer, bool) {
	for _, offer := range r.Offers {
		if scope == "" || offer.Scope == scope {
			return offer, true
		}
	}
	return Offer{}, false
}

// Style is how a prompt lets people answer.
type Style string

// The forms of a prompt.
const (
	// Card has buttons or reactions, and the /approve line.
	Card Style = "card"
	// Plain is text with the /approve line.
	Plain Style = "plain"
	// Fallback is the /approve line alone, sent to the origin when no card arrived.
	Fallback Style = "fallback"
)

// DeliveryState is how far a prompt has got.
type DeliveryState string

// The states of a prompt.
const (
	Held    DeliveryState = "held" // a fallback or escalation that is not due
	Queued  DeliveryState = "queued"
	Sent    DeliveryState = "sent"
	Failed  DeliveryState = "failed"
	Skipped DeliveryState = "skipped" // the request ended first
)

// Delivery tells a requester or operator where one prompt went.
type Delivery struct {
	Origin
	Style Style         `json:"style"`
	State DeliveryState `json:"state"`
	Error string        `json:"error,omitempty"`
}

const (
	pluginPrefix = "plugin:"
	shortLength  = 8
	// idAlphabet leaves out the characters that are misread for one another.
	idAlphabet = "23456789abcdefghjkmnpqrstuvwxyz"
)

// NewID returns a random id that is easy to type.
func NewID(kind Kind) ID {
	id := make([]byte, shortLength)
	_, _ = rand.Read(id) // never fails
	for i, b := range id {
		id[i] = idAlphabet[int(b)%len(idAlphabet)]
	}
	if kind == Plugin {
		return ID(pluginPrefix + string(id))
	}
	return ID(id)
}

// Short is the form that a card shows. Every surface accepts it in place of the id.
func (id ID) Short() string {
	s := strings.TrimPrefix(string(id), pluginPrefix)
	if isUUID := len(s) == 36 && strings.Count(s, "-") == 4 && s[shortLength] == '-'; isUUID {
		return s[:shortLength]
	}
	return s
}

// Valid reports whether id is 1 to 128 of A-Z a-z 0-9 . _ : and -, and can be part of a URL's path.
func (id ID) Valid() bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._:-"
	return id != "" && len(id) <= 128 && id != "." && id != ".." && strings.Trim(string(id), letters) == ""
}

// Spellings lists the stored prefixes that a typed id or prefix can stand for.
func (id ID) Spellings() []ID {
	lower := ID(strings.ToLower(string(id)))
	return slices.Compact([]ID{id, lower, pluginPrefix + lower})
}
