package chat

import (
	"strings"

	"approvalbot/core/approval"
)

// Account is one identity on one platform.
type Account struct {
	Channel approval.Channel   `json:"channel"`
	ID      approval.AccountID `json:"accountId"`
}

func (a Account) String() string { return string(a.Channel) + ":" + string(a.ID) }

type (
	// RoomID is a platform's id for a conversation that is not addressed by person.
	RoomID string
	// ThreadID is a thread or topic within a conversation.
	ThreadID string
	// Ref names a sent message well enough to edit it after a restart. Only the
	// adapter that made one may parse it. One message always has the same Ref.
	Ref string
	// Token is an opaque button value: at most 48 characters of [A-Za-z0-9._-].
	Token string
)

// Address is a conversation in canonical form, so that equal values are the
// same place. A direct chat has User and no Room, both inbound and outbound.
type Address struct {
	User   approval.UserID `json:"user,omitempty"`
	Room   RoomID          `json:"room,omitempty"`
	Thread ThreadID        `json:"thread,omitempty"`
}

// Direct reports whether a is one person's private chat with the bot.
func (a Address) Direct() bool { return a.Room == "" }

// Conversation is a without its thread.
func (a Address) Conversation() Address { return Address{User: a.User, Room: a.Room} }

// Place is an address on an account.
type Place struct {
	Account Account `json:"account"`
	Address Address `json:"address"`
}

// Message is platform-neutral content. All its text is untrusted: an adapter
// shows it literally, so that no mention fires, no link unfurls and no fence breaks.
type Message struct {
	// Key is the same for every attempt at one send or edit, for platforms that
	// drop repeats. It is 24 lower-case hex digits.
	Key string
	// Blocks are shown in order, each on its own lines. The first is the notification.
	Blocks []Block
	// Actions become buttons, or seeded reactions. An edit without any removes the buttons.
	Actions []Action
	// Approval is set on the first message of a prompt, for platforms that carry
	// structured data. Its text is not bounded by Traits.MaxText.
	Approval *approval.Record
	// ReplyTo is the card that this message closes, if any.
	ReplyTo Ref
}

// Block is a run of text with newlines as its only control characters.
type Block struct {
	Text string
	// Code is shown monospaced where the platform can.
	Code bool
}

// Action is one way to answer. A message has at most four.
type Action struct {
	Decision approval.Decision
	// Label is at most 64 characters.
	Label string
	Token Token
}

// Text joins the blocks, for platforms with no formatting.
func (m Message) Text() string {
	texts := make([]string, len(m.Blocks))
	for i, b := range m.Blocks {
		texts[i] = b.Text
	}
	return strings.Join(texts, "\n")
}
