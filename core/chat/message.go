package chat

import (
	"strings"
	"time"

	"approvalbot/core/approval"
)

// Account is one identity on one platform.
type Account = approval.Account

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
	// Actions become buttons. An edit without any removes the buttons.
	Actions []Action
	// Approval is set on the first message of a prompt, for platforms that carry
	// structured data. Its text is not bounded by Traits.MaxText.
	Approval *approval.Record
	// ReplyTo is an earlier message in the same chat, to quote where the platform can.
	ReplyTo Ref
	// Broadcast asks that a message in a group's thread be shown in the group too,
	// where only those who follow the thread would hear of it.
	Broadcast bool
	// File is attached. A message that has one has no Actions and no Time, has at
	// most MaxCaption characters of text, and is never edited. Its Ref may be empty.
	File *File
	// Time is shown after the blocks where Traits.LocalTime. It costs nothing of MaxText.
	Time *Time
}

// The limits that hold on every platform.
const (
	// MaxActions is how many buttons a message may have.
	MaxActions = 20
	// MaxLabel is the most characters on a button.
	MaxLabel = 64
	// MaxCaption is the most characters that go with a File.
	MaxCaption = 200
)

// File is a text attachment of at most Traits.MaxFile bytes.
type File struct {
	// Name has only letters, digits, dots and hyphens.
	Name string
	Text string
}

// Time is a moment with a word or two before it, such as "Expires".
type Time struct {
	// Label is core's own text, and holds no markup.
	Label string
	At    time.Time
}

// Block is a run of text with newlines as its only control characters.
type Block struct {
	Text string
	// Code is shown monospaced where the platform can.
	Code bool
}

// Action is one way to answer.
type Action struct {
	// Decision is empty for an option of a question, which never becomes a reaction.
	Decision approval.Decision
	// Label is untrusted text of one line, with at most MaxLabel characters.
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
