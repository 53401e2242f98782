// Package config reads the JSON5 config file into checked, typed values.
// A Config that loads has been checked in full. An edit keeps the file's comments and layout.
package config

import (
	"regexp"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/policy/setting"
)

// Config is a loaded config file, with defaults filled in and ids made canonical.
type Config struct {
	// Path is the file that was read. It is empty when there was none.
	Path      string
	Gateway   Gateway
	Store     Store
	Limits    Limits
	Audit     Audit
	Approvals Approvals
	Sessions  Sessions
	Commands  Commands
	Tools     Tools
	Skills    Skills
	Sandbox   Sandbox
	Agents    Agents
	// People maps each chat identity to the person that it belongs to.
	People map[Identity]approval.Person
	// Persons holds every person's name, also of those with no chat identity.
	Persons map[approval.Person]bool
	// Groups names sets of people, for lists of approvers.
	Groups map[approval.Person][]approval.Person
	// LinkedOn and Removed come from WithMembers. A removed identity counts in no list of the file.
	LinkedOn map[Identity]approval.AccountID
	Removed  map[Identity]bool
	// Accounts are the enabled chat accounts, in the order written.
	Accounts []Account
	// Aliases is what a running gateway has learnt of people with two ids. Loading leaves it nil.
	Aliases *chat.AliasBook
	// SecretEnv names every variable that the file refers to with env:.
	SecretEnv []string
	// SecretFiles names every file that it refers to with file:.
	SecretFiles []string
	// Secrets are the resolved values, for masking.
	Secrets []chat.Secret
	// HoldsSecret means that one of them is written out in the file.
	HoldsSecret bool
	// Warnings name settings that load but cannot work as written.
	Warnings []string

	// file is the config that WithMembers started from.
	file *Config
}

// Account returns the enabled account with the given id, or a channel's default
// account for no id. It returns nil if there is none.
func (c *Config) Account(channel approval.Channel, id approval.AccountID) *Account {
	var fallback *Account
	for i := range c.Accounts {
		switch a := &c.Accounts[i]; {
		case a.Channel != channel:
		case a.ID == id:
			return a
		case a.Default && (id == "" || id == approval.DefaultAccount):
			fallback = a
		}
	}
	return fallback
}

// Gateway is where the gateway listens.
type Gateway struct {
	Listen string `json:"listen"`
	// WebhookListen serves the chat webhooks alone, and takes them off Listen.
	WebhookListen string `json:"webhookListen"`
	// PublicURL is the address at which browsers reach Listen through a proxy.
	PublicURL string `json:"publicUrl"`
	Auth      struct {
		Token chat.Secret `json:"token"`
	} `json:"auth"`
}

// Store selects the database. With no URL it is SQLite in the state folder.
type Store struct {
	URL chat.Secret `json:"url"`
}

// Limits bound what requesters can make the gateway hold.
type Limits struct {
	MaxPendingPerAgent int `json:"maxPendingPerAgent"`
}

// Audit says how long the log and ended requests are kept. Zero is for ever.
type Audit struct {
	Retention approval.Duration `json:"retention"`
}

// Approvals is how long requests live, where they are forwarded and who must answer.
type Approvals struct {
	Timeout approval.Duration `json:"timeout"`
	// RepeatDenialFor is how long an identical retry gets a person's denial again.
	RepeatDenialFor approval.Duration `json:"repeatDenialFor"`
	Exec            Forwarding        `json:"exec"`
	Plugin          Forwarding        `json:"plugin"`
	Rules           []Rule            `json:"rules"`
	// DefaultApprovers answer where no matching rule names any.
	DefaultApprovers []approval.Person `json:"defaultApprovers,omitempty"`
}

// Sessions is what people hear of their agents' sessions, and may say to them, from elsewhere than the desk.
type Sessions struct {
	// Steering lets people send a session words: a reply to a turn, or an answer that is none of the options.
	Steering bool `json:"steering"`
	// LongTurn is how long a turn must take for its end to be sent unasked. Zero is never.
	LongTurn approval.Duration `json:"longTurn"`
}

// Forwarding sends one kind of prompt to further chats.
type Forwarding struct {
	Enabled bool        `json:"enabled"`
	Mode    ForwardMode `json:"mode"`
	chat.Filter
	Targets []approval.Origin `json:"targets"`
}

// ForwardMode says which chats a Forwarding reaches.
type ForwardMode string

// The modes. ToSession is the default.
const (
	ToSession ForwardMode = "session"
	ToTargets ForwardMode = "targets"
	ToBoth    ForwardMode = "both"
)

// Rule sets terms for the requests that it matches. Every matching rule applies.
type Rule struct {
	Name  string `json:"name"`
	Match struct {
		Agents []approval.AgentID `json:"agents"`
		Kind   approval.Kind      `json:"kind"`
		// Command matches a command, any one part of it, or a plugin request's tool or title.
		Command *regexp.Regexp `json:"command"`
		// Dirs match the project.
		Dirs []setting.Glob `json:"dirs,omitempty"`
	} `json:"match"`
	// Approvers are people, groups or "requester". They alone are asked and may answer.
	Approvers    []approval.Person `json:"approvers,omitempty"`
	Quorum       int               `json:"quorum"`
	BarRequester bool              `json:"barRequester"`
	Escalate     struct {
		After approval.Duration `json:"after"`
		To    []approval.Person `json:"to"`
	} `json:"escalate"`
}

// Commands is who may command the bot in chat.
type Commands struct {
	Owners []Identity
	// AllowFrom replaces a channel's own allowFrom for each channel that it has a key for.
	AllowFrom map[approval.Channel][]approval.UserID
}

// Identity is one person's id on one channel, written "channel:id".
type Identity struct {
	Channel approval.Channel `json:"channel"`
	User    approval.UserID  `json:"user"`
}

func (i Identity) String() string { return string(i.Channel) + ":" + string(i.User) }

// Account is one chat account and the adapter made from it.
type Account struct {
	chat.Account
	Platform *chat.Platform
	Adapter  chat.Adapter
	// Default marks the account that serves targets which name none.
	Default bool
	// Connection changes when a key changes other than those that say who may
	// answer, so that a reload can keep a running adapter and take only its Access.
	Connection string
}
