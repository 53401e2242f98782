// Package chat is the contract between core and the chat platforms. Adapters
// translate; authorization, parsing, wording, retries and pacing are core's.
package chat

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"approvalbot/core/approval"
)

// Adapter speaks to one account of one platform. Its methods are called concurrently.
type Adapter interface {
	// Traits and Access do no I/O.
	Traits() Traits
	Access() Access

	// Send makes one attempt to post one message that fits Traits.MaxText. It
	// never retries or sleeps. Its error holds no secret, and is retried unless
	// it is a permanent *Error.
	Send(ctx context.Context, to Address, m Message) (Ref, error)

	// Login checks the credentials and permissions without posting anything and
	// without Listen running. It returns the bot's name on the platform.
	Login(ctx context.Context) (string, error)
}

// Editor is an Adapter that can rewrite what it sent. Without it, or after a
// permanent error from it, core closes a card with a short reply.
type Editor interface {
	// Edit replaces the whole message, actions included. An edit that changes
	// nothing succeeds.
	Edit(ctx context.Context, ref Ref, m Message) error
}

// Reactor is an Adapter that puts the emoji of a card's decisions on it, so that
// answering is one tap. Core retries it as it does a Send.
type Reactor interface {
	// React adds those that are missing. With no actions it takes them all off.
	React(ctx context.Context, card Ref, actions []Action) error
}

// Threader is an Adapter whose platform has threads. Without it, or after a
// permanent error from it, core keeps a session together with Message.ReplyTo.
type Threader interface {
	// Thread returns the address of the thread that starts at root, a message that
	// was sent to in. It opens the thread if need be, and may be called twice for one root.
	Thread(ctx context.Context, in Address, root Ref, title string) (Address, error)
}

// Listener is an Adapter that holds a connection. One replica at a time runs it.
type Listener interface {
	// Listen connects, calls ready, and feeds sink until ctx ends or the
	// connection breaks. Core calls it again with backoff, slowly after a
	// permanent *Error. Nothing that it started outlives it.
	Listen(ctx context.Context, sink Sink, ready func()) error
}

// Webhook is an Adapter that the platform calls. Every replica serves it.
type Webhook interface {
	// Webhook returns the path to serve. The handler bounds and authenticates
	// each request before it calls sink.
	Webhook(sink Sink) (path string, handler http.Handler)
}

// Prober is an Adapter that can tell, with no visible message, that a Send would fail.
type Prober interface {
	Probe(ctx context.Context, to Address) error
}

// Linker is an Adapter whose account is linked from a phone.
type Linker interface {
	// Link calls show with each code and returns once linked. With a phone
	// number the code is for typing; without, it is the content of a QR code.
	Link(ctx context.Context, phone string, show func(code string)) error
}

// Traits are how a platform differs, as data.
type Traits struct {
	// Buttons means that Message.Actions become buttons.
	Buttons bool
	// ShortLabels means that a button may show only the number and the start of an
	// option, so that the text must list them.
	ShortLabels bool
	// Reactions is the emoji for each decision on a platform that answers by reaction.
	Reactions map[approval.Decision]string
	// CommandPrefix starts a typed command in instructions. Empty means "/".
	// Core accepts "/", "//" and "!" everywhere.
	CommandPrefix string
	// Spell, if set, returns the form of a command's name that works in one chat, or
	// nothing where CommandPrefix and the name will do.
	Spell func(in Address, name string) string
	// Mention means that what is typed in a group only arrives if it mentions the bot.
	Mention bool
	// Personal means that the account may be a person's own, so that what it says
	// passes for their words. Core says nothing there to anyone who is not listed.
	Personal bool
	// Typed says who may type /approve.
	Typed TypedRule

	// MaxText bounds the sum of Measure over a message's blocks, plus BlockCost for each.
	MaxText int
	// Measure is what a text costs once escaped. It must be additive. Nil means bytes.
	Measure func(text string) int
	// MaxFile is the most bytes that Message.File may hold. Zero means no attachments.
	MaxFile int
	// LocalTime means that Message.Time is shown, in each reader's own time zone.
	LocalTime bool

	// PerDM, PerGroup and PerAccount pace sends and edits. A zero Rate is no limit.
	PerDM, PerGroup, PerAccount Rate

	in Address
}

// In returns the traits as they hold in one chat.
func (t Traits) In(chat Address) Traits {
	t.in, t.Mention = chat, t.Mention && !chat.Direct()
	return t
}

// Command returns a line such as "approve k7m2 deny" as a person must type it.
func (t Traits) Command(line string) string {
	name, _, _ := strings.Cut(line, " ")
	var spelt string
	if t.Spell != nil {
		spelt = t.Spell(t.in, name)
	}
	return cmp.Or(spelt, cmp.Or(t.CommandPrefix, "/")+name) + line[len(name):]
}

// BlockCost is what core budgets for the separator or fence around each block.
const BlockCost = 12

// Rate allows Burst calls at once, and one more after each Every.
type Rate struct {
	Every time.Duration
	Burst int
}

// TypedRule says who, besides approvers, may type /approve.
type TypedRule int

// The rules, strictest first.
const (
	// ApproversOnly admits nobody else.
	ApproversOnly TypedRule = iota
	// CommandersOutsideNativeDMs is Commanders, except in a DM that a native client serves.
	CommandersOutsideNativeDMs
	// Commanders admits those authorized for commands, in the request's own chat.
	Commanders
)

// Access is who an account's config names. Ids are canonical, and never "*".
type Access struct {
	Exec   Client `json:"exec"`
	Plugin Client `json:"plugin"`
	// AllowFrom is who may use commands unless commands.allowFrom says otherwise.
	AllowFrom []approval.UserID `json:"allowFrom"`
}

// For returns the part of a that governs one kind.
func (a Access) For(kind approval.Kind) Client {
	if kind == approval.Exec {
		return a.Exec
	}
	return a.Plugin
}

// Client is how an account takes one kind of request.
type Client struct {
	// Approvers may answer, whether or not Native is set. Empty means nobody.
	Approvers []approval.UserID `json:"approvers"`
	// Native is where cards go with no forwarding config. It needs Approvers.
	Native NativeTarget `json:"native"`
	// OwnOriginOnly limits Native to requests whose origin is this account.
	OwnOriginOnly bool `json:"ownOriginOnly"`
	Filter
}

// NativeTarget is where a native client posts. The zero value is nowhere.
type NativeTarget string

// The places for native cards.
const (
	ToDMs    NativeTarget = "dm"
	ToOrigin NativeTarget = "channel"
	ToBoth   NativeTarget = "both"
)

// Filter narrows the requests that a route takes. An empty list takes all.
type Filter struct {
	AgentFilter []approval.AgentID `json:"agentFilter"`
	// SessionFilter entries match as a substring or as a regular expression.
	SessionFilter []string `json:"sessionFilter"`
}
